"""A NumPy array as nested lists."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING, Any

from . import columns, scalars
from .columns import Cells
from .libraries import load
from .notes import Note, here

if TYPE_CHECKING:
    from .pack import Packed, Packer
    from .unpack import Unpacker

_DAYS = ("Y", "M", "W", "D")
_UNITS = (*_DAYS, "h", "m", *scalars.UNITS)
_FORMATS = dict(zip(columns.NUMBERS, "?bhiqBHIQefd"))
# Each text in an array takes the room of the longest, and an empty array may have any shape.
_MAX_PADDING = 64
_ALWAYS_ALLOWED = 1_000_000


def _nest(cells: Cells, shape: list[int]) -> Cells:
    for axis in range(len(shape) - 1, 0, -1):
        size, count = shape[axis], math.prod(shape[:axis])
        cells = [cells[i * size : (i + 1) * size] for i in range(count)]
    return cells


def _flatten(nested: Any, shape: list[int]) -> Cells:
    cells = [nested]
    for size in shape:
        if not all(isinstance(part, list) and len(part) == size for part in cells):
            raise ValueError("the lists of an array must all have one length")
        cells = list(itertools.chain.from_iterable(cells))
    return cells


def _write_times(flat: Any) -> tuple[Cells, Note]:
    numpy = load("numpy")
    unit = numpy.datetime_data(flat.dtype)[0].replace("generic", "s")
    is_span = flat.dtype.kind == "m"
    if unit not in _UNITS or (is_span and unit in ("Y", "M")):
        raise ValueError(f"{flat.dtype} has no JSON form; use .astype() with the unit s or ns")
    spec = {"dtype": "timedelta" if is_span else "datetime", "unit": unit}
    if unit in _DAYS and not is_span:
        days = numpy.datetime_as_string(flat.astype("M8[D]")).tolist()
        return [None if day == "NaT" else day for day in days], spec
    unit = unit if unit in scalars.UNITS else "s"
    flat = flat.astype(f"{flat.dtype.kind}8[{unit}]")
    if is_span:
        return columns.write_seconds(flat.view("i8").tolist(), unit), spec
    return columns.write_times(flat), spec


def _write(packer: Packer, flat: Any) -> tuple[Cells, Note]:
    name, kind = flat.dtype.name, flat.dtype.kind
    if kind in "mM":
        return _write_times(flat)
    if name in columns.FLOATS:
        return columns.write_floats(packer, flat.tolist()), {"dtype": name}
    if name in columns.NUMBERS or kind == "U":
        return flat.tolist(), {"dtype": "str" if kind == "U" else name}
    cells, details = packer.cells(flat.tolist())
    return cells, {"dtype": "bytes" if kind == "S" else "object", **details}


def _pack_time(time: Any) -> Packed:
    """Its tolist() may be a bare count of nanoseconds."""
    (cell,), spec = _write_times(time.reshape(1))
    if cell is None:
        return None, here("missing", **{"as": "NaT"})
    if spec["unit"] == "ns":
        return cell, here(spec["dtype"], unit="ns")
    is_day = spec["dtype"] == "datetime" and spec["unit"] in _DAYS
    return cell, here("date" if is_day else spec["dtype"])


def pack(packer: Packer, array: Any) -> Packed:
    numpy = load("numpy")
    if not array.ndim:
        return _pack_time(array) if array.dtype.kind in "mM" else packer.pack(array[()])
    shape, name = list(array.shape), array.dtype.name
    if array.dtype.names:
        fields = [array[field] for field in array.dtype.names]
        records = [[field[at] for field in fields] for at in numpy.ndindex(*shape)]
        return packer.pack(_nest(records, shape))
    is_masked = isinstance(array, numpy.ma.MaskedArray)
    if name in columns.NUMBERS and not is_masked and array.nbytes >= packer.large_bytes:
        path = packer.store("array", numpy.ascontiguousarray(array, name).tofile)
        return path, here("array", dtype=name, shape=shape, file=True)
    flat = numpy.asarray(array).reshape(-1)
    if not is_masked:
        cells, spec = _write(packer, flat)
    else:
        mask = numpy.ma.getmaskarray(array).reshape(-1)
        cells, spec = _write(packer, flat[~mask])
        shown, spec["masked"] = iter(cells), True
        cells = [None if is_hidden else next(shown) for is_hidden in mask.tolist()]
    return _nest(cells, shape), here("array", shape=shape, **spec)


def _texts(values: list[Any], kind: type) -> Any:
    sizes = list(map(len, columns.expect(values, kind)))
    room = _ALWAYS_ALLOWED + _MAX_PADDING * (len(sizes) + sum(sizes))
    array = None if len(sizes) * max(sizes, default=0) > room else load("numpy").array(values, kind)
    # NumPy also drops a NUL at the end.
    return array if array is not None and array.tolist() == values else _objects(values)


def _objects(values: list[Any]) -> Any:
    return load("numpy").fromiter(values, object, len(values))


def _read(unpacker: Unpacker, cells: Cells, spec: Note) -> Any:
    numpy, dtype = load("numpy"), spec["dtype"]
    if dtype in ("datetime", "timedelta"):
        unit = next(unit for unit in _UNITS if unit == spec["unit"])
        if dtype == "datetime":
            return columns.read_times(cells, unit)
        fine = unit if unit in scalars.UNITS else "s"
        counts = numpy.array(columns.read_seconds(cells, fine), "i8")
        return counts.view(f"m8[{fine}]").astype(f"m8[{unit}]")
    if dtype in columns.NUMBERS:
        with numpy.errstate(over="raise"):
            return numpy.array(columns.read_numbers(cells, dtype), dtype)
    values = unpacker.cells(cells, spec)
    if dtype == "object":
        return _objects(values)
    return _texts(values, {"str": str, "bytes": bytes}[dtype])


def _read_file(unpacker: Unpacker, path: str, note: Note) -> Any:
    if numpy := load("numpy"):
        array = numpy.fromfile(unpacker.locate(path), note["dtype"]).reshape(note["shape"])
        unpacker.release(path)
        return array
    import struct

    shape = note["shape"]
    cells = struct.unpack(f"{math.prod(shape)}{_FORMATS[note['dtype']]}", unpacker.read(path))
    return _nest(list(cells), shape)


def unpack(unpacker: Unpacker, given: Any, note: Note) -> Any:
    if note.get("file"):
        return _read_file(unpacker, given, note)
    numpy, shape = load("numpy"), note["shape"]
    if not 0 < len(shape) <= 64 or not all(type(size) is int and size >= 0 for size in shape):
        raise ValueError("it is no shape")
    cells = _flatten(given, shape)
    if not unpacker.trusting and math.prod(filter(None, shape)) > len(cells) + _ALWAYS_ALLOWED:
        raise ValueError("the shape is out of proportion")
    if not numpy and unpacker.trusting and not note.get("masked"):
        return _nest(columns.objects(unpacker, cells, note), shape)
    if not note.get("masked"):
        return _read(unpacker, cells, note).reshape(shape)
    mask = numpy.array([cell is None for cell in cells], bool)
    shown = _read(unpacker, [cell for cell in cells if cell is not None], note)
    if shown.itemsize * len(cells) > _MAX_PADDING * (shown.nbytes + len(cells)) + _ALWAYS_ALLOWED:
        raise ValueError("the texts are out of proportion")
    flat = numpy.zeros(len(cells), shown.dtype)
    flat[~mask] = shown
    return numpy.ma.MaskedArray(flat, mask).reshape(shape)


def from_lists(unpacker: Unpacker, nested: list[Any]) -> Any:
    """An array for which there is no note."""
    shape = []
    first: object = nested
    while isinstance(first, list):
        shape.append(len(first))
        first = first[0] if first else None
    cells = _flatten(nested, shape)
    spec = columns.infer(cells) if cells else {"dtype": "float64"}
    if None in cells and spec["dtype"] != "float64":
        is_float = columns.infer([0.0, *cells])["dtype"] == "float64"
        spec = {"dtype": "float64" if is_float else "object"}
    return _read(unpacker, cells, spec).reshape(shape)
