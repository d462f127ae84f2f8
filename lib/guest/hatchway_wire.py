"""JSON for the bridge.

Importing `json` pulls in `re` and `enum`, which costs as much as starting the interpreter, so this
goes straight to the C accelerators that `json` itself uses.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

# Integers of any size cross unchanged.
getattr(sys, "set_int_max_str_digits", int)(0)


# A float holds any number of up to 15 digits. With its point, a longer one makes a run of 17.
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789.", b"0" * 10)
_LONG_NUMBER = b"0" * 17


def _parse_long_float(digits: str) -> float:
    near = float(digits)
    if len(digits) < len(_LONG_NUMBER) or repr(near) == digits:
        return near
    from hatchway_exact import ExactFloat

    return ExactFloat(digits)


class _Options:
    strict = True
    parse_constant = float
    parse_int = int

    def __init__(self, parse_float: object) -> None:
        self.parse_float = parse_float

    def __getattr__(self, hook: str) -> None:
        """No hook is set, whichever ones this version of Python has."""


class _NotPlainError(Exception):
    pass


def _refuse(_: object) -> NoReturn:
    raise _NotPlainError


try:
    _accelerators = __import__("_json")
    _scan = _accelerators.make_scanner(_Options(float))
    _scan_exactly = _accelerators.make_scanner(_Options(_parse_long_float))
except (ImportError, AttributeError, TypeError):  # they are private, and may change
    _scan = _scan_exactly = __import__("json").JSONDecoder(parse_float=_parse_long_float).raw_decode


def decode(data: bytes) -> Any:
    scan = _scan_exactly if _LONG_NUMBER in data.translate(_DIGITS_AS_ZEROS) else _scan
    return scan(data.decode(), 0)[0]


def encode(
    value: object, *, lenient: bool = False, allow_nan: bool = True, for_tool: bool = False
) -> bytes:
    """With `lenient`, whatever has no JSON form becomes its repr.

    So does the placeholder of a planned call, unless the text is `for_tool`.
    """
    try:
        quote = _accelerators.encode_basestring
        encoder = _accelerators.make_encoder(
            {}, _refuse, quote, None, ":", ",", False, False, allow_nan
        )
        text = "".join(encoder(value, 0))
    except (_NotPlainError, TypeError, ValueError, NameError, AttributeError):
        text = ""
    # The accelerator takes an ExactFloat for any other float.
    if not text or "hatchway_exact" in sys.modules:
        from hatchway_values import Converter

        text = Converter(lenient=lenient, allow_nan=allow_nan, for_tool=for_tool).text(value)
    # A lone surrogate goes through as it is, for the host to refuse.
    return text.encode("utf-8", "surrogatepass")
