"""pandas' tables and missing values as plain data. A label is never dropped."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any


def _is_just_positions(pandas: Any, index: Any) -> bool:
    return index.name is None and index.equals(pandas.RangeIndex(len(index)))


def _values(series: Any) -> list[object]:
    pairs = zip(series.tolist(), series.isna().tolist())
    return [None if is_missing else value for value, is_missing in pairs]


def _labelled(labels: Any, values: Iterable[object]) -> dict[object, object]:
    if not labels.is_unique:
        repeated = labels[labels.duplicated()][0]
        raise ValueError(f"the label {repeated!r} occurs twice; use .tolist() or .reset_index()")
    return dict(zip(labels.tolist(), values))


def _rows(pandas: Any, frame: Any) -> list[object]:
    index = frame.index
    # What filtering or sorting leaves of the positions means nothing.
    if index.names != [None] or not pandas.api.types.is_integer_dtype(index):
        frame = frame.reset_index()
    columns = [_values(frame.iloc[:, i]) for i in range(frame.shape[1])]
    return [_labelled(frame.columns, row) for row in zip(*columns)]


def simplify(pandas: Any, value: Any) -> object:
    """The value itself, if it is none of them."""
    if value is pandas.NaT or value is pandas.NA:
        return None
    if isinstance(value, pandas.DataFrame):
        return _rows(pandas, value)
    if not isinstance(value, pandas.Series):
        return value
    if _is_just_positions(pandas, value.index):
        return _values(value)
    return _labelled(value.index, _values(value))
