"""What every file format provides: named columns, cut into blocks of rows."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa


class Cells(NamedTuple):
    columns: Sequence[pa.Array]
    blank: np.ndarray | None = None  # marks the rows that hold separators and nothing else
    shown: Sequence[pa.Array] | None = None  # the cells as text, where that is not `columns`

    def text(self, position: int) -> pa.Array:
        return (self.shown or self.columns)[position]


@dataclass(frozen=True)
class Shortcut:
    """Columns that the format may parse as plain numbers itself, which is much faster."""

    positions: Collection[int] = ()
    decimal: str = "."
    missing: Sequence[str] = ()


class Block(Protocol):
    def cells(self, shortcut: Shortcut) -> Cells:
        """Safe to call on any thread."""

    def place(self, row: int) -> str:
        """Where the user finds this row of the block, such as "line 12"."""


class Grid(Protocol):
    names: list[str]  # as written: empty where there is none, and possibly repeated
    units: Sequence[str]  # from a row under the names, if there is one
    notes: list[str]  # what was made of the layout, in words
    usual_decimal: str  # the mark that files of its kind tend to have, if there is one

    @property
    def fraction_read(self) -> float: ...

    def blocks(self) -> Iterator[Block]:
        """Starts again from the first row."""


@dataclass(frozen=True)
class TypedBlock:
    content: Cells
    rows_before: int = 0

    def cells(self, shortcut: Shortcut) -> Cells:
        return self.content

    def place(self, row: int) -> str:
        return f"row {self.rows_before + row + 1:,}"
