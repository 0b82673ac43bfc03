"""scikit-learn's arguments as tables."""

from collections.abc import Sized
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, column_or_1d

from flashctl.errors import InvalidInput
from flashctl.frames import as_table
from flashctl.literals.rows import is_sparse, labels_of
from flashctl.table import Column, Kind, Table
from flashd.model.model import Source


def own_labels(data: Any) -> list[Any] | None:
    return data.names if isinstance(data, Table) else labels_of(data)


def source_of(labels: list[Any] | None, width: int) -> Source:
    """The label 2 names a column x2, as in a matrix, since 2 would be a poor symbol."""
    if labels is None:
        return Source(tuple(numbered(width)), "none")
    if all(isinstance(label, str) for label in labels):
        return Source(tuple(labels), "strings")
    prefix = "x" if all(str(label).isdecimal() for label in labels) else ""
    return Source(tuple(f"{prefix}{label}" for label in labels), "others")


def names_for(source: Source, labels: list[Any] | None) -> list[str] | None:
    """What the fitted columns would call those labels. None if position is all there is."""
    if labels is None:
        return None
    names = [name_of(label, source) for label in labels]
    if source.labels == "none":
        by_label = set(names) == set(source.columns) or source.columns[0] in labels
    else:  # a frame made of a matrix has no labels of its own
        is_bare = labels == list(range(len(labels))) and source.columns[0] not in names
        by_label = source.labels == "others" or not is_bare
    return names if by_label else None


def name_of(label: Any, source: Source) -> str:
    name = str(label)
    is_prefixed = source.labels != "strings" and name.isdecimal() and f"x{name}" in source.columns
    return f"x{name}" if is_prefixed else name


def numbered(columns: int) -> list[str]:
    return [f"x{position}" for position in range(columns)]


def unnamed(data: Any, least_rows: int) -> Any:
    """Rows and columns without names, after scikit-learn's checks. Text is let through."""
    checks = {"ensure_all_finite": False, "ensure_min_samples": least_rows}
    if is_sparse(data):
        return check_array(data.tocsr(), accept_sparse=True, **checks)
    data = (
        data
        if hasattr(data, "dtype")
        else check_array(np.array(data, object), dtype=None, **checks)
    )
    if getattr(data.dtype, "kind", "") == "O" and not any(map(_has_own_rules, np.ravel(data))):
        with suppress(ValueError):
            return check_array(data, dtype=np.float64, **checks)
    return check_array(data, dtype=None, **checks)


def _has_own_rules(cell: Any) -> bool:
    """Text, times and the like. scikit-learn converts numbers, and refuses collections."""
    return isinstance(cell, str) or not isinstance(cell, Real | Sized | None)


def target_columns(y: Any) -> list[tuple[str, Any]]:
    """Each with its name."""
    if len(y.shape if hasattr(y, "shape") else np.asarray(y).shape) != 2:
        return [(str(getattr(y, "name", None) or "y"), y)]
    labels, matrix = labels_of(y), check_array(y, dtype=np.float64, ensure_all_finite=False)
    numbered = [f"y{at}" for at in range(matrix.shape[1])] if matrix.shape[1] > 1 else ["y"]
    names = labels if labels and all(isinstance(each, str) for each in labels) else numbered
    return list(zip(names, matrix.T, strict=True))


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
        if numbers.shape[1:] not in ((), (1,)):
            raise InvalidInput(f"{argument} should be a 1d array, not of shape {numbers.shape}")
        column = Column(name, Kind.NUMBER, column_or_1d(numbers, warn=True))
    if len(column.values) != table.rows:
        raise InvalidInput(f"X has {table.rows} rows, but {argument} has {len(column.values)}")
    return replace(table, columns=(*table.columns, column)), name
