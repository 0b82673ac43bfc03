"""Historical Subset Selection: the rows that a pilot run found hard (Gathercole and Ross)."""

import numpy as np

from flashd.evolution.population import Population
from flashd.evolution.sampling.base import Sampling
from flashd.evolution.sampling.residuals import absolute_errors
from flashd.evolution.scoring import Sample
from flashd.evolution.shape import pick

_PILOT_SHARE = 0.2  # of the generations


class Hss(Sampling):
    """The first generations are the pilot, on all rows. The run then starts over on the subset."""

    @property
    def _pilot(self) -> int:
        return max(1, round(_PILOT_SHARE * self.settings.generations))

    def restarts(self, generation: int) -> bool:
        return generation == self._pilot

    def choose(self, generation: int, population: Population | None) -> Sample:
        if population is None:
            self.hardness = np.zeros(self.rows)
        elif generation <= self._pilot:
            best = pick(population.best(), np.zeros(1, np.int64))
            (errors,) = absolute_errors(best, self.whole, self.settings.rescaled)
            # As a share of the program's whole error, so that poor early programs do not dominate.
            if 0 < errors.sum() < np.inf:
                self.hardness += errors / errors.sum()
        if generation == self._pilot:
            hardest = np.argsort(-self.hardness, kind="stable")[: self.subset_size(self.rows)]
            self.select(np.sort(hardest))
        return self.current
