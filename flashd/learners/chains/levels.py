"""A chain's level effects: for each level of a column, an offset or a slope on one input.

Each is a ridge coefficient on the level's indicator, with the ridge that empirical Bayes gives.
All of a column's levels are solved at once from sums by level, one effect after another.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flashd.backends.frame import Frame
from flashd.jit import jit

OFFSET = -1  # in place of an input
# Standard errors by which the levels must differ, for an effect to join a chain and to stay in it.
_TO_JOIN, _TO_STAY = 4.0, 1.0
_MOST_EFFECTS = 16  # each is a feature to look up in every prediction


class LevelEffect(NamedTuple):
    column: int  # among the numbered ones
    input: int
    values: np.ndarray  # by level


class Levels:
    """A chain's effects on the rows of a frame, whose numbered columns start at `first`."""

    def __init__(
        self, effects: Sequence[LevelEffect], frame: Frame, first: int, counts: Sequence[int]
    ) -> None:
        self._frame, self._first, self._counts = frame, first, counts
        self._read: dict[int, np.ndarray] = {OFFSET: np.ones(frame.rows, np.float32)}
        self._values = {(each.column, each.input): each.values for each in effects}
        self.total = np.zeros(frame.rows, np.float32)
        for (column, input), values in self._values.items():
            _add(values, *self._cells(column, input), self.total)

    @property
    def effects(self) -> tuple[LevelEffect, ...]:
        return tuple(LevelEffect(*key, values) for key, values in self._values.items())

    def refit(
        self,
        residual: np.ndarray,
        weights: np.ndarray | None,
        offers: Sequence[tuple[int, int]],
        longest_step: float,
    ) -> None:
        """Fit each effect, and each offer that is worth it, to the residual, which is used up."""
        weights = self._read[OFFSET] if weights is None else weights
        for key in dict.fromkeys([*self._values, *offers]):
            is_new = key not in self._values
            if is_new and len(self._values) >= _MOST_EFFECTS:
                break
            old = self._values.get(key, np.zeros(self._counts[key[0]]))
            cells = self._cells(*key)
            values = _shrunk(
                _sums(old, *cells, residual, weights), _TO_JOIN if is_new else _TO_STAY
            )
            if values is None and is_new:
                continue
            if values is None:
                step = -self._values.pop(key)
            else:
                step = np.clip(values - old, -longest_step, longest_step)
                self._values[key] = old + step
            _add(step, *cells, self.total)
            _add(-step, *cells, residual)

    def _cells(self, column: int, input: int) -> tuple[np.ndarray, np.ndarray]:
        for wanted in {self._first + column, input} - self._read.keys():
            self._read[wanted] = self._frame.read(wanted)
        return self._read[self._first + column], self._read[input]


def _shrunk(sums: np.ndarray, least_evidence: float) -> np.ndarray | None:
    """The posterior means of the levels' effects; None unless the levels clearly differ.

    Only products of two different rows count as evidence, so a lone wild row is none.
    """
    pull, mass, own_pull, own_mass, scatter = sums
    mass = mass + 1e-30
    evidence = ((pull**2 - own_pull) / mass).sum()
    pairs = np.maximum(1 - own_mass / mass**2, 0)  # the share of each level's products that count
    by_chance = np.sqrt(2 * (pairs * (own_pull / mass) ** 2).sum())
    if not evidence > least_evidence * by_chance:
        return None
    between = evidence / (pairs @ mass + 1e-30)
    within = np.maximum(scatter / mass, scatter.sum() / mass.sum())  # a noisy level shrinks more
    return pull / (mass + within / between)


@jit
def _sums(
    old: np.ndarray,
    levels: np.ndarray,
    inputs: np.ndarray,
    residual: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """[sum, level] for `_shrunk`, with the effect's old values put back into the residual."""
    sums = np.zeros((len(old), 5))
    for row in range(len(levels)):
        level, weighted = int(levels[row] + 0.5), np.float64(weights[row]) * inputs[row]
        pull, mass = weighted * (residual[row] + old[level] * inputs[row]), weighted * inputs[row]
        sums[level, 0] += pull
        sums[level, 1] += mass
        sums[level, 2] += pull * pull
        sums[level, 3] += mass * mass
        sums[level, 4] += (weighted * residual[row]) ** 2
    return sums.T


@jit
def _add(values: np.ndarray, levels: np.ndarray, inputs: np.ndarray, into: np.ndarray) -> None:
    for row in range(len(levels)):
        into[row] += values[int(levels[row] + 0.5)] * inputs[row]
