"""JSON to and from Python values, with no number rounded on the way."""

from __future__ import annotations

import dataclasses
import datetime
import enum
import json
import os
import uuid
from collections import deque
from collections.abc import Mapping, MappingView
from decimal import Decimal, InvalidOperation
from typing import Any

from ._errors import UsageError

# Converting an integer takes more than linear time, and the program chooses its length.
MAX_INT_DIGITS = 100_000
# The least that sys.set_int_max_str_digits() can be set to.
_ALWAYS_ALLOWED_DIGITS = 640
_DIGITS_OF_ANY_FLOAT = 15


def _integer(text: str) -> int | Decimal:
    if len(text) <= _ALWAYS_ALLOWED_DIGITS:
        return int(text)
    if len(text) > MAX_INT_DIGITS:
        return Decimal(text)
    if text[0] == "-":
        return -_integer(text[1:])
    half = len(text) // 2
    return _integer(text[:-half]) * int(10**half) + _integer(text[-half:])


def _fraction(text: str) -> float | Decimal:
    """A float, unless that would be another number than the one the gate judged."""
    near = float(text)
    if (len(text) <= _DIGITS_OF_ANY_FLOAT and "e" not in text.lower()) or repr(near) == text:
        return near
    try:
        exact = Decimal(text)
    except InvalidOperation:  # an exponent of 19 digits or more
        return near
    return near if Decimal(repr(near)) == exact else exact


_decoder = json.JSONDecoder(parse_int=_integer, parse_float=_fraction)


def decode(text: bytes) -> Any:
    return _decoder.raw_decode(text.decode())[0]


def _simplify(value: Any) -> object:
    """One step towards plain JSON."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, uuid.UUID):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (set, frozenset)):
        try:
            return sorted(value)
        except TypeError:
            return list(value)
    if isinstance(value, (deque, range, MappingView)):
        return list(value)  # type: ignore[arg-type]
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(type(value), "model_dump"):  # pydantic
        return value.model_dump(mode="json", by_alias=True)
    if hasattr(type(value), "tolist"):  # NumPy
        return value.tolist()
    raise TypeError(f"a value of type {type(value).__name__} has no JSON form")


_encoder = json.JSONEncoder(
    default=_simplify, allow_nan=False, ensure_ascii=False, separators=(",", ":")
)


def _spell(value: object) -> str:
    """The slow way, for what the json module cannot write: decimals, long integers, other keys."""
    if value is None or isinstance(value, (str, bool, float)):
        return _encoder.encode(value)
    if isinstance(value, (int, Decimal)):
        if not Decimal(value).is_finite():
            raise ValueError(f"{value} has no JSON form")
        return str(Decimal(value))
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(map(_spell, value)) + "]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_key(k)}:{_spell(v)}" for k, v in value.items()) + "}"
    return _spell(_simplify(value))


def _key(key: object) -> str:
    text = _spell(key)
    return text if text[0] == '"' else _encoder.encode(text)


def encode(value: object, what: str) -> bytes:
    try:
        try:
            return _encoder.encode(value).encode()
        except (TypeError, ValueError):
            return _spell(value).encode()
    except RecursionError:
        raise UsageError(f"{what}: a value contains itself, or is nested too deep") from None
    except (TypeError, ValueError) as cause:
        raise UsageError(f"{what}: {cause}") from None
