"""A large table as an Arrow IPC file. Only the host writes one, and only the runner reads one."""

from __future__ import annotations

import datetime
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .columns import Cells, Parts
from .libraries import is_a, load
from .notes import Note
from .pack import Packer
from .text import spell

if TYPE_CHECKING:
    from .unpack import Unpacker

_NONE = type(None)


class _ForProgram(Packer):
    for_program = True


def can_write(library: str, parts: Parts) -> bool:
    if not parts.rows or not parts.columns:
        return False
    if library == "polars":
        return all(
            column.dtype != load("polars").Object
            and (not column.dtype.is_nested() or load("pyarrow") is not None)
            for column in parts.columns
        )
    return load("pyarrow") is not None


def _compact(array: Any) -> Any:
    """A file would also get what lies under its nulls, and a little of what a slice has cut off."""
    pyarrow = load("pyarrow")
    is_flat = not pyarrow.types.is_nested(array.type)
    if is_flat and not array.null_count and array.nbytes >= array.get_total_buffer_size():
        return array
    compute = load("pyarrow.compute")
    positions = compute.indices_nonzero(pyarrow.repeat(True, len(array)))
    return array.take(compute.if_else(array.is_null(), None, positions))


def _compact_polars(column: Any) -> Any:
    polars = load("polars")
    if column.dtype.is_nested():
        array = column.to_arrow(compat_level=polars.CompatLevel.oldest())
        return polars.Series(_compact(array)).cast(column.dtype)
    if not 0 < column.null_count() < len(column):
        return column.clear(len(column)) if column.null_count() else column
    is_there = column.is_not_null()
    return column.drop_nulls().gather(
        (is_there.cum_sum().cast(polars.Int64) - 1).set(~is_there, None)
    )


def _is_kept_by_arrow(column: Any, spec: Note) -> bool:
    """Of other objects it would make one type: 1 and 2.5 as floats, or dicts with the same keys."""
    if "arrow" in spec:  # these two keep all the text that they were cut from
        return not any(kind in str(column.dtype) for kind in ("view", "dictionary"))
    if spec["dtype"] == "category":
        return is_a(column.cat.categories.dtype, "pandas", "StringDtype")
    if spec["dtype"] != "object":
        return bool(spec["dtype"] != "float16")
    if column.dtype != object:
        return False
    return set(map(type, column.to_numpy())) - {_NONE} in ({str}, {bytes}, {datetime.date})


def _from_pandas(packer: Packer, side: Any, column: Any) -> tuple[Any, Note]:
    pyarrow, spec = load("pyarrow"), side.describe(column)
    if not _is_kept_by_arrow(column, spec):
        cells, spec = side.write(packer, column)
        return pyarrow.array(map(spell, cells), pyarrow.large_string()), spec | {"json": True}
    if spec["dtype"] == "category":
        known, about = side.write(packer, column.cat.categories.to_series())
        spec["categories"] = about | {"cells": known}
        codes = column.cat.codes.to_numpy()
        indices = pyarrow.array(codes.clip(0), mask=codes < 0)  # polars minds a -1 under a null
        words = pyarrow.array(known, pyarrow.large_string())
        return pyarrow.DictionaryArray.from_arrays(indices, words, ordered=spec["ordered"]), spec
    if isinstance(spec.get("zone"), int) and "arrow" not in spec:  # polars knows only named zones
        column = column.dt.tz_convert("UTC")
    # A NaN stays one, which needs no copy.
    is_float = spec["dtype"].startswith("float") and "nullable" not in spec
    return pyarrow.array(column.to_numpy() if is_float else column), spec


def write(packer: Packer, side: Any, parts: Parts, note: Note, path: str) -> None:
    """Completes the note. Nothing is compressed, so that the host can find its secrets."""
    if note["library"] == "polars":
        polars = load("polars")
        frame = polars.DataFrame(
            [_compact_polars(each).alias(str(i)) for i, each in enumerate(parts.columns)]
        )
        frame.write_ipc(path, compression="uncompressed", compat_level=polars.CompatLevel.oldest())
        note.update(index=[], columns=list(map(side.describe, parts.columns)))
        return
    pyarrow = load("pyarrow")
    arrays, specs = zip(*(_from_pandas(packer, side, c) for c in (*parts.index, *parts.columns)))
    note.update(index=specs[: len(parts.index)], columns=specs[len(parts.index) :])
    table = pyarrow.table(list(map(_compact, arrays)), names=list(map(str, range(len(arrays)))))
    with pyarrow.OSFile(path, "wb") as file, pyarrow.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)


def _read_columns(path: str, library: str | None) -> tuple[int, list[Any]]:
    """Into memory, since the file is then given back."""
    if library != "polars" and (pyarrow := load("pyarrow")):
        with pyarrow.OSFile(path) as file:
            table = pyarrow.ipc.open_file(file).read_all()
        return table.num_rows, table.columns
    if not (polars := load("polars")):
        raise ImportError("a table of this size needs pyarrow; add it to sandbox.packages")
    with open(path, "rb") as file:
        frame = polars.read_ipc(file.read())
    return frame.height, frame.get_columns()


def read(
    unpacker: Unpacker,
    path: str,
    note: Note,
    library: str | None,
    from_cells: Callable[[Cells, Note], Any],
) -> tuple[int, list[Any]]:
    """The number of rows, and the index's levels and the columns as `library` has them."""
    from .tables import side_of

    rows, stored = _read_columns(unpacker.locate(path), library)
    unpacker.release(path)

    def convert(column: Any, spec: Note) -> Any:
        is_polars = is_a(column, "polars", "Series")
        if spec.get("json"):
            texts = column.to_list() if is_polars else column.to_pylist()
            return from_cells(unpacker.decode(f"[{','.join(texts)}]"), spec)
        if library == "polars":
            is_nan_missing = note["library"] == "pandas" and column.dtype.is_float()
            return column.fill_nan(None) if is_nan_missing else column
        if not library:
            values = column.to_pylist()
            is_nan_missing = note["library"] == "pandas" and spec["dtype"].startswith("float")
            return [None if x != x else x for x in values] if is_nan_missing else values
        if is_polars:
            cells, found = side_of("polars").write(_ForProgram(), column)
        elif note["library"] == "pandas":
            return side_of("pandas").from_arrow(column, spec)
        elif spec["dtype"] == "category":
            cells, found = column.cast("large_string").to_pylist(), spec
        else:
            held = column.to_pandas(types_mapper=load("pandas").ArrowDtype)
            cells, found = side_of("pandas").write(_ForProgram(), held)
        types = {"types": found["types"]} if "types" in found else {}
        return from_cells(cells, spec | types)

    converted = []
    for spec in (*note["index"], *note["columns"]):  # each is freed once it has been converted
        converted.append(convert(stored.pop(0), spec))
    return rows, converted
