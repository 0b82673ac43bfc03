"""Links from a chain's sum to the standardised target, as in generalised linear models."""

from dataclasses import dataclass

import numpy as np

from flashd.losses.loss import Loss
from flashd.programs.primitives import EXP, MAX, MIN, SQUARE, TANH
from flashd.programs.program import Program, call, constant

_LEAST_SLOPE = 0.02  # keeps Newton's steps short where a link is flat


@dataclass(frozen=True)
class Link:
    name: str  # "identity", "exp" for effects that multiply, "tanh" for a target that saturates
    low: float  # the standardised target's range
    high: float

    @property
    def _floor(self) -> float:
        return self.low * 1.02

    @property
    def start(self) -> float:
        """The sum that predicts the mean, which is 0."""
        if self.name == "tanh":
            return float(np.arctanh(-(self.high + self.low) / (self.high - self.low) / 1.001))
        return 0.0

    def mean(self, total: Program) -> Program:
        if self.name == "exp":
            ceiling = np.log1p(1.2 * self.high / -self._floor)
            return (call(EXP, call(MIN, total, ceiling)) - 1) * -self._floor
        if self.name == "tanh":
            return call(TANH, total) * ((self.high - self.low) / 2) + (self.high + self.low) / 2
        return total

    def newton(self, loss: Loss, mean: Program) -> tuple[Program, Program | None]:
        """The pull and the curvature against the sum, from those of a loss that reads the mean.

        Squared error is weighed by one over the slope, as noise usually grows with that.
        """
        slope = self._slope(mean)
        if slope is None or loss.curvature is None:
            return loss.pull, loss.curvature or slope
        return loss.pull * slope, loss.curvature * call(SQUARE, slope)

    def _slope(self, mean: Program) -> Program | None:
        """Of the mean against the sum; None where it is 1 throughout."""
        if self.name == "exp":
            return call(MAX, mean - self._floor, _LEAST_SLOPE * -self._floor)
        if self.name == "tanh":
            half = (self.high - self.low) / 2
            squared = call(SQUARE, (mean - (self.high + self.low) / 2) * (1 / half))
            return call(MAX, constant(1) - squared, _LEAST_SLOPE) * half
        return None


def plausible_link(target: np.ndarray, functions: tuple[str, ...] | None) -> str:
    """The curved link worth trying beside the identity, for a standardised target."""
    if not target.min() < 0 < target.max():
        return "identity"
    if np.mean(target == target.max()) > 0.03:
        name = "tanh"
    else:
        name = "exp" if np.mean(target**3) > 0.7 else "identity"
    return name if functions is None or name in functions else "identity"
