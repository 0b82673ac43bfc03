"""scikit-learn's arguments as tables."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, column_or_1d

from flashctl.errors import InvalidInput
from flashctl.frames import as_table
from flashctl.table import Column, Kind, Table


def own_names(data: Any) -> list[str] | None:
    """A frame's column names, if they are all strings. None for an array."""
    if isinstance(data, Table):
        return data.names
    if isinstance(data, np.ndarray):
        return list(data.dtype.names) if data.dtype.names else None
    names = data if isinstance(data, Mapping) else getattr(data, "column_names", None)
    names = list(getattr(data, "columns", ()) if names is None else names)
    return names if names and all(isinstance(name, str) for name in names) else None


def numbered(columns: int) -> list[str]:
    return [f"x{position}" for position in range(columns)]


def unnamed(data: Any, least_rows: int) -> Any:
    """Rows and columns without names, after scikit-learn's checks. Text is let through."""
    if hasattr(data, "iloc") and data.ndim == 2:
        return data
    checks = {"ensure_all_finite": False, "ensure_min_samples": least_rows}
    data = (
        data
        if hasattr(data, "dtype")
        else check_array(np.array(data, object), dtype=None, **checks)
    )
    if getattr(data.dtype, "kind", "") == "O":
        with suppress(ValueError):
            return check_array(data, dtype=np.float64, **checks)
    return check_array(data, dtype=None, **checks)


def with_column(table: Table, name: str, values: Any, argument: str) -> tuple[Table, str]:
    """The table with one more column, and that column's name, which no other has."""
    taken = set(table.names)
    while name in taken:
        name += "_"
    if argument == "groups":
        (column,) = as_table(
            {name: values if hasattr(values, "iloc") else np.asarray(values)}
        ).columns
    else:
        numbers = check_array(values, ensure_2d=False, dtype=np.float64, ensure_all_finite=False)
        column = Column(name, Kind.NUMBER, column_or_1d(numbers, warn=True, input_name=argument))
    if len(column.values) != table.rows:
        raise InvalidInput(f"X has {table.rows} rows, but {argument} has {len(column.values)}")
    return replace(table, columns=(*table.columns, column)), name


def as_names(value: str | Sequence[str] | None, separator: str | None = None) -> tuple[str, ...]:
    """A lone string is one name, or several if there is a separator."""
    if isinstance(value, str):
        return tuple(map(str.strip, value.split(separator))) if separator else (value,)
    return () if value is None else tuple(value)
