"""The seam between the evolution loop and a sampling method."""

from flashd.evolution.population import Population
from flashd.evolution.scoring import Sample


class Sampling:
    """The method `none`: every training row in every generation."""

    def __init__(self, whole: Sample) -> None:
        self.whole = whole

    def choose(self, generation: int, population: Population | None) -> Sample:
        """The rows for a generation, given the one before it.

        A new object has the parents scored again; the same object keeps their scores. With fewer
        windows than before, the subpopulations merge.
        """
        return self.whole
