"""pandas' side of a table. polars_tables.py has the same functions."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

from . import columns, scalars
from .columns import Cells, Parts
from .libraries import load
from .notes import Note
from .unpack import hashable

if TYPE_CHECKING:
    from .pack import Packer
    from .unpack import Unpacker

numpy, pandas = load("numpy"), load("pandas")
_HAS_STR = int(pandas.__version__.partition(".")[0]) >= 3


def _levels(index: Any) -> list[Any]:
    levels = map(index.get_level_values, range(index.nlevels))
    return [pandas.Series(level, dtype=level.dtype, copy=False) for level in levels]


def _is_positions(index: Any) -> bool:
    is_bare = index.names == [None] and index.dtype.kind in "iu"
    return is_bare and bool(index.equals(pandas.RangeIndex(len(index))))


def take_apart(value: Any) -> Parts:
    if isinstance(value, pandas.Series):
        parts = Parts(len(value), [value], is_series=True)
        parts.names = [value.name]
    else:
        parts = Parts(len(value), [column for _, column in value.items()], is_series=False)
        labels, parts.names = value.columns, list(value.columns.names)
        if labels.dtype == ("str" if _HAS_STR else object) and set(map(type, labels)) == {str}:
            parts.keys = labels.tolist()
        else:
            parts.labels = _levels(labels)
    if not _is_positions(value.index):
        parts.index, parts.index_names = _levels(value.index), list(value.index.names)
        if value.index.dtype.kind in "mM":
            parts.frequency = getattr(value.index, "freqstr", None)
    return parts


def without_unused_categories(column: Any) -> Any:
    """They are values of rows that were filtered out. An ordered scale is part of the type."""
    if isinstance(column.dtype, pandas.CategoricalDtype) and not column.dtype.ordered:
        return column.cat.remove_unused_categories()
    return column


def size_of(column: Any) -> int:
    return int(column.memory_usage(index=False, deep=True))


def _index(levels: list[Any], names: list[Any]) -> Any:
    indexes = []
    for level, name in zip(levels, names):
        if level.dtype == object:
            level = _objects(list(map(hashable, level)))
        indexes.append(pandas.Index(level, dtype=level.dtype, name=name, tupleize_cols=False))
    return indexes[0] if len(indexes) == 1 else pandas.MultiIndex.from_arrays(indexes)


def assemble(parts: Parts) -> Any:
    if parts.is_series:
        (value,) = parts.columns
        value.name = parts.names[0]
    else:
        rows = pandas.RangeIndex(parts.rows)
        value = pandas.DataFrame(dict(enumerate(parts.columns)), index=rows, copy=False)
        if parts.labels:
            value.columns = _index(parts.labels, parts.names)
        else:
            value.columns = pandas.Index(parts.keys, name=parts.names[0])
    if parts.index:
        value.index = _index(parts.index, parts.index_names)
    if parts.frequency:
        with contextlib.suppress(ValueError):  # it has holidays, or this pandas spells it otherwise
            value.index = type(value.index)(value.index, freq=scalars.frequency(parts.frequency))
    return value


def _without_arrow(column: Any) -> Any:
    """One that pyarrow holds, in the nearest dtype of pandas' own."""
    kind, types = column.dtype.pyarrow_dtype, load("pyarrow").types
    if types.is_timestamp(kind) or types.is_duration(kind):
        return load("pyarrow").array(column.array).to_pandas()
    if column.dtype.kind in "biuf" and column.dtype.numpy_dtype != "float16":
        return column.astype(_nullable(column.dtype.numpy_dtype.name))
    if types.is_string(kind) or types.is_large_string(kind):
        return column.astype("string")
    return _objects(load("pyarrow").array(column.array).to_pylist())


def _is_arrow(dtype: Any) -> bool:
    return isinstance(dtype, getattr(pandas, "ArrowDtype", ()))


def _zone(zone: Any) -> object:
    fixed = zone.utcoffset(None)
    return scalars.zone_name(zone) or (0 if fixed is None else int(fixed.total_seconds()))


