"""A table's rows as numbers on the host."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from flashctl.table import Table
from flashd.data.encoding import Encoding
from flashd.data.splits import numbers
from flashd.staging.foundation import Foundation
from flashd.staging.options import TrainingOptions

_CHUNK_CELLS = 1 << 20
_USUAL_WIDTH, _LEAST_ROWS = 64, 1024


class Rows(NamedTuple):
    """Encoded rows, in float64."""

    features: np.ndarray  # [feature, row]
    target: np.ndarray
    weights: np.ndarray  # about 1 on average
    levels: np.ndarray = np.empty((0, 0))  # [numbered column, row]
    places: np.ndarray = np.empty(0, np.intp)  # in the table
    foundation: np.ndarray = np.empty((0, 0))  # its scores, [output, row]

    def take(self, rows: slice | np.ndarray) -> Rows:
        features, target, weights = (np.ascontiguousarray(each[..., rows]) for each in self[:3])
        rest = (each[..., rows] if len(each) else each for each in self[3:])
        return Rows(features, target, weights, *rest)


class Weighing(NamedTuple):
    """Where the rows' weights come from."""

    column: str | None
    is_sigma: bool  # whether it holds error bars
    usual: float = 1.0  # the cell that gives a weight of 1

    @staticmethod
    def by(options: TrainingOptions, usual: float = 1.0) -> Weighing:
        return Weighing(options.weighing, options.sigma is not None, usual)

    @staticmethod
    def learn(table: Table, options: TrainingOptions, rows: np.ndarray) -> Weighing:
        """Such that those rows' weights are 1 on average."""
        if options.weighing is None:
            return Weighing.by(options)
        cells = numbers(table, options.weighing, rows)
        first = Weighing.by(options, float(cells.min() if options.sigma else cells.max()))
        mean = float(first.of(table, rows).mean())
        return Weighing.by(options, first.usual * (mean**-0.5 if options.sigma else mean))

    def of(self, table: Table, rows: np.ndarray) -> np.ndarray:
        if self.column is None:
            return np.ones(len(rows))
        ratios = numbers(table, self.column, rows) / self.usual
        return ratios**-2 if self.is_sigma else ratios


@dataclass(frozen=True)
class RowSource:
    table: Table
    encoding: Encoding
    target: str
    weighing: Weighing
    numbering: Encoding | None = None  # of levels
    foundation: Foundation | None = None

    def encoded_by(self, encoding: Encoding) -> RowSource:
        """With those features alone."""
        return replace(self, encoding=encoding, numbering=None, foundation=None)

    def rows(self, rows: np.ndarray, training: bool = False) -> Rows:
        """In `training`, no row's features know its own target."""
        encode = self.encoding.encode_training if training else self.encoding.encode
        target = numbers(self.table, self.target, rows)
        levels = self.numbering.encode(self.table, rows) if self.numbering else np.empty((0, 0))
        weights = self.weighing.of(self.table, rows)
        scores = self.foundation.scores(self.table, rows) if self.foundation else np.empty((0, 0))
        return Rows(encode(self.table, rows), target, weights, levels, rows, scores)

    def chunks(self, rows: np.ndarray, training: bool = False) -> Iterator[Rows]:
        step = max(_LEAST_ROWS, _CHUNK_CELLS // (len(self.encoding.features) + 1))
        return (self.rows(rows[at : at + step], training) for at in range(0, len(rows), step))

    def affordable(self, rows: int) -> int:
        """That many rows or, on a wide table, as many as make an array of the usual size."""
        fitting = rows * _USUAL_WIDTH // (len(self.encoding.features) + 1)
        return min(rows, max(_LEAST_ROWS, fitting))
