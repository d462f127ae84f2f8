"""Values on their way to a program: a tool's result, and variables."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ._codec.libraries import is_a
from ._codec.notes import here
from ._codec.pack import Packed, Packer
from ._codec.text import spell
from ._file import File
from ._values import encode_with_notes


def _copy(file: File, path: str) -> None:
    with file.open() as source, open(path, "xb") as target:
        shutil.copyfileobj(source, target)


class _ForProgram(Packer):
    for_program = True

    def special(self, value: Any) -> Packed | None:
        if is_a(value, "smolagents.agent_types", "AgentImage"):  # an Image that only wraps one
            return self.pack(value.to_raw())
        return (self.place(value), here("file", file=True)) if isinstance(value, File) else None

    def place(self, file: File) -> str:
        return self.store(file.name, lambda path: _copy(file, path))


class ToolResult(_ForProgram):
    """What is large goes as a file in the call's folder."""

    large_bytes = 1 << 20
    large_cells = 50_000

    def __init__(self, folder: Callable[[], Path], *, reads_arrow: bool) -> None:
        self._folder = folder
        self.reads_arrow = reads_arrow

    def store(self, name: str, write: Callable[[str], object]) -> str:
        path = os.path.join(tempfile.mkdtemp(dir=self._folder()), name)
        write(path)
        return path

    def place(self, file: File) -> str:
        if file._location and not file.raw and os.path.basename(file._location) == file.name:
            return file._location
        return super().place(file)


class Variables(_ForProgram):
    """Their files go as inputs, and last as long as this object.

    Nobody knows yet whether the sandbox reads Arrow, so only a table too large for JSON goes so.
    """

    large_bytes = 8 << 20
    large_cells = 500_000
    reads_arrow = True

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self.inputs: list[dict[str, str]] = []
        self._folder = ""
        texts, notes = [], []
        for position, (name, value) in enumerate(variables.items()):
            # A session's next value of that name replaces this one's files.
            self._input = f".var-{name if str(name).isidentifier() else position}"
            self._stored = 0
            what = f"the variable {name} cannot enter the sandbox"
            text, found = encode_with_notes({name: value}, what, self)
            texts.append(text[1:-1])
            notes += found
        #: Of the options' JSON.
        self.members = b'"vars":{' + b",".join(texts) + b"}"
        if notes:
            self.members += b',"var_types":' + spell(notes).encode()

    def store(self, name: str, write: Callable[[str], object]) -> str:
        if not self._folder:
            self._folder = tempfile.mkdtemp(prefix="hatchway-variables-")
            weakref.finalize(self, _remove, self._folder, os.getpid())
        if not self._stored:
            self.inputs.append({"name": self._input, "path": f"{self._folder}/{self._input}"})
        self._stored += 1
        within = f"{self._input}/{self._stored}"
        os.makedirs(f"{self._folder}/{within}")
        write(f"{self._folder}/{within}/{name}")
        return f"input/{within}/{name}"


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a fork of it
        shutil.rmtree(folder, ignore_errors=True)
