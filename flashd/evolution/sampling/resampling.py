"""Iba's bagging and boosting: each instance learns from its own draw, with replacement."""

from collections.abc import Iterable

import numpy as np

from flashd.evolution.population import Population
from flashd.evolution.sampling.base import Sampling
from flashd.evolution.scoring import Sample


class Bagging(Sampling):
    def choose(self, generation: int, population: Population | None) -> Sample:
        if generation == 0:
            self.select(self.rng.choice(self.rows, self.rows, p=self.chances()))
            self.current = self.view(self.current.frame, self.whole.windows)
        return self.current

    def chances(self) -> np.ndarray | None:
        return None


class Boosting(Bagging):
    def chances(self) -> np.ndarray:
        odds = self.settings.odds
        if odds is None:  # in a chain, the target is what the earlier instances left over
            odds = boosting_odds([self.whole.frame.read(self.whole.roles.target)], self.rows)
        return odds / odds.sum()


def boosting_odds(residuals: Iterable[np.ndarray], rows: int) -> np.ndarray:
    """Each row's weight after AdaBoost.R2, with linear loss, has seen each model in turn."""
    odds = np.full(rows, 1 / rows)
    for residual in residuals:
        if not 0 < (worst := np.abs(residual).max()) < np.inf:
            continue
        loss = np.abs(residual) / worst
        if (mean := odds @ loss) < 0.5:  # a worse model says nothing of which rows are hard
            odds *= (mean / (1 - mean)) ** (1 - loss)
            odds = np.maximum(odds / odds.sum(), 1e-300)
    return odds
