"""JSON text for values that are not plain JSON: dates, decimals, sets, paths and the like."""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import enum
import json
import math
import os
import sys
import types
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from hatchway_planned import PlannedResult, refuse

MAX_DEPTH = 200
_LAZY = (map, filter, zip, enumerate, types.GeneratorType, types.CoroutineType)


def _simplify(value: Any) -> object:
    """One step towards plain JSON, or the value itself if there is none."""
    if "pandas" in sys.modules:
        from hatchway_tables import simplify

        if (table := simplify(sys.modules["pandas"], value)) is not value:
            return table
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, (set, frozenset)):
        try:
            return sorted(value)
        except TypeError:
            return list(value)
    if "uuid" in sys.modules and isinstance(value, sys.modules["uuid"].UUID):
        return str(value)
    if isinstance(value, types.GeneratorType) and value.__name__ == "result_iterator":
        return list(value)  # from a pool's map(), whose work has begun
    if hasattr(type(value), "tolist"):  # NumPy scalars and arrays
        return value.tolist()
    return value


class Converter:
    def __init__(self, *, lenient: bool, allow_nan: bool, for_tool: bool) -> None:
        self.lenient = lenient
        self.allow_nan = allow_nan
        self.for_tool = for_tool

    def text(self, value: object, depth: int = 0) -> str:
        if depth > MAX_DEPTH:
            raise ValueError("the value contains itself, or is nested too deep")
        if isinstance(value, (float, decimal.Decimal)):
            return self._number(value)
        if value is None or isinstance(value, (str, int)):
            return json.dumps(value, ensure_ascii=False)
        if isinstance(value, PlannedResult):
            return refuse(value) if self.for_tool else json.dumps(repr(value))
        simpler = _simplify(value)
        if simpler is not value:
            return self.text(simpler, depth + 1)
        if isinstance(value, Mapping):
            return "{" + ",".join(self._members(value, depth + 1)) + "}"
        if isinstance(value, Collection) and self._is_list(value):
            return "[" + ",".join(self.text(item, depth + 1) for item in value) + "]"
        if isinstance(value, _LAZY) or type(value).__module__ == "itertools":
            cure = "await it" if isinstance(value, types.CoroutineType) else "put it in list()"
            raise TypeError(f"this {type(value).__name__} is lazy, so nothing in it ran; {cure}")
        if self.lenient:
            return json.dumps(repr(value))
        raise TypeError(f"a value of type {type(value).__name__} has no JSON form")

    @staticmethod
    def _is_list(value: object) -> bool:
        # Iterating over any other collection might yield only part of it, such as its keys.
        return isinstance(value, (list, tuple, range)) or type(value).__name__ in (
            "deque",
            "dict_keys",
            "dict_values",
            "dict_items",
        )

    def _members(self, mapping: Mapping[object, object], depth: int) -> Iterator[str]:
        for key, item in mapping.items():
            name = self.text(key, depth)
            yield (name if name[0] == '"' else json.dumps(name)) + ":" + self.text(item, depth)

    def _number(self, value: float | decimal.Decimal) -> str:
        if isinstance(value, decimal.Decimal):
            if value.is_finite():
                return str(value)
        elif type(value).__module__ == "hatchway_exact":
            return repr(value)
        elif math.isfinite(value):
            return float.__repr__(value)
        if self.allow_nan:
            return "NaN"
        if self.lenient:
            return json.dumps(str(value))
        raise ValueError(f"{value} has no JSON form")
