"""A DataFrame as a list of rows, and a Series as an object of label to value."""

from __future__ import annotations

import importlib
import operator
from typing import TYPE_CHECKING, Any

from . import arrow, columns
from .columns import Cells, Parts
from .notes import Note
from .text import key_of, refuse_repeats
from .unpack import hashable

if TYPE_CHECKING:
    from .pack import Packed, Packer
    from .unpack import Unpacker

# Rows that differ in their keys make a table of more cells than they have.
_MAX_FILLING = 16
_ALWAYS_FILLED = 1_000_000


def side_of(library: str) -> Any:
    return importlib.import_module(f"{__name__.rpartition('.')[0]}.{library}_tables")


def _keys_of(levels: list[Cells]) -> list[str]:
    if len(levels) == 1 and set(map(type, levels[0])) <= {str}:
        return levels[0]
    return list(map(key_of, levels[0] if len(levels) == 1 else zip(*levels)))


def _index_keys(names: Cells, taken: list[str]) -> list[str]:
    """As reset_index() would name them."""
    keys: list[str] = []
    for level, name in enumerate(names):
        key = key_of(name) if name is not None else "index" if len(names) == 1 else f"level_{level}"
        if key in taken or key in keys:
            key = f"level_{level}"
        keys.append(key)
    return keys


def _with_cells(written: tuple[Cells, Note]) -> Note:
    return written[1] | {"cells": written[0]}


def _is_large(packer: Packer, side: Any, parts: Parts) -> bool:
    every = [*parts.index, *parts.columns]
    return (
        parts.rows * len(every) >= packer.large_cells
        or sum(map(side.size_of, every)) >= packer.large_bytes
    )


def pack(packer: Packer, value: Any, library: str) -> Packed:
    side = side_of(library)
    parts = side.take_apart(value)
    if packer.for_program and library == "pandas":
        for each in parts.columns, parts.index, parts.labels:
            each[:] = map(side.without_unused_categories, each)
    note: Note = {"is": "series" if parts.is_series else "table", "library": library}
    names = _with_cells(packer.cells([*parts.index_names, *parts.names]))
    if names["cells"] != [None]:
        note["names"] = names
    if parts.frequency:
        note["frequency"] = parts.frequency
    # What filtering or sorting leaves of the positions is no column.
    has_row_numbers = (
        not parts.is_series and parts.index_names == [None] and parts.index[0].dtype.kind in "iu"
    )
    if not parts.is_series:
        keys = parts.keys
        if parts.labels:
            note["labels"] = [_with_cells(side.write(packer, level)) for level in parts.labels]
            keys = _keys_of([level["cells"] for level in note["labels"]])
        shown = [] if has_row_numbers else names["cells"][: len(parts.index)]
        note["keys"] = [*_index_keys(shown, keys), *keys]
        refuse_repeats(note["keys"], "column", "rename or drop one")
    if packer.reads_arrow and arrow.can_write(library, parts) and _is_large(packer, side, parts):
        path = packer.store("table.arrow", lambda to: arrow.write(packer, side, parts, note, to))
        return path, [((), note | {"file": True})]
    index = [side.write(packer, level) for level in parts.index]
    body = [side.write(packer, column) for column in parts.columns]
    note["columns"] = [spec for _, spec in body]
    note["index"] = [spec for _, spec in index]
    if parts.is_series:
        return _pack_series(packer, index, body[0][0], note), [((), note)]
    if has_row_numbers:
        note["index"] = [_with_cells(index.pop())]
    every = [cells for cells, _ in (*index, *body)]
    keys = note["keys"]
    rows = [dict(zip(keys, row)) for row in zip(*every)] if every else [{}] * parts.rows
    return rows, [((), note)]


def _pack_series(packer: Packer, index: list[tuple[Cells, Note]], cells: Cells, note: Note) -> Any:
    if not index:
        return cells
    keys = _keys_of([level for level, _ in index])
    members = dict(zip(keys, cells))
    if keys is not index[0][0] or len(members) < len(keys):
        note["index"] = list(map(_with_cells, index))
    if len(members) == len(keys):
        return members
    if not packer.for_program:
        refuse_repeats(keys, "label", "use .tolist() or .reset_index()")
    return cells


