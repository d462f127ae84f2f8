"""Writes the files that come with a tool's result, such as images, into the workspace."""

from __future__ import annotations

import _thread
import binascii
import os


def save(files: dict[str, str]) -> None:
    """`files` maps paths, which the host chose, to base64. Two calls may bring the same file."""
    for path, encoded in files.items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        draft = f"{path}.{os.getpid()}-{_thread.get_ident()}"
        try:
            with open(draft, "wb") as file:
                file.write(binascii.a2b_base64(encoded + "=" * (-len(encoded) % 4)))
            os.replace(draft, path)
        finally:
            if os.path.exists(draft):
                os.unlink(draft)
