"""Single values that JSON lacks: how each is written, and how it is read."""

from __future__ import annotations

import base64
import datetime
import functools
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from .libraries import load
from .notes import Note

#: Digits after the point of a second.
UNITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_ANY_FLOAT_HOLDS = 10**15
_MAX_ADDED_ZEROS = 100
_NANOSECONDS = re.compile(r"(\.\d{6})(\d{3})")
_FREQUENCY = re.compile(r"-?\d{0,4}[A-Za-z]{1,4}(-[A-Z]{3})?")


def exact(number: Any) -> Decimal:
    """The number that the JSON had."""
    if isinstance(number, bool) or not isinstance(number, (int, float, Decimal)):
        raise TypeError(f"expected a number, not {type(number).__name__}")
    return Decimal(repr(number) if isinstance(number, float) else number)


def to_seconds(count: int, unit: str) -> float | Decimal:
    if abs(count) < _ANY_FLOAT_HOLDS:
        return count / int(10 ** UNITS[unit])
    number = Decimal(f"{count}E-{UNITS[unit]}")
    return float(number) if exact(float(number)) == number else number


def from_seconds(seconds: Any, unit: str) -> int:
    sign, digits, exponent = exact(seconds).as_tuple()
    count = Decimal((sign, digits, int(exponent) + UNITS[unit]))
    if count.adjusted() > 30 or count != int(count):
        raise ValueError(f"{seconds} seconds is no whole number of {unit}")
    return int(count)


def zone_name(zone: Any) -> str | None:
    """Of zoneinfo's, pytz's or dateutil's."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return name or str(getattr(zone, "_filename", "")).partition("zoneinfo/")[2] or None


@functools.cache
def _zone_names() -> set[str]:
    return set(load("zoneinfo").available_timezones())


def zone_of(name: Any) -> datetime.tzinfo:
    """From a name, or seconds east of UTC. Where the name is unknown, the times are in UTC."""
    if isinstance(name, int):
        return datetime.timezone(datetime.timedelta(seconds=name))
    zone: datetime.tzinfo = datetime.timezone.utc
    if name in _zone_names():
        zone = load("zoneinfo").ZoneInfo(name)
    return zone


def frequency(name: str) -> str:
    if not _FREQUENCY.fullmatch(name):
        raise ValueError("an unknown frequency")
    return name


def describe_datetime(value: Any) -> Note:
    note: Note = {"is": "datetime"}
    if name := zone_name(value.tzinfo):
        note["zone"] = name
    if value.fold:
        note["fold"] = 1
    if hasattr(value, "nanosecond"):
        note["unit"] = getattr(value, "unit", "ns")
    return note


def describe_decimal(value: Decimal) -> Note:
    note: Note = {"is": "decimal", "exponent": value.as_tuple().exponent}
    if abs(value.adjusted()) > 300:  # the runner would read it as 0.0 or inf
        note["text"] = str(value)
    return note


def _same(value: Any, text: str) -> Any:
    if value.isoformat() != text:
        raise ValueError(f"{text!r} is not in the usual form")
    return value


def _as_pandas(note: Note) -> Any:
    """pandas, if the value was one of its own."""
    return load("pandas") if note.get("unit") in UNITS else None


def _in_unit(value: Any, unit: str) -> Any:
    return value.as_unit(unit, round_ok=False) if hasattr(value, "as_unit") else value


def read_datetime(text: str, note: Note) -> Any:
    finer = _NANOSECONDS.search(text)
    value = datetime.datetime.fromisoformat(_NANOSECONDS.sub(r"\1", text))
    if value.tzinfo is None:
        value = value.replace(fold=note.get("fold") == 1)
    elif "zone" in note:
        zoned = value.astimezone(zone_of(note["zone"]))
        value = zoned if zoned.utcoffset() == value.utcoffset() else value
    if pandas := _as_pandas(note):
        value = pandas.Timestamp(value)
        if finer:
            value += pandas.Timedelta(int(finer[2]), "ns")
        value = _in_unit(value, note["unit"])
    return _same(value, text)


def read_timedelta(seconds: Any, note: Note) -> Any:
    if pandas := _as_pandas(note):
        count = from_seconds(seconds, note["unit"])
        return pandas.Timedelta(load("numpy").timedelta64(count, note["unit"]))
    return datetime.timedelta(microseconds=from_seconds(seconds, "us"))


def read_decimal(number: Any, note: Note) -> Decimal:
    """With the zeros at its end that the JSON had, and its reader dropped."""
    value = exact(number)
    sign, digits, exponent = value.as_tuple()
    wanted = note.get("exponent")
    if type(wanted) is not int or abs(added := int(exponent) - wanted) > _MAX_ADDED_ZEROS:
        return value
    padded = Decimal((sign, digits + (0,) * added if added >= 0 else digits[:added], wanted))
    return padded if padded == value else value


def read_base64(text: str) -> bytes:
    try:
        data = base64.b64decode(text, validate=True)
        if base64.b64encode(data).decode() == text:
            return data
    except ValueError:
        pass
    raise ValueError("expected bytes, or their base64; for text, pass text.encode()")


def _read_missing(null: None, note: Note) -> object:
    if null is not None:
        raise ValueError("it is not missing")
    if note["as"] in ("NaT", "NA"):
        pandas = load("pandas")
        return pandas and (pandas.NaT if note["as"] == "NaT" else pandas.NA)
    return Decimal("NaN") if note["as"] == "Decimal" else float("nan")


def _read_period(text: str, note: Note) -> object:
    value = load("pandas").Period(text, frequency(note["frequency"]))
    return value if str(value) == text else text


def _read_interval(text: str, note: Note) -> object:
    pandas = load("pandas")
    ends = {"int": int, "float": float, "Timestamp": pandas.Timestamp}
    left, right = map(ends[note["of"]], text[1:-1].split(", "))
    closed = {"[]": "both", "[)": "left", "(]": "right", "()": "neither"}[text[0] + text[-1]]
    value = pandas.Interval(left, right, closed)
    return value if str(value) == text else text


#: Each gives a value that would be written as the same JSON, or raises.
READERS: dict[str, Callable[[Any, Note], object]] = {
    "date": lambda text, _: _same(datetime.date.fromisoformat(text), text),
    "time": lambda text, _: _same(datetime.time.fromisoformat(text), text),
    "datetime": read_datetime,
    "timedelta": read_timedelta,
    "decimal": read_decimal,
    "bytes": lambda text, _: read_base64(text),
    "missing": _read_missing,
    "period": _read_period,
    "interval": _read_interval,
}
