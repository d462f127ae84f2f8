"""JSON text for packed values, which are plain but for numbers that a float would change."""

from __future__ import annotations

import json
from decimal import Decimal

# The json module cannot write given digits. So they go as text between two of these, which no valid
# text contains, and then lose their quotes.
_MARK = "\udfff"


class Digits:
    """A number that is written just so."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text


def spell(packed: object) -> str:
    count = 0

    def mark(number: object) -> str:
        nonlocal count
        if not isinstance(number, (Decimal, Digits)):
            raise TypeError(f"a value of type {type(number).__name__} has no JSON form")
        count += 2
        return f"{_MARK}{number}{_MARK}"

    text = json.dumps(packed, default=mark, ensure_ascii=False, separators=(",", ":"))
    if not count:
        return text
    if text.count(_MARK) != count:
        raise ValueError("a text has a lone surrogate, which is no character")
    return text.replace('"' + _MARK, "").replace(_MARK + '"', "")


def key_of(packed: object) -> str:
    return packed if isinstance(packed, str) else spell(packed)


def refuse_repeats(keys: list[str], what: str, cure: str) -> None:
    if len(set(keys)) == len(keys):
        return
    seen = set()
    for key in keys:
        if key in seen:
            raise ValueError(f"the {what} {key!r} occurs twice; {cure}")
        seen.add(key)
