"""Dynamic Subset Selection: rows are drawn by their difficulty and age (Gathercole and Ross)."""

import numpy as np

from flashd.evolution.population import Population
from flashd.evolution.sampling.base import Sampling
from flashd.evolution.sampling.residuals import absolute_errors
from flashd.evolution.scoring import Sample
from flashd.evolution.shape import pick

_AGE_EXPONENT = 3.5  # difficulty's is 1
_PANEL = 8  # programs, spread over the ranking, that stand for the population


class Dss(Sampling):
    def choose(self, generation: int, population: Population | None) -> Sample:
        if population is None or self.changes_block(generation):
            self.block = self.next_block()
            self.difficulty, self.age = np.zeros(len(self.block)), np.ones(len(self.block))
        else:
            self.age += 1
            self.age[self.chosen], self.difficulty[self.chosen] = 1, self._misses(population)
        weights = self.difficulty + self.age**_AGE_EXPONENT
        # The rows that win a race of exponential times are a weighted draw without replacement.
        times = self.rng.exponential(size=len(weights)) / weights
        size = self.subset_size(len(self.block))
        self.chosen: np.ndarray = self.rng.permutation(np.argpartition(times, size - 1)[:size])
        self.select(self.block[self.chosen])
        return self.current

    def changes_block(self, generation: int) -> bool:
        return False

    def next_block(self) -> np.ndarray:
        """The rows to draw from."""
        return np.arange(self.rows)

    def _misses(self, population: Population) -> np.ndarray:
        """About how many programs missed each row of the subset: erred by more than the median."""
        count = population.programs.number
        panel = pick(population.programs, np.unique(np.arange(_PANEL) * count // _PANEL))
        errors = absolute_errors(panel, self.current, self.settings.rescaled)
        return count * (errors > np.median(errors)).mean(axis=0)
