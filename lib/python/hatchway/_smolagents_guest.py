"""Runs in the sandbox before each step of a smolagents agent, so Python 3.9 must accept it."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable

# The local executor has these without an import.
_MATH = "ceil floor log exp sin cos tan asin acos atan atan2 degrees radians sqrt"
_MAX_VALUES = 20_000
_MAX_DEPTH = 50
_MAX_TEXT = 200_000
_MAX_SHOWN = 20_000  # smolagents cuts what it shows to this


def _is_small_json(root: object) -> bool:
    waiting, values, text = [(root, 0)], 0, 0
    while waiting:
        value, depth = waiting.pop()
        if isinstance(value, (dict, list)):
            values += len(value)
            if values > _MAX_VALUES or depth > _MAX_DEPTH:
                return False
            if isinstance(value, dict):
                if not all(isinstance(key, str) for key in value):
                    return False
                value = [*value, *value.values()]
            waiting += [(item, depth + 1) for item in value]
        elif isinstance(value, str):
            text += len(value)
            if text > _MAX_TEXT or value.encode(errors="replace").decode() != value:
                return False
        elif isinstance(value, float):
            if not math.isfinite(value):
                return False
        elif not (value is None or (isinstance(value, int) and value.bit_length() < 10_000)):
            return False
    return True


class Output:
    """Holds the last value that is not None, which is what the local executor gives."""

    _value: object = None

    def __setattr__(self, name: str, value: object) -> None:
        if value is not None:
            vars(self)["_value"] = value

    def take(self) -> object:
        """The program did not ask for this value, so nothing about it may fail the step."""
        value = vars(self).pop("_value", None)
        try:
            if _is_small_json(value):
                return value
            text = str(value).encode(errors="backslashreplace").decode()
        except Exception:
            return f"<{type(value).__name__}>"
        half = _MAX_SHOWN // 2 - 5
        return text if len(text) <= _MAX_SHOWN else f"{text[:half]}\n...\n{text[-half:]}"


def begin(names: dict[str, object], end: Callable[[object], object]) -> None:
    for name in _MATH.split():
        vars(builtins).setdefault(name, getattr(math, name))

    # In smolagents it is a tool, with keywords and perhaps code of its own, so the host needs its
    # arguments as they were given. The sandbox puts its own function back for each step.
    def final_answer(*arguments: object, **keywords: object) -> object:
        return end({"_arguments": list(arguments), "_keywords": keywords})

    names.update(final_answer=final_answer, _out=Output())