def _split(given: Any, note: Note) -> tuple[list[Cells], list[Cells]]:
    """The cells of each level of the index, and of each column."""
    levels = note["index"]
    if note["is"] == "series":
        body = [list(given.values()) if isinstance(given, dict) else given]
        if len(levels) > 1 or (levels and "cells" in levels[0]):
            return [level["cells"] for level in levels], body
        return [list(given)] * len(levels), body
    if len(set(note["keys"])) < len(note["keys"]):
        raise ValueError("a key occurs twice")
    every = [list(map(operator.itemgetter(key), given)) for key in note["keys"]]
    if len(levels) == 1 and "cells" in levels[0]:
        return [levels[0]["cells"]], every
    return every[: len(levels)], every[len(levels) :]


def unpack(unpacker: Unpacker, given: Any, note: Note, library: str | None) -> Any:
    """With no library, it is the JSON's own shape with Python's types in it."""
    side: Any = library and side_of(library)

    def read(cells: Cells, spec: Note) -> Any:
        return side.read(unpacker, cells, spec) if side else columns.objects(unpacker, cells, spec)

    if note.get("file"):
        rows, every = arrow.read(unpacker, given, note, library, read)
        index, body = every[: len(note["index"])], every[len(note["index"]) :]
    else:
        rows, (levels, cells) = len(given), _split(given, note)
        if not all(isinstance(each, list) and len(each) == rows for each in (*levels, *cells)):
            raise ValueError("the note is about another table")
        index = list(map(read, levels, note["index"]))
        body = list(map(read, cells, note["columns"]))
    parts = Parts(rows, body, is_series=note["is"] == "series")
    keys = note.get("keys", [])
    has_row_numbers = not parts.is_series and len(keys) < len(index) + len(body)
    names = note.get("names", {"cells": [None]})
    names = list(map(hashable, unpacker.cells(names["cells"], names)))
    parts.index_names, parts.names = names[: len(index)], names[len(index) :]
    if has_row_numbers and (library != "pandas" or not unpacker.takes_row_numbers):
        index = []
    if library == "pandas":
        parts.index, parts.frequency = index, note.get("frequency")
        parts.keys = keys[len(keys) - len(body) :]
        parts.labels = [read(level["cells"], level) for level in note.get("labels", ())]
        return side.assemble(parts)
    if parts.is_series and index:
        return _labelled([list(level) for level in index], list(body[0]))
    if side:
        parts.keys, parts.columns = keys, [*index, *body]
        return side.assemble(parts)
    if parts.is_series:
        return body[0]
    return [dict(zip(keys, row)) for row in zip(*index, *body)] or [{} for _ in range(rows)]


def _labelled(levels: list[list[Any]], values: list[Any]) -> object:
    """A Series where there is no pandas: a dict, or pairs if a label occurs twice."""
    labels = list(map(hashable, levels[0] if len(levels) == 1 else map(list, zip(*levels))))
    members = dict(zip(labels, values))
    return members if len(members) == len(labels) else list(map(list, zip(labels, values)))


def _infer(unpacker: Unpacker, side: Any, values: list[Any]) -> Any:
    return side.read(unpacker, values, columns.infer(values))


def from_rows(unpacker: Unpacker, rows: list[Any], library: str) -> Any:
    """A table for which there is no note."""
    if not all(isinstance(row, dict) for row in rows):
        raise TypeError("expected a DataFrame, or a list of dicts")
    keys = list({key: None for row in rows for key in row})
    if len(keys) * len(rows) > _ALWAYS_FILLED + _MAX_FILLING * sum(map(len, rows)):
        raise ValueError("the rows have too few keys in common to be a table")
    side = side_of(library)
    body = [_infer(unpacker, side, [row.get(key) for row in rows]) for key in keys]
    parts = Parts(len(rows), body, is_series=False)
    parts.keys = keys if library == "pandas" else list(map(str, keys))
    return side.assemble(parts)


def from_values(unpacker: Unpacker, values: list[Any] | dict[Any, Any], library: str) -> Any:
    """A series for which there is no note."""
    side = side_of(library)
    cells = list(values.values()) if isinstance(values, dict) else values
    parts = Parts(len(cells), [_infer(unpacker, side, cells)], is_series=True)
    if isinstance(values, dict):
        if library != "pandas":
            raise TypeError("this series can have no labels; pass a list")
        parts.index, parts.index_names = [_infer(unpacker, side, list(values))], [None]
    return side.assemble(parts)
