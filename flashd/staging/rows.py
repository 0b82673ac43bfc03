"""A table's rows as numbers on the host."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flashctl.table import Table
from flashd.data.encoding import Encoding
from flashd.data.splits import numbers

_CHUNK_CELLS = 1 << 20
_USUAL_WIDTH, _LEAST_ROWS = 64, 1024


class Rows(NamedTuple):
    """Encoded rows, in float64."""

    features: np.ndarray  # [feature, row]
    target: np.ndarray
    weights: np.ndarray  # about 1 on average

    def take(self, rows: slice | np.ndarray) -> "Rows":
        return Rows(*(np.ascontiguousarray(each[..., rows]) for each in self))


@dataclass(frozen=True)
class RowSource:
    table: Table
    encoding: Encoding
    target: str
    weight: str | None
    usual_weight: float = 1.0

    def rows(self, rows: np.ndarray, training: bool = False) -> Rows:
        """In `training`, no row's features know its own target."""
        encode = self.encoding.encode_training if training else self.encoding.encode
        weights = numbers(self.table, self.weight, rows) if self.weight else np.ones(len(rows))
        target = numbers(self.table, self.target, rows)
        return Rows(encode(self.table, rows), target, weights / self.usual_weight)

    def chunks(self, rows: np.ndarray, training: bool = False) -> Iterator[Rows]:
        step = max(_LEAST_ROWS, _CHUNK_CELLS // (len(self.encoding.features) + 1))
        return (self.rows(rows[at : at + step], training) for at in range(0, len(rows), step))

    def affordable(self, rows: int) -> int:
        """That many rows or, on a wide table, as many as make an array of the usual size."""
        fitting = rows * _USUAL_WIDTH // (len(self.encoding.features) + 1)
        return min(rows, max(_LEAST_ROWS, fitting))
