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


class _Options:
    strict = True
    parse_float = parse_constant = float
    parse_int = int

    def __getattr__(self, hook: str) -> None:
        """No hook is set, whichever ones this version of Python has."""


class _NotPlainError(Exception):
    pass


def _refuse(_: object) -> NoReturn:
    raise _NotPlainError


try:
    _accelerators = __import__("_json")
    _scan = _accelerators.make_scanner(_Options())
except (ImportError, AttributeError, TypeError):  # they are private, and may change
    _scan = __import__("json").JSONDecoder().raw_decode


def decode(data: bytes) -> Any:
    return _scan(data.decode(), 0)[0]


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
    if not text:
        from hatchway_values import Converter

        text = Converter(lenient=lenient, allow_nan=allow_nan, for_tool=for_tool).text(value)
    # A lone surrogate goes through as it is, for the host to refuse.
    return text.encode("utf-8", "surrogatepass")
