"""A raw table: what files, data frames, the wire and the store all turn into."""

from __future__ import annotations  # so that signatures can be read without NumPy

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING

from flashctl.errors import InvalidInput

if TYPE_CHECKING:
    import numpy as np

NO_ZONE = "none"  # of times that say only what a clock showed, which are held as if in UTC


class Kind(StrEnum):
    NUMBER = "number"  # float32 or float64, NaN where missing; booleans are 0 and 1
    TIME = "time"  # float64 seconds since 1970 (UTC), NaN where missing
    TEXT = "text"  # int32 positions in `categories`, -1 where missing


@dataclass(frozen=True)
class Reading:
    """How a column's cells were written, so that later ones are read alike. Empty is unknown."""

    decimal: str = ""  # "." or ","
    grouped: bool = False  # whether the other mark separates thousands
    date_order: str = ""  # dmy, mdy or ymd
    zone: str = ""  # such as Asia/Tokyo, +09:00 or NO_ZONE; UTC if empty
    unit: str = ""  # from a row of them under the header

    def __post_init__(self) -> None:
        if self.decimal not in ("", ".", ","):
            raise InvalidInput(f"the decimal mark must be '.' or ',', not {self.decimal!r:.40}")
        if self.date_order not in ("", "dmy", "mdy", "ymd"):
            raise InvalidInput(
                f"the date order must be dmy, mdy or ymd, not {self.date_order!r:.40}"
            )


UNKNOWN = Reading()


@dataclass(frozen=True)
class Column:
    """`values` may be strided, read-only or memory-mapped: index it, never copy it whole."""

    name: str
    kind: Kind
    values: np.ndarray
    categories: Sequence[str] = ()
    reading: Reading = UNKNOWN


@dataclass(frozen=True)
class Table:
    """Columns of equal length with distinct names."""

    columns: tuple[Column, ...]
    missing: tuple[str, ...] = ()  # cells that meant missing in its source, such as "-200"

    @property
    def rows(self) -> int:
        return len(self.columns[0].values) if self.columns else 0

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def take(self, rows: slice | np.ndarray) -> Table:
        taken = tuple(replace(column, values=column.values[rows]) for column in self.columns)
        return Table(taken, self.missing)