def describe(column: Any) -> Note:
    """Its spec, but for what only the cells can tell."""
    dtype = column.dtype
    if _is_arrow(dtype):
        return describe(_without_arrow(column[:0])) | {"arrow": str(dtype.pyarrow_dtype)}
    if isinstance(dtype, pandas.CategoricalDtype):
        return {"dtype": "category", "ordered": bool(dtype.ordered)}
    if isinstance(dtype, pandas.StringDtype):
        return {"dtype": "str", **({"nullable": True} if dtype.na_value is pandas.NA else {})}
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return {"dtype": "datetime", "unit": dtype.unit, "zone": _zone(dtype.tz)}
    if isinstance(dtype, pandas.PeriodDtype):
        return {"dtype": "object", "period": column.array.freqstr}
    if isinstance(dtype, pandas.IntervalDtype):
        return {"dtype": "object", "interval": True}
    if isinstance(dtype, numpy.dtype) and dtype.kind in "mM":
        name = "datetime" if dtype.kind == "M" else "timedelta"
        return {"dtype": name, "unit": numpy.datetime_data(dtype)[0]}
    name = dtype.name.lower().replace("boolean", "bool")
    if name in columns.NUMBERS:
        return {"dtype": name, **({} if isinstance(dtype, numpy.dtype) else {"nullable": True})}
    return {"dtype": "object"}


def _write_zoned(column: Any) -> Cells:
    local, utc = column.dt.tz_localize(None).to_numpy(), column.dt.tz_convert(None).to_numpy()
    offsets = numpy.where(numpy.isnat(utc), 0, (local - utc).astype("m8[s]").view("i8")).tolist()
    ends = {offset: columns.write_offset(offset) for offset in set(offsets)}
    return [cell and cell + ends[at] for cell, at in zip(columns.write_times(local), offsets)]


def write(packer: Packer, column: Any) -> tuple[Cells, Note]:
    spec = describe(column)
    column, dtype = _without_arrow(column) if "arrow" in spec else column, spec["dtype"]
    if dtype == "category":
        known, about = write(packer, _levels(column.cat.categories)[0])
        cells = list(map([*known, None].__getitem__, column.cat.codes.tolist()))
        return cells, spec | {"categories": about | {"cells": known}}
    if dtype == "datetime" and "zone" in spec:
        # A zone that has neither a name nor one offset cannot be made again.
        return _write_zoned(column.dt.tz_convert("UTC") if spec["zone"] == 0 else column), spec
    if dtype == "datetime":
        return columns.write_times(column.to_numpy()), spec
    if dtype == "timedelta":
        return columns.write_seconds(column.to_numpy().view("i8").tolist(), spec["unit"]), spec
    if dtype == "object":
        cells, details = packer.cells(column.tolist())
        return cells, spec | details
    if isinstance(column.dtype, numpy.dtype):
        cells = column.tolist()
    else:
        cells = column.to_numpy(object, na_value=None).tolist()
    return columns.write_floats(packer, cells) if dtype in columns.FLOATS else cells, spec


def _objects(values: list[Any]) -> Any:
    return pandas.Series(numpy.fromiter(values, object, len(values)), dtype=object)


def _nullable(name: str) -> str:
    return "boolean" if name == "bool" else name.capitalize().replace("Ui", "UI")


def _dtype(spec: Note, *, has_missing: bool) -> Any:
    """Of text or numbers."""
    name = spec["dtype"]
    if name == "str":
        return "string" if spec.get("nullable") else "str" if _HAS_STR else object
    if name not in columns.NUMBERS:
        raise ValueError("an unknown dtype")
    is_nullable = spec.get("nullable") or (has_missing and name not in columns.FLOATS)
    return _nullable(name) if is_nullable else name


def _zoned(utc: Any, spec: Note) -> Any:
    column = pandas.Series(utc)
    if "zone" not in spec:
        return column
    return column.dt.tz_localize("UTC").dt.tz_convert(scalars.zone_of(spec["zone"]))


