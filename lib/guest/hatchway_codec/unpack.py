"""Values from their JSON and its notes."""

from __future__ import annotations

import json
from collections.abc import Container, Sequence
from decimal import Decimal
from typing import Any

from . import images, scalars
from .libraries import load
from .notes import Note, Noted, attach
from .pack import Packer
from .text import key_of

_NO_LIBRARY = object()


def hashable(label: Any) -> Any:
    return tuple(map(hashable, label)) if isinstance(label, list) else label


class Unpacker:
    """Unless it is `trusting`, what it builds would be packed as the JSON that it was given."""

    #: The notes are the host's.
    trusting = False
    #: No gate has judged the value, so a table may take its row numbers from its note.
    takes_row_numbers = True

    def read(self, path: Any) -> bytes:
        """The file that a text in the JSON stands for."""
        raise NotImplementedError

    def image(self, path: Any) -> Any:
        return images.read(self.read(path), None)

    def locate(self, path: str) -> str:
        """Where that file can be opened, until release(). Only if `trusting`."""
        raise NotImplementedError

    def release(self, path: str) -> None:
        """The file is in memory now."""

    def is_same(self, packed: object, given: object) -> bool:
        """Whether they are the same JSON."""
        raise NotImplementedError

    def decode(self, text: str) -> Any:
        return json.loads(text)

    def libraries(self, origin: object) -> Sequence[str]:
        """Those that may hold a table, the best first."""
        return ("polars", "pandas") if origin == "polars" else ("pandas", "polars")

    def whole(self, value: Any, notes: Any) -> Any:
        return self.unpack(attach(value, notes))

    def cells(self, cells: list[Any], spec: Note) -> list[Any]:
        """The way back from Packer.cells()."""
        notes = spec.get("types")
        if isinstance(notes, list):  # the list itself is only a list
            notes = [note for note in notes if isinstance(note, dict) and note.get("at")]
        objects: list[Any] = self.whole(cells, notes)
        return objects

    def unpack(self, value: Any, kinds: Container[str] | None = None) -> Any:
        """Heeds only the notes of these `kinds`, if any are given."""
        if not isinstance(value, Noted):
            return value
        kind = value.note.get("is")
        is_heeded = isinstance(kind, str) and (kinds is None or kind in kinds)
        if is_heeded and kind != "dict":
            built = self.attempt(value)
            if built is not value:
                return built
        members = value.members
        if members is not value.json and isinstance(members, list):
            return [self.unpack(member, kinds) for member in members]
        if members is not value.json:
            members = {key: self.unpack(member, kinds) for key, member in members.items()}
        return self.keyed(members, value.note) if is_heeded and kind == "dict" else members

    def attempt(self, value: Noted, library: str | None = None) -> Any:
        """What its note describes; or `value` itself, if the note does not fit."""
        try:
            built = self._build(value.json, value.note, library)
        except BaseException as error:
            is_fault = isinstance(error, Exception) or type(error).__name__ == "PanicException"
            # The path of a file is not the value in another form.
            if not is_fault or (self.trusting and value.note.get("file")):
                raise
            return value
        return value if built is _NO_LIBRARY else built

    def keyed(self, members: Any, note: Note) -> Any:
        """With the keys that were not text."""
        try:
            if note["keys"] == "int":
                keys: list[Any] = list(map(int, members))
            else:
                keys = list(map(hashable, self.cells(note["keys"], note)))
            rebuilt = dict(zip(keys, members.values()))
            fits = list(map(key_of, Packer().pack(list(rebuilt))[0])) == list(members)
        except Exception:
            return members
        return rebuilt if fits else members

    def _build(self, given: Any, note: Note, library: str | None) -> Any:
        kind = note["is"]
        if kind == "image":
            if not load("PIL.Image"):
                return self.locate(given) if self.trusting else _NO_LIBRARY
            return self.image(given)
        if self.trusting:
            if kind == "file":
                return self.locate(given)
            if kind == "bytes":
                return self.read(given) if "file" in note else given.encode(note["encoding"])
            if kind == "infinity":
                return Decimal(given) if note["as"] == "Decimal" else float(given)
            if kind == "decimal" and "text" in note:
                return Decimal(note["text"])
        elif "file" in note:
            raise ValueError("only the host sends a value as a file")
        if kind in ("table", "series"):
            from . import tables

            names = [library] if library else self.libraries(note.get("library"))
            library = next(filter(load, names), None)
            if not library and not self.trusting:
                return _NO_LIBRARY
            built = tables.unpack(self, given, note, library)
        elif kind == "array":
            from . import arrays

            built = arrays.unpack(self, given, note)
        else:
            return scalars.READERS[kind](given, note)
        if not self.trusting:
            packed, notes = Packer().pack(built)
            # The keys come first: each row would spell them out.
            if notes[0][1].get("keys") != note.get("keys") or not self.is_same(packed, given):
                raise ValueError("the note would change the value")
        return built
