"""The seam between the evolution loop and a sampling method."""

from dataclasses import dataclass, replace

import numpy as np

from flashd.backends.frame import Frame
from flashd.evolution.population import Population
from flashd.evolution.scoring import Sample

_LEAST_SUBSET = 32  # rows


@dataclass(frozen=True)
class Settings:
    """What the methods need to know of a run, and their own options."""

    population: int
    generations: int
    rescaled: bool  # whether fitness ignores a program's scale and offset
    sems_subsets: int = 5
    sems_percent: float = 20.0
    interleave_probability: float = 0.5
    subset_fraction: float = 0.1
    subset_renewal: int = 1
    odds: np.ndarray | None = None  # for boosting: each row's chance, after earlier instances


class Sampling:
    """The method `none`: every training row in every generation.

    A frame's rows lie in random order, so any window of it is a random sample. Other subsets are
    gathered on the device that holds the frame.
    """

    def __init__(self, whole: Sample, settings: Settings, rng: np.random.Generator) -> None:
        self.whole, self.settings, self.rng = whole, settings, rng
        self.rows = whole.frame.rows
        self.current = whole
        self._taken: Frame | None = None

    def choose(self, generation: int, population: Population | None) -> Sample:
        """The rows for a generation, given the one before it.

        Scores are kept for as long as the same object is returned. With fewer
        windows than before, the subpopulations merge.
        """
        return self.current

    def restarts(self, generation: int) -> bool:
        """Whether a new random population takes the last one's place."""
        return False

    def close(self) -> None:
        if self._taken is not None:
            self._taken.close()

    def subset_size(self, most: int) -> int:
        """The chosen share of what a program would see otherwise, or of `most` rows."""
        share = round(self.settings.subset_fraction * min(_length(self.whole.windows), most))
        return min(most, max(_LEAST_SUBSET, share))

    def select(self, rows: np.ndarray) -> None:
        """Have every subpopulation see just those rows."""
        self.close()
        self._taken = self.whole.frame.take(rows)
        windows = ((0, len(rows)),) * len(self.whole.windows)
        self.current = self.view(self._taken, windows)

    def view(self, frame: Frame, windows: tuple[tuple[int, int], ...]) -> Sample:
        """The whole sample's task on other rows. Shrinkage counts in rows, so it follows them."""
        shrinkage = self.whole.shrinkage * _length(windows) / _length(self.whole.windows)
        return replace(self.whole, frame=frame, windows=windows, shrinkage=shrinkage)


def _length(windows: tuple[tuple[int, int], ...]) -> int:
    return windows[0][1] - windows[0][0]
