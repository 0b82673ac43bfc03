"""Interleaved sampling: some generations see all the rows, and the others a single row."""

from flashd.evolution.population import Population
from flashd.evolution.sampling.base import Sampling
from flashd.evolution.scoring import Sample


class Interleaved(Sampling):
    def choose(self, generation: int, population: Population | None) -> Sample:
        # The last generation's ranking is the run's result, so it is never left to one row.
        if generation == self.settings.generations - 1 or not self.on_one_row(generation):
            return self.whole
        row = int(self.rng.integers(self.rows))
        return self.view(self.whole.frame, ((row, row + 1),) * len(self.whole.windows))

    def on_one_row(self, generation: int) -> bool:
        return generation % 2 == 1


class RandomInterleaved(Interleaved):
    def on_one_row(self, generation: int) -> bool:
        return self.rng.random() < self.settings.interleave_probability
