"""Hierarchical sampling: a block at random, and Dynamic Subset Selection inside it."""

from functools import cached_property

import numpy as np

from flashd.evolution.sampling.dss import Dss

_BLOCK_GENERATIONS = 10
_LEAST_BLOCKS = 4
_BLOCK_ROWS = (128, 65_536)  # at least, where there are as many, and at most
_STRATA = 8


class Hierarchical(Dss):
    @property
    def blocks(self) -> int:
        least, most = _BLOCK_ROWS
        return max(1, min(_LEAST_BLOCKS, self.rows // least), -(-self.rows // most))

    def changes_block(self, generation: int) -> bool:
        return generation % _BLOCK_GENERATIONS == 0

    def next_block(self) -> np.ndarray:
        block = self.rng.integers(self.blocks)
        return np.arange(self.rows * block // self.blocks, self.rows * (block + 1) // self.blocks)


class BalancedBlock(Hierarchical):
    """Equal parts of the target's range stand for the classes, and each gives as many rows."""

    @cached_property
    def _strata(self) -> list[np.ndarray]:
        target = self.whole.frame.read(self.whole.roles.target)
        # The outer parts are open-ended, so that a few outliers do not get parts to themselves.
        low, high = np.quantile(target, [0.01, 0.99])
        parts = np.searchsorted(np.linspace(low, high, _STRATA + 1)[1:-1], target)
        return [np.flatnonzero(parts == part) for part in np.unique(parts)]

    def next_block(self) -> np.ndarray:
        each = max(1, self.rows // self.blocks // len(self._strata))
        drawn = (self.rng.choice(rows, each, replace=len(rows) < each) for rows in self._strata)
        return np.concatenate(list(drawn))
