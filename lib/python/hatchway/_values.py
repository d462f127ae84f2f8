"""JSON to and from Python values, with no number rounded on the way."""

from __future__ import annotations

import contextlib
import json
import re
from decimal import Decimal, InvalidOperation
from typing import Any

from ._codec.images import is_image
from ._codec.models import as_json
from ._codec.notes import Note
from ._codec.pack import Packed, Packer
from ._codec.text import spell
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


_decoder = json.JSONDecoder(parse_float=_fraction)
_long_decoder = json.JSONDecoder(parse_int=_integer, parse_float=_fraction)
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


def decode(text: bytes) -> Any:
    has_long = b"0" * _ALWAYS_ALLOWED_DIGITS in text.translate(_DIGITS_AS_ZEROS)
    return (_long_decoder if has_long else _decoder).raw_decode(text.decode())[0]


class _Plain(Packer):
    """For settings and options, where a value is only its JSON."""

    def special(self, value: Any) -> Packed | None:
        if isinstance(value, (bytes, bytearray)) or is_image(value):
            raise TypeError(f"a value of type {type(value).__name__} has no JSON form")
        return self.pack(as_json(value)) if hasattr(type(value), "model_dump") else None


_encoder = json.JSONEncoder(allow_nan=False, ensure_ascii=False, separators=(",", ":"))
# The json module writes a key that is not text as one of these, and says nothing.
_OTHER_KEY = re.compile(r'"(?:-?[0-9][0-9.e+-]*|true|false|null)":')


def encode_with_notes(value: object, what: str, packer: Packer) -> tuple[bytes, list[Note]]:
    try:
        with contextlib.suppress(TypeError, ValueError):
            text = _encoder.encode(value)
            if not _OTHER_KEY.search(text):
                return text.encode(), []
        packed, notes = packer.whole(value)
        return spell(packed).encode(), notes
    except RecursionError:
        raise UsageError(f"{what}: a value contains itself, or is nested too deep") from None
    except (TypeError, ValueError) as cause:
        raise UsageError(f"{what}: {cause}") from None


def encode(value: object, what: str) -> bytes:
    return encode_with_notes(value, what, _Plain())[0]
