"""The rows that formulas are fitted to and judged on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

_ROUNDING = 3e-8  # of float32, as a share of a value: a closer fit says no more
_FLOAT64_ROUNDING = 1e-15


@dataclass(frozen=True)
class Observations:
    features: np.ndarray  # [feature, row]
    target: np.ndarray
    weights: np.ndarray
    box: np.ndarray  # [end, feature]: the ranges, which may be of more rows than these
    sigma: float | None = None  # the error bar of a row whose weight is 1, if rows have any
    copies: float = 1.0  # how often the table holds each observation

    def first(self, rows: int) -> Observations:
        features = np.ascontiguousarray(self.features[:, :rows])
        return replace(
            self, features=features, target=self.target[:rows], weights=self.weights[:rows]
        )

    @property
    def count(self) -> float:
        return max(len(self.target) / self.copies, 1)

    @cached_property
    def unit(self) -> float:
        """A size of the target, by which no square of it overflows."""
        return float(np.abs(self.target).max() or 1)

    @cached_property
    def spread(self) -> float:
        return self.unit * float(np.std(self.target / self.unit)) or self.unit

    @cached_property
    def rounding(self) -> np.ndarray:
        """The error in each row that counts as none."""
        sizes = np.abs(self.target)
        return _ROUNDING * np.minimum(sizes, self.spread) + _FLOAT64_ROUNDING * sizes
