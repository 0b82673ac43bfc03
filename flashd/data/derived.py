"""Columns that are worked out from others as they are read, so that none is held twice."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from flashctl.table import Column, Kind, Table
from flashd.data.columns import RowIndex


@dataclass(frozen=True)
class _Values:
    at: Callable[[RowIndex], np.ndarray]
    rows: int

    def __getitem__(self, rows: RowIndex) -> np.ndarray:
        return self.at(rows)

    def __len__(self) -> int:
        return self.rows


def with_derived(table: Table, name: str, at: Callable[[RowIndex], np.ndarray]) -> Table:
    """With those numbers as a column, in place of any of that name. It can only be indexed."""
    derived = Column(name, Kind.NUMBER, cast(np.ndarray, _Values(at, table.rows)))
    return replace(
        table, columns=tuple(({c.name: c for c in table.columns} | {name: derived}).values())
    )
