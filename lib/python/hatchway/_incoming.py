"""Values from a program: a tool's arguments, and the answer. Their notes are hostile."""

from __future__ import annotations

import contextvars
import sys
from collections.abc import Callable, Collection, Sequence
from typing import Any

from ._codec import images
from ._codec.notes import Noted, bare
from ._codec.text import spell
from ._codec.unpack import Unpacker
from ._errors import NotFoundError
from ._file import File
from ._values import decode

#: What arrives as itself where no hint says so.
_OWN_KINDS = ("table", "series", "bytes", "image")
_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
#: For the files and the metadata of one value's images. Pixels are decoded only when they are used.
_IMAGE_BYTES = 128 << 20


class Incoming(Unpacker):
    """The hints' converters find the one for the value in hand with current()."""

    def __init__(self, *, keeps_all: bool = False) -> None:
        self._kinds = None if keeps_all else _OWN_KINDS
        self._read: dict[str, bytes] = {}
        self._held = 0

    def file(self, path: Any) -> File:
        """The program chose the text, so it counts only if the host has such a file for it."""
        raise ValueError("expected a file")

    def _hold(self, size: int) -> None:
        self._held += size
        if self._held > _IMAGE_BYTES:
            raise ValueError(f"its images take over {_IMAGE_BYTES >> 20} MiB; pass them as files")

    def image(self, path: Any) -> Any:
        """Opening one inflates its metadata, which may be a thousand times its size."""
        self._hold(0)
        image = images.read(self.read(path), _IMAGE_FORMATS)
        self._hold(sum(map(sys.getsizeof, image.info.values())))
        return image

    def read(self, path: Any) -> bytes:
        if path not in self._read:  # it may be named any number of times
            try:
                file = self.file(path)
                self._hold(file.size)
                self._read[path] = file.read_bytes()
            except NotFoundError as cause:
                raise ValueError(str(cause)) from cause
        return self._read[path]

    def is_same(self, packed: object, given: object) -> bool:
        text, wanted = spell(packed), spell(given)
        return text == wanted or spell(decode(text.encode())) == wanted  # 1.50 was read as 1.5

    def libraries(self, origin: object) -> Sequence[str]:
        return ("polars", "pandas") if origin == "polars" else ("pandas",)

    def untyped(self, value: Any) -> Any:
        return self.unpack(value, self._kinds)

    def within(self, value: Any) -> Any:
        """As untyped(), but it keeps the type of its JSON."""
        if isinstance(value, Noted) and value.note.get("is") != "dict":
            inner = Noted(value.json)
            inner.members, value = value.members, inner
        return self.untyped(value)

    def with_keys(self, members: dict[str, Any], value: Any) -> Any:
        is_noted = isinstance(value, Noted) and value.note.get("is") == "dict"
        return self.keyed(members, value.note) if is_noted and not self._kinds else members

    def make_current(self) -> None:
        _current.set(self)

    def convert(self, convert: Callable[[Any], Any], value: Any) -> Any:
        context = contextvars.copy_context()
        context.run(self.make_current)
        return context.run(convert, value)


class Arguments(Incoming):
    takes_row_numbers = False

    def __init__(self, copies: Collection[str]) -> None:
        super().__init__()
        self._copies = copies

    def file(self, path: Any) -> File:
        if not isinstance(bare(path), str) or bare(path) not in self._copies:
            raise ValueError("expected a file, which needs `format: file` in the schema")
        return File(bare(path))


class Answer(Incoming):
    def __init__(self, files: list[File], *, keeps_all: bool = False) -> None:
        super().__init__(keeps_all=keeps_all)
        self._files = {file.path: file for file in files}

    def file(self, path: Any) -> File:
        text = bare(path)
        name = text.removeprefix("/workspace/").removeprefix("./") if isinstance(text, str) else ""
        if name not in self._files:
            raise ValueError("expected the path of one of the result's files")
        return self._files[name]


_current: contextvars.ContextVar[Incoming] = contextvars.ContextVar("hatchway_incoming")


def current() -> Incoming:
    return _current.get(None) or Incoming()
