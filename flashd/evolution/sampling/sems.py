"""SEMS-GP: subpopulations evolve on disjoint subsets, and then merge (Chu and Nguyen, 2018)."""

from flashd.evolution.population import Population
from flashd.evolution.sampling.base import Sampling
from flashd.evolution.scoring import Sample


class Sems(Sampling):
    def choose(self, generation: int, population: Population | None) -> Sample:
        if generation >= round(self.settings.generations * self.settings.sems_percent / 100):
            return self.whole
        if generation == 0:
            self.current = self.view(self.whole.frame, self._subsets())
        return self.current

    def _subsets(self) -> tuple[tuple[int, int], ...]:
        """Each window cut into k. A subset keeps two rows, and a subpopulation two programs."""
        windows = self.whole.windows
        rows = min(stop - start for start, stop in windows)
        programs = self.settings.population // len(windows)
        k = max(1, min(self.settings.sems_subsets, rows // 2, programs // 2))
        return tuple(
            (start + (stop - start) * part // k, start + (stop - start) * (part + 1) // k)
            for part in range(k)
            for start, stop in windows
        )