def _read(unpacker: Unpacker, cells: Cells, spec: Note) -> Any:
    dtype = spec["dtype"]
    if dtype == "category":
        known = spec.get("categories") or {"dtype": "str", "cells": sorted(set(cells) - {None})}
        categories = _index([read(unpacker, known["cells"], known)], [None])
        codes = columns.codes_of(cells, known["cells"])
        ordered = spec.get("ordered") is True
        return pandas.Series(pandas.Categorical.from_codes(codes, categories, ordered))
    if dtype == "datetime":
        times = columns.read_times(cells, columns.unit_of(spec), is_zoned="zone" in spec)
        return _zoned(times, spec)
    if dtype == "timedelta":
        unit = columns.unit_of(spec)
        counts = numpy.array(columns.read_seconds(cells, unit), "i8")
        return pandas.Series(counts.view(f"m8[{unit}]"))
    if dtype == "object":
        column = _objects(unpacker.cells(cells, spec))
        if "period" in spec:
            return column.astype(pandas.PeriodDtype(scalars.frequency(spec["period"])))
        if "interval" in spec and set(map(type, column)) - {float} == {pandas.Interval}:
            return pandas.Series(pandas.arrays.IntervalArray(column.to_numpy()))
        return column
    cells = columns.expect(cells, str) if dtype == "str" else columns.read_numbers(cells, dtype)
    kind = _dtype(spec, has_missing=None in cells)
    if dtype in columns.INTEGERS and kind != dtype:  # pandas would go by way of floats
        values = numpy.array([cell or 0 for cell in cells], dtype)
        missing = numpy.array([cell is None for cell in cells], bool)
        return pandas.Series(pandas.arrays.IntegerArray(values, missing))
    with numpy.errstate(over="raise"):
        return pandas.Series(cells, dtype=kind)


def _with_arrow(column: Any, spec: Note) -> Any:
    if "arrow" not in spec or not (pyarrow := load("pyarrow")) or not _is_flat(column):
        return column
    values = pyarrow.array(column, from_pandas=True)
    with contextlib.suppress(ValueError):  # only the types without parameters have such a name
        values = values.cast(pyarrow.type_for_alias(spec["arrow"]))
    return pandas.Series(pandas.arrays.ArrowExtensionArray(values))


def _is_flat(column: Any) -> bool:
    kinds = set(map(type, column)) - {type(None)} if column.dtype == object else set()
    return len(kinds) <= 1 and not kinds & {list, dict}


def read(unpacker: Unpacker, cells: Cells, spec: Note) -> Any:
    return _with_arrow(_read(unpacker, cells, spec), spec)


def from_arrow(values: Any, spec: Note) -> Any:
    """A column that arrow.py wrote as it was."""
    dtype = spec["dtype"]
    if "arrow" in spec:
        return pandas.Series(pandas.arrays.ArrowExtensionArray(values))
    if dtype == "object":
        is_dates = load("pyarrow").types.is_date(values.type)
        return values.to_pandas() if is_dates else pandas.Series(values.to_numpy(), dtype=object)
    if dtype == "category":
        known = spec["categories"]
        codes = values.combine_chunks().indices.fill_null(-1).to_numpy().copy()
        categories = pandas.Index(known["cells"], dtype=_dtype(known, has_missing=False))
        return pandas.Series(pandas.Categorical.from_codes(codes, categories, spec["ordered"]))
    if dtype not in ("datetime", "timedelta"):
        kind = pandas.api.types.pandas_dtype(_dtype(spec, has_missing=False))
        if not isinstance(kind, numpy.dtype):
            return pandas.Series(kind.__from_arrow__(values), copy=False)
    array = values.to_numpy()
    array = array if array.flags.writeable else array.copy()
    if "zone" in spec:
        return _zoned(array, spec)
    return pandas.Series(array, dtype=array.dtype, copy=False)
