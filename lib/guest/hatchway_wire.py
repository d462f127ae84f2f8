"""JSON for the bridge.

Importing `json` pulls in `re` and `enum`, which costs as much as starting the interpreter, so this
goes straight to the C accelerators that `json` itself uses.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

    from hatchway_attachments import Attachments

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


def _encode_plain(value: object, *, allow_nan: bool) -> bytes | None:
    # The accelerator takes an ExactFloat for any other float.
    if "hatchway_exact" in sys.modules:
        return None
    try:
        quote = _accelerators.encode_basestring
        encoder = _accelerators.make_encoder(
            {}, _refuse, quote, None, ":", ",", False, False, allow_nan
        )
        return _bytes("".join(encoder(value, 0)))
    except (_NotPlainError, TypeError, ValueError, NameError, AttributeError):
        return None


def _bytes(text: str) -> bytes:
    """A lone surrogate goes through as it is, for the host to refuse."""
    return text.encode("utf-8", "surrogatepass")


def _has_other_keys(value: object, text: bytes) -> bool:
    """The accelerator writes them as text, and says nothing."""
    rest = text.translate(None, b"0123456789-+.e")
    is_possible = b'"":' in rest or b'"tru":' in rest or b'"fals":' in rest or b'"null":' in rest
    pending = [value] if is_possible else []
    while pending:
        part = pending.pop()
        if isinstance(part, dict):
            if not all(isinstance(key, str) for key in part):
                return True
            pending += part.values()
        elif isinstance(part, (list, tuple)):
            pending += part
    return False


def _with_notes(text: str, notes: str) -> bytes:
    return _bytes(f'{text},"types":{notes}' if notes else text)


def encode(value: object, *, for_tool: bool = False) -> bytes:
    """With no notes. The placeholder of a planned call is refused if it is `for_tool`."""
    if text := _encode_plain(value, allow_nan=True):
        return text
    from hatchway_values import ForTool, Outgoing

    packer = ForTool(None) if for_tool else Outgoing(lenient=False, allow_nan=True)
    return _bytes(packer.texts(value)[0])


def encode_answer(value: object, *, lenient: bool = False) -> bytes:
    """Its JSON, followed by the member `types` if it needs one.

    With `lenient`, whatever has no JSON form becomes its repr.
    """
    if (text := _encode_plain(value, allow_nan=False)) and not _has_other_keys(value, text):
        return text
    from hatchway_values import Outgoing

    return _with_notes(*Outgoing(lenient=lenient, allow_nan=False).texts(value))


def encode_arguments(value: object, attachments: Callable[[], Attachments] | None) -> bytes:
    """Likewise. Their images are sent as `attachments`."""
    if (text := _encode_plain(value, allow_nan=True)) and not _has_other_keys(value, text):
        return text
    from hatchway_values import ForTool

    return _with_notes(*ForTool(attachments).texts(value))


def with_types(value: Any, notes: Any, give_back: Callable[[str], None] | None = None) -> Any:
    """A value from the host as its notes describe it. `give_back` gets each file that is read."""
    if not notes:
        return value
    from hatchway_values import Incoming

    return Incoming(give_back).whole(value, notes)
