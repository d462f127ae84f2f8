"""polars' side of a table. pandas_tables.py has the same functions."""

from __future__ import annotations

import contextlib
import datetime
import math
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from . import columns, scalars
from .columns import Cells, Parts
from .libraries import load
from .notes import Note

if TYPE_CHECKING:
    from .pack import Packer
    from .unpack import Unpacker

polars = load("polars")

_SIMPLE = {
    "bool": polars.Boolean,
    "str": polars.String,
    **{name: getattr(polars, name.capitalize().replace("Ui", "UI")) for name in columns.INTEGERS},
    "float32": polars.Float32,
    "float64": polars.Float64,
}
# Their cells are objects, each with its note.
_OBJECTS = {"date": polars.Date, "time": polars.Time, "bytes": polars.Binary, "null": polars.Null}
_INFERRED = (datetime.date, datetime.time, datetime.timedelta, Decimal, bytes, str, int, float)
# A null takes room in each field of a struct.
_MAX_NESTED_TYPES = 256


def take_apart(value: Any) -> Parts:
    if isinstance(value, polars.Series):
        parts = Parts(len(value), [value], is_series=True)
        parts.names = [value.name or None]
    else:
        parts = Parts(len(value), value.get_columns(), is_series=False)
        parts.keys = value.columns
    return parts


def size_of(column: Any) -> int:
    return int(column.estimated_size())


def assemble(parts: Parts) -> Any:
    """polars has no row labels, so tables.py has made columns of them."""
    if parts.is_series:
        return parts.columns[0].alias("" if parts.names[0] is None else str(parts.names[0]))
    return polars.DataFrame([column.alias(key) for key, column in zip(parts.keys, parts.columns)])


def _describe(dtype: Any) -> Note:
    for name, known in _SIMPLE.items():
        if dtype == known:
            return {"dtype": name}
    if dtype == polars.Datetime:
        zone = {"zone": dtype.time_zone} if dtype.time_zone else {}
        return {"dtype": "datetime", "unit": dtype.time_unit, **zone}
    if dtype == polars.Duration:
        return {"dtype": "timedelta", "unit": dtype.time_unit}
    if dtype == polars.Enum:
        known = {"dtype": "str", "cells": dtype.categories.to_list()}
        return {"dtype": "category", "ordered": True, "categories": known}
    if dtype == polars.Categorical:
        return {"dtype": "category"}
    if dtype == polars.Decimal:
        return {"dtype": "object", "of": "decimal", "digits": [dtype.precision, dtype.scale]}
    if dtype in (polars.List, polars.Array):
        size = {"size": dtype.size} if dtype == polars.Array else {}
        return {"dtype": "object", "of": "list", "item": _describe(dtype.inner), **size}
    if dtype == polars.Struct:
        fields = {field.name: _describe(field.dtype) for field in dtype.fields}
        return {"dtype": "object", "of": "struct", "fields": fields}
    return {"dtype": "object", "of": next((k for k, v in _OBJECTS.items() if dtype == v), None)}


def describe(column: Any) -> Note:
    return _describe(column.dtype)


def _dtype(spec: Note) -> Any:
    """None if only the values can tell."""
    name, of = spec["dtype"], spec.get("of")
    if name in ("datetime", "timedelta"):
        unit = columns.unit_of(spec).replace("s", "ms") if spec["unit"] == "s" else spec["unit"]
        if name == "timedelta":
            return polars.Duration(unit)
        zone = "zone" in spec and (scalars.zone_name(scalars.zone_of(spec["zone"])) or "UTC")
        return polars.Datetime(unit, zone or None)
    if name == "category":
        if spec.get("categories", {"dtype": "str"})["dtype"] != "str":
            return None
        ordered = spec.get("ordered")
        return polars.Enum(spec["categories"]["cells"]) if ordered else polars.Categorical
    if name != "object":
        return _SIMPLE["float32" if name == "float16" else name]
    if of == "decimal":
        return polars.Decimal(*spec["digits"])
    if of == "list":
        return polars.List(_dtype(spec["item"]))
    if of == "struct":
        return polars.Struct({key: _dtype(field) for key, field in spec["fields"].items()})
    return _OBJECTS.get(str(of))


