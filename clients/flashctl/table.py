"""A raw table: what files, data frames, the wire and the store all turn into."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np


class Kind(StrEnum):
    NUMBER = "number"  # float32 or float64, NaN where missing; booleans are 0 and 1
    TIME = "time"  # float64 seconds since 1970 (UTC), NaN where missing
    TEXT = "text"  # int32 positions in `categories`, -1 where missing


@dataclass(frozen=True)
class Column:
    """`values` may be strided, read-only or memory-mapped: index it, never copy it whole."""

    name: str
    kind: Kind
    values: np.ndarray
    categories: Sequence[str] = ()


@dataclass(frozen=True)
class Table:
    """Columns of equal length with distinct names."""

    columns: tuple[Column, ...]

    @property
    def rows(self) -> int:
        return len(self.columns[0].values) if self.columns else 0

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def take(self, rows: slice | np.ndarray) -> "Table":
        return Table(tuple(replace(column, values=column.values[rows]) for column in self.columns))
