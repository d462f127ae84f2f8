"""Any value as its JSON, with notes on what JSON does not say."""

from __future__ import annotations

import base64
import copy
import dataclasses
import datetime
import enum
import math
import os
import types
from collections import deque
from collections.abc import Callable, Iterator, Mapping, MappingView
from decimal import Decimal
from typing import Any

from . import images, models, scalars
from .libraries import is_a, load
from .notes import Note, Notes, gather, here, listed
from .text import key_of, refuse_repeats

Packed = tuple[Any, Notes]

MAX_DEPTH = 200
_LAZY = (map, filter, zip, enumerate, types.GeneratorType, types.CoroutineType)
# Python refuses to print an integer of more digits than sys.set_int_max_str_digits() allows.
_ALWAYS_PRINTED_BITS = 2000
_PLAIN = {str, bool, type(None)}
# Rows from a database are full of these.
_COMMON = {datetime.date, datetime.datetime, Decimal}


def _simplify(value: Any) -> object:
    """One step towards plain JSON that needs no note, or the value itself if there is none."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, (set, frozenset)):
        try:
            return sorted(value)
        except TypeError:
            return list(value)
    if is_a(value, "uuid", "UUID"):
        return str(value)
    # Iterating over any other collection might yield only part of it, such as its keys.
    if isinstance(value, (deque, range, MappingView)):
        return list(value)  # type: ignore[arg-type]
    if isinstance(value, types.GeneratorType) and value.__name__ == "result_iterator":
        return list(value)  # from a pool's map(), whose work has begun
    if hasattr(type(value), "tolist") and type(simpler := value.tolist()) is not type(value):
        return simpler
    return value


class Packer:
    """Each way across the gate has a subclass, which says what becomes of files."""

    #: Whatever has no JSON form becomes its repr.
    lenient = False
    #: A NaN outside a table is written, for the gate to refuse.
    allow_nan = False
    #: The reader believes the notes, so they may say what the JSON does not.
    for_program = False
    #: A table, array or bytes of this size goes to store(), if `for_program`.
    large_bytes = math.inf
    large_cells = math.inf
    reads_arrow = False

    _in_table = False
    _depth = 0

    def store(self, name: str, write: Callable[[str], object]) -> str:
        """Has `write` make a file at a path, and returns what stands for it in the JSON."""
        raise NotImplementedError

    def image(self, image: Any) -> Packed:
        kind = images.format_of(image, only_png=False)
        path = self.store(f"image.{kind}", lambda path: images.write(image, kind, path))
        return path, here("image", file=True)

    def special(self, value: Any) -> Packed | None:
        """Asked first about all that is not a number, text, list or dict."""
        return None

    def whole(self, value: object) -> tuple[Any, list[Note]]:
        packed, notes = self.pack(value)
        return packed, listed(notes)

    def cells(self, values: list[Any]) -> tuple[list[Any], Note]:
        """The objects in a table or array, where a missing value is null."""
        if set(map(type, values)) <= _PLAIN:
            return values, {}
        inner = copy.copy(self)
        inner._in_table, inner.large_bytes, inner.large_cells = True, math.inf, math.inf
        packed, notes = inner.whole(values)
        if any("file" in note for note in notes):
            raise TypeError("a table or array cannot hold images or files; put them in a list")
        return packed, {"types": notes} if notes else {}

    def infinity(self, number: object) -> str:
        if not self.for_program and not self.lenient:
            raise ValueError(
                f"a table or array has {number}, which has no JSON form; replace it, as with "
                ".replace([np.inf, -np.inf], np.nan), or write a file"
            )
        return str(number)

    def pack(self, value: Any) -> Packed:
        kind = type(value)
        if kind in _PLAIN:
            return value, ()
        if kind in _COMMON and (packed := self._scalar(value)):
            return packed
        if isinstance(value, (int, float, str)):
            return self._primitive(value)
        if self._depth >= MAX_DEPTH:
            raise ValueError("the value contains itself, or is nested too deep")
        self._depth += 1
        try:
            if isinstance(value, (list, tuple)):
                return self._list(value)
            if isinstance(value, dict):
                return self._mapping(value)
            return self.special(value) or self._scalar(value) or self._other(value)
        finally:
            self._depth -= 1

    def _primitive(self, value: Any) -> Packed:
        if isinstance(value, str):
            return str.__str__(value), ()
        if isinstance(value, int):
            is_short = value.bit_length() < _ALWAYS_PRINTED_BITS
            return int(value) if is_short else Decimal(value), ()
        if type(value) is not float and (special := self.special(value)):
            return special
        return (float(value), ()) if math.isfinite(value) else self._not_finite(float(value))

    def _not_finite(self, number: float | Decimal) -> Packed:
        kind = type(number).__name__
        if self._in_table:
            if number.is_nan() if isinstance(number, Decimal) else math.isnan(number):
                return None, here("missing", **{"as": kind})
            return self.infinity(number), here("infinity", **{"as": kind})
        if self.allow_nan:
            return math.nan, ()
        if self.lenient:
            return str(number), ()
        raise ValueError(f"{number} has no JSON form")

    def _list(self, values: Any) -> Packed:
        items = []

        def noted() -> Iterator[tuple[int, Notes]]:
            """One at a time, so that only the notes that differ are kept."""
            for position, value in enumerate(values):
                item, notes = self.pack(value)
                items.append(item)
                if notes:
                    yield position, notes

        return items, gather(noted())

    def _mapping(self, mapping: Mapping[Any, Any]) -> Packed:
        keys = list(mapping)
        own: Notes = ()
        if not set(map(type, keys)) <= {str}:
            labels, notes = self._list(keys)
            if set(map(type, labels)) == {int}:
                own = here("dict", keys="int")
            elif notes or set(map(type, labels)) != {str}:
                own = here("dict", keys=labels, types=listed(notes))
            keys = list(map(key_of, labels))
            refuse_repeats(keys, "key", "as text, the keys of a dict must differ")
        members, noted = {}, []
        for position, (key, value) in enumerate(zip(keys, mapping.values())):
            members[key], notes = self.pack(value)
            if notes:
                noted.append((position, notes))
        return members, [*own, *gather(noted, keys)] if noted else own

    def _bytes(self, data: bytes) -> Packed:
        if not self.for_program:
            return base64.b64encode(data).decode(), here("bytes")
        if len(data) >= self.large_bytes:

            def write(path: str) -> None:
                with open(path, "wb") as file:
                    file.write(data)

            return self.store("bytes", write), here("bytes", file=True)
        try:  # as text, in which the host finds and masks its secrets
            return data.decode(), here("bytes", encoding="utf-8")
        except UnicodeDecodeError:
            return data.decode("latin-1"), here("bytes", encoding="latin-1")

    def _scalar(self, value: Any) -> Packed | None:
        if isinstance(value, datetime.datetime):
            if value != value:
                return None, here("missing", **{"as": "NaT"})
            return value.isoformat(), [((), scalars.describe_datetime(value))]
        if isinstance(value, (datetime.date, datetime.time)):
            return value.isoformat(), here("date" if isinstance(value, datetime.date) else "time")
        if isinstance(value, Decimal):
            if not value.is_finite():
                return self._not_finite(value)
            return value, [((), scalars.describe_decimal(value))]
        if is_a(value, "pandas", "Timedelta"):
            count, unit = int(value.asm8.view("i8")), getattr(value, "unit", "ns")
            return scalars.to_seconds(count, unit), here("timedelta", unit=unit)
        if isinstance(value, datetime.timedelta):
            count = value // datetime.timedelta(microseconds=1)
            return scalars.to_seconds(count, "us"), here("timedelta")
        if isinstance(value, (bytes, bytearray)):
            return self._bytes(bytes(value))
        if is_a(value, "pandas._libs.missing", "NAType"):
            return None, here("missing", **{"as": "NA"})
        if is_a(value, "pandas", "Period"):
            return str(value), here("period", frequency=value.freqstr)
        if is_a(value, "pandas", "Interval"):
            of = type(_simplify(value.left)).__name__
            return str(value), here("interval", of=of)
        return None

    def _other(self, value: Any) -> Packed:
        for library in "pandas", "polars":
            if is_a(value, library, "DataFrame", "Series"):
                from . import tables

                return tables.pack(self, value, library)
        if is_a(value, "numpy", "ndarray", "datetime64", "timedelta64"):
            from . import arrays

            return arrays.pack(self, load("numpy").asanyarray(value))
        if images.is_image(value):
            return self.image(value)
        if not self.lenient and is_a(value, "matplotlib.axes", "Axes"):  # what df.plot() returns
            return self.image(value.figure)
        if hasattr(type(value), "model_dump"):
            return self.pack(models.with_types(value))
        if (simpler := _simplify(value)) is not value:
            return self.pack(simpler)
        if isinstance(value, Mapping):
            return self._mapping(value)
        name = type(value).__name__
        if isinstance(value, _LAZY) or type(value).__module__ == "itertools":
            cure = "await it" if isinstance(value, types.CoroutineType) else "put it in list()"
            raise TypeError(f"this {name} is lazy, so nothing in it ran; {cure}")
        if self.lenient:
            return repr(value), ()
        cure = "; use .collect()" if is_a(value, "polars", "LazyFrame") else ""
        raise TypeError(f"a value of type {name} has no JSON form{cure}")