def _count_types(spec: Note) -> int:
    inner = [spec["item"]] if "item" in spec else []
    return 1 + sum(map(_count_types, [*inner, *spec.get("fields", {}).values()]))


def write(packer: Packer, column: Any) -> tuple[Cells, Note]:
    spec = describe(column)
    dtype = spec["dtype"]
    if dtype == "datetime":
        texts = column.dt.to_string("%Y-%m-%dT%H:%M:%S%.9f" + "%::z" * ("zone" in spec))
        # As isoformat() would write them.
        texts = texts.str.replace(r"(\.\d{6})000", "${1}").str.replace(r"\.0{6}([+-]|$)", "${1}")
        return texts.str.replace(r"([+-]\d\d:\d\d):00$", "${1}").to_list(), spec
    if dtype == "timedelta":
        return columns.write_seconds(column.to_physical().to_list(), spec["unit"]), spec
    cells = column.to_list()
    if dtype in columns.FLOATS:
        if positions := column.is_nan().arg_true().to_list():
            spec["nan"] = positions  # as opposed to null
        return columns.write_floats(packer, cells), spec
    if dtype != "object":
        return cells, spec
    may_be_finer = "Time" in str(column.dtype) or "'ns'" in str(column.dtype)
    if may_be_finer and not polars.Series(cells, dtype=column.dtype).equals(column):
        raise ValueError(f"the column {column.name!r} would lose nanoseconds; cast it to text")
    cells, details = packer.cells(cells)
    return cells, spec | details


def _is_flat(values: list[Any]) -> bool:
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {list}:
        return _is_flat([item for value in values for item in value or ()])
    return len(kinds) <= 1 and all(issubclass(kind, _INFERRED) for kind in kinds)


def _infer(unpacker: Unpacker, values: list[Any]) -> Any:
    # From dicts that differ, polars would make a struct with all their keys.
    if unpacker.trusting or _is_flat(values):
        with contextlib.suppress(TypeError, ValueError, OverflowError, RuntimeError):
            column = polars.Series(values)
            if column.to_list() == values:
                return column
    return polars.Series(values, dtype=polars.Object)


def _read_times(cells: Cells, spec: Note, dtype: Any) -> Any:
    texts = polars.Series(columns.expect(cells, str), dtype=polars.String)
    local = texts.str.replace(r"[+-]\d\d:\d\d(:\d\d)?$", "")
    times = local.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit=dtype.time_unit)
    if "zone" not in spec:
        return times
    ends = texts.str.extract(r"([+-]\d\d:\d\d(:\d\d)?)$").to_list()
    offsets = {
        end: end and datetime.time.fromisoformat(f"00:00:00{end}").utcoffset() for end in set(ends)
    }
    shifts = polars.Series([offsets[end] for end in ends], dtype=polars.Duration(dtype.time_unit))
    return (times - shifts).dt.replace_time_zone("UTC").dt.convert_time_zone(dtype.time_zone)


def read(unpacker: Unpacker, cells: Cells, spec: Note) -> Any:
    if not unpacker.trusting and _count_types(spec) > _MAX_NESTED_TYPES:
        raise ValueError("too many fields")
    name, dtype = spec["dtype"], _dtype(spec)
    if name == "datetime":
        return _read_times(cells, spec, dtype)
    if name == "timedelta":
        counts = columns.read_seconds(cells, dtype.time_unit, None)
        return polars.Series(counts, dtype=polars.Int64).cast(dtype)
    if name in columns.NUMBERS:
        values = list(columns.read_numbers(cells, name))
        for position in spec.get("nan", ()):
            values[position] = math.nan if values[position] is None else values[position]
        return polars.Series(values, dtype=dtype)
    values = columns.objects(unpacker, cells, spec)
    if dtype is None:
        return _infer(unpacker, [None if _is_missing(value) else value for value in values])
    column = polars.Series(values if name == "object" else columns.expect(values, str), dtype=dtype)
    if "size" in spec and values and all(len(value or ()) == spec["size"] for value in values):
        return column.list.to_array(spec["size"])
    return column


def _is_missing(value: object) -> bool:
    """In pandas' column of objects."""
    is_nan = isinstance(value, float) and math.isnan(value)
    return is_nan or type(value).__name__ in ("NaTType", "NAType")
