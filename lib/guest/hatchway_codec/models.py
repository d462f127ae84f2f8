"""pydantic's models as dicts."""

from __future__ import annotations

import contextlib
import datetime
from decimal import Decimal
from typing import Any

from .libraries import load

_TYPED = (datetime.date, datetime.time, datetime.timedelta, Decimal, bytes)


def _merge(typed: Any, plain: Any) -> Any:
    """`plain`, with the typed value wherever the model has no way of its own to write it."""
    if isinstance(typed, dict) and isinstance(plain, dict):
        if typed.keys() == plain.keys():
            return {key: _merge(typed[key], item) for key, item in plain.items()}
        with contextlib.suppress(ValueError, TypeError):
            keys = load("pydantic_core").to_jsonable_python(dict.fromkeys(typed))
            if list(keys) == list(plain):
                return dict(zip(typed, map(_merge, typed.values(), plain.values())))
    elif isinstance(typed, (list, tuple)) and isinstance(plain, list):
        if len(typed) == len(plain):
            return list(map(_merge, typed, plain))
    elif isinstance(typed, _TYPED):
        with contextlib.suppress(ValueError):
            if load("pydantic_core").to_jsonable_python(typed) == plain:
                return typed
    return plain


def as_json(model: Any, **options: object) -> Any:
    return model.model_dump(mode="json", by_alias=True, **options)


def _has_json(model: Any, field: str) -> bool:
    try:
        as_json(model, include={field})
    except ValueError:
        return False
    return True


def with_types(model: Any) -> Any:
    """Its JSON comes first, since a serializer for JSON alone may hide something."""
    try:
        plain = as_json(model)
    except ValueError:  # a member such as a table, or bytes that are no text
        if getattr(model, "__pydantic_root_model__", False):
            return model.model_dump(by_alias=True)
        others = {field for field, _ in model if not _has_json(model, field)}
        whole = model.model_dump(by_alias=True)
        plain = as_json(model, exclude=others)
        return whole | {key: _merge(whole.get(key), item) for key, item in plain.items()}
    return _merge(model.model_dump(by_alias=True), plain)
