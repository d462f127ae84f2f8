"""A column, whatever its library: JSON `cells`, and a `spec` that names one of a few dtypes."""

from __future__ import annotations

import datetime
import math
from typing import TYPE_CHECKING, Any

from . import scalars
from .libraries import load
from .notes import Note

if TYPE_CHECKING:
    from .pack import Packer
    from .unpack import Unpacker

Cells = list[Any]

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "float32", "float64"]
NUMBERS = ["bool", *INTEGERS, *FLOATS]

_NONE = type(None)
_NOT_A_TIME = -(2**63)


def expect(cells: Cells, *kinds: type) -> Cells:
    """The libraries would convert anything else, and a list might be of any size."""
    if not all(issubclass(kind, (*kinds, _NONE)) for kind in set(map(type, cells))):
        raise TypeError(f"expected only {kinds[0].__name__} in this column")
    return cells


def write_floats(packer: Packer, cells: Cells) -> Cells:
    if all(map(math.isfinite, filter(None, cells))):
        return cells
    return [
        None if x is None or x != x else x if math.isfinite(x) else packer.infinity(x)
        for x in cells
    ]


def read_numbers(cells: Cells, dtype: str) -> Cells:
    if dtype not in FLOATS:
        return expect(cells, int)
    if set(map(type, cells)) <= {float, _NONE}:
        return cells
    return [None if cell is None else float(cell) for cell in cells]  # such as "inf"


def write_seconds(counts: Cells, unit: str) -> Cells:
    return [
        None if count is None or count == _NOT_A_TIME else scalars.to_seconds(count, unit)
        for count in counts
    ]


def read_seconds(cells: Cells, unit: str, missing: int | None = _NOT_A_TIME) -> Cells:
    scale = 10 ** scalars.UNITS[unit]
    small = 10**15 / scale  # below this, the product is off by far less than a half

    def count(cell: Any) -> int:
        is_small = type(cell) is float and abs(cell) < small
        return round(cell * scale) if is_small else scalars.from_seconds(cell, unit)

    return [missing if cell is None else count(cell) for cell in cells]


def write_times(times: Any) -> Cells:
    """NumPy's datetime64, each as isoformat() would write it."""
    numpy = load("numpy")
    missing = numpy.isnat(times)
    cells = numpy.datetime_as_string(times, "s").astype(object)
    for coarse, fine in ("s", "us"), ("us", "ns"):
        if scalars.UNITS[numpy.datetime_data(times.dtype)[0]] > scalars.UNITS[coarse]:
            finer = (times != times.astype(f"M8[{coarse}]")) & ~missing
            cells[finer] = numpy.datetime_as_string(times[finer], fine)
    cells[missing] = None
    written: Cells = cells.tolist()
    return written


def write_offset(seconds: int) -> str:
    return datetime.time(tzinfo=scalars.zone_of(seconds)).isoformat()[len("00:00:00") :]


def read_times(cells: Cells, unit: str, *, is_zoned: bool = False) -> Any:
    """As datetime64, in UTC if they have offsets."""
    numpy = load("numpy")
    expect(cells, str)
    if not is_zoned:
        return numpy.array(cells, f"M8[{unit}]")
    # An offset is +01:00, or +00:53:28 before there were time zones.
    ends = [cell and cell[-6 if cell[-6] in "+-" else -9 :] for cell in cells]
    offsets = {
        end: datetime.time.fromisoformat(f"00:00:00{end}").utcoffset() for end in set(ends) - {None}
    }
    seconds = {end: int(offset.total_seconds()) for end, offset in offsets.items() if offset}
    local = [cell and cell[: -len(end)] for cell, end in zip(cells, ends)]
    shifts = numpy.array([seconds.get(end, 0) for end in ends], "m8[s]")
    return numpy.array(local, f"M8[{unit}]") - shifts


def unit_of(spec: Note) -> str:
    return next(unit for unit in scalars.UNITS if unit == spec["unit"])


def codes_of(cells: Cells, categories: Cells) -> list[int]:
    codes = {repr(cell): code for code, cell in enumerate(categories)} | {"None": -1}
    return list(map(codes.__getitem__, map(repr, cells)))


def objects(unpacker: Unpacker, cells: Cells, spec: Note) -> list[Any]:
    """The cells as Python's own types."""
    dtype = spec["dtype"]
    if dtype in FLOATS:
        return read_numbers(cells, dtype)
    if dtype == "category" and "categories" in spec:
        known = spec["categories"]
        values = [*objects(unpacker, known["cells"], known), None]
        return [values[code] for code in codes_of(cells, known["cells"])]
    if dtype in ("datetime", "timedelta"):
        note = {"is": dtype, **({"zone": spec["zone"]} if "zone" in spec else {})}
        return unpacker.cells(cells, {"types": [{"at": [[0, len(cells)]], **note}]})
    return unpacker.cells(cells, spec)


def infer(values: list[Any]) -> Note:
    """A dtype that changes none of the values."""
    kinds = set(map(type, values)) - {_NONE}
    if kinds in ({str}, {bool}):
        return {"dtype": kinds.pop().__name__}
    if not kinds or not kinds <= {int, float}:
        return {"dtype": "object"}
    integers = [0, *(value for value in values if type(value) is int)]
    low, high = min(integers), max(integers)
    if float in kinds:
        return {"dtype": "float64" if max(-low, high) <= 2**53 else "object"}
    if low >= -(2**63) and high < 2**63:
        return {"dtype": "int64"}
    return {"dtype": "uint64" if low >= 0 and high < 2**64 else "object"}


class Parts:
    """A table or series, taken apart. The columns are those of one library."""

    def __init__(self, rows: int, columns: list[Any], *, is_series: bool) -> None:
        self.rows = rows
        self.columns = columns
        self.is_series = is_series
        #: The levels of the row labels; none if these are 0, 1, 2 and so on.
        self.index: list[Any] = []
        self.index_names: list[Any] = []
        self.frequency: str | None = None
        #: The columns' names, if they are just text. Else `labels` has their levels.
        self.keys: list[str] = []
        self.labels: list[Any] = []
        #: The series' name, or one for each level of the columns' labels.
        self.names: list[Any] = [None]
