"""A result in words, for the model that wrote the program. The library chooses the words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from . import _native
from ._values import encode

MAX_BYTES = 20_000
_MEMBERS = "status", "stdout", "stderr", "error", "value", "calls", "files_left_out", "session"


def in_words(
    result: Mapping[str, Any], *, max_bytes: int = MAX_BYTES, parts: Sequence[str] | None = None
) -> str:
    """`parts` are those of hw_result_for_model()."""
    document = {key: result[key] for key in _MEMBERS if key in result}
    document["files"] = [{**file, "base64": None} for file in result.get("files") or ()]
    options = {"max_bytes": max_bytes} | ({} if parts is None else {"parts": parts})
    text = _native.result_for_model(encode(document, "the result"), encode(options, "the options"))
    return text.decode()
