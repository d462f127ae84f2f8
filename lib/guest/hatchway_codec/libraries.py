"""The optional libraries. Their names come from this source, never from a note."""

from __future__ import annotations

import importlib
import sys
from typing import Any

_absent: set[str] = set()


def load(name: str) -> Any:
    """The module, or None if it is not installed."""
    if name not in _absent:
        try:
            return importlib.import_module(name)
        except ImportError:
            _absent.add(name)
    return None


def is_a(value: object, module: str, *names: str) -> bool:
    """Imports nothing: whoever has such a value has imported its library."""
    found = sys.modules.get(module)
    return found is not None and any(isinstance(value, getattr(found, n, ())) for n in names)
