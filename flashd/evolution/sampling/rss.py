"""Random Subset Selection: a fresh random subset every few generations."""

from flashd.evolution.population import Population
from flashd.evolution.sampling.base import Sampling
from flashd.evolution.scoring import Sample


class Rss(Sampling):
    def choose(self, generation: int, population: Population | None) -> Sample:
        if generation % self.settings.subset_renewal == 0:
            self.select(self.rng.choice(self.rows, self.subset_size(self.rows), replace=False))
        return self.current
