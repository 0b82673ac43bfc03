"""Rows in the shapes that callers have them in, and their columns by name."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any

import numpy as np


def is_sparse(data: Any) -> bool:
    return hasattr(data, "tocsr")


def by_column(data: Any) -> Any:
    """A list of dicts, or one row as a dict or a Series, as a dict of columns. Others stay."""
    if hasattr(data, "iloc") and data.ndim == 1 and data.index.inferred_type == "string":
        data = dict(data)
    if isinstance(data, Mapping) and not is_sparse(data) and all(map(_is_cell, data.values())):
        return {label: [cell] for label, cell in data.items()}
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        labels = dict.fromkeys(label for row in data for label in row)
        return {label: [row.get(label) for row in data] for label in labels}
    return data


def _is_cell(value: Any) -> bool:
    is_column = isinstance(value, Sized | Iterator) or hasattr(value, "categories")
    return isinstance(value, str | bytes) or not is_column


def labels_of(data: Any) -> list[Any] | None:
    """A table's own labels, which need not be strings. None for a matrix."""
    if isinstance(data, np.ndarray):
        return list(data.dtype.names) if data.dtype.names else None
    if isinstance(data, Mapping) and not is_sparse(data):
        return list(data)
    labels = getattr(data, "column_names", None)
    return list(getattr(data, "columns", ()) if labels is None else labels) or None


def candidates(wanted: Sequence[str], present: Sequence[str]) -> list[list[int]]:
    """Where each wanted name may be. An exact match wins; otherwise case and spaces are ignored."""
    # The label 2 stands for x2, unless the labels count from 0 and the names from 1.
    if ("x0" in wanted or "0" not in present) and set(wanted).isdisjoint(present):
        stems = {name[1:]: name for name in wanted if name[:1] == "x" and name[1:].isdecimal()}
        present = [stems.get(name, name) for name in present]
    positions: list[list[int]] = [[] for _ in wanted]
    # Spaces are forgiven before case is, so that " T" and "t " stay apart.
    for key in (str, _without_spaces, lambda name: _without_spaces(name).casefold()):
        taken = {position for found in positions for position in found}
        free = defaultdict(list)
        for position, name in enumerate(present):
            if position not in taken:
                free[key(name)].append(position)
        positions = [
            found or free[key(name)] for name, found in zip(wanted, positions, strict=True)
        ]
    return positions


def _without_spaces(name: str) -> str:
    return "".join(unicodedata.normalize("NFC", name).split())
