"""A loss, as programs that any backend can run."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from flashd.backends.code import Code, assemble
from flashd.backends.cpu import predict
from flashd.losses.link import Link
from flashd.programs.program import Program, Programs, constant

_USUAL_QUANTILE, _LARGE_QUANTILE = 0.6, 0.98  # of the residuals' sizes
_LARGE_OVER_USUAL = 4  # more than normal noise has
_LEAST_WIDTH = 1e-6  # of a standardised target, below which float32 has no digits


class Scale(NamedTuple):
    """A standardised score is (score - centre) / spread."""

    centre: float = 0.0
    spread: float = 1.0

    def targets(self, link: Link, raw: np.ndarray) -> np.ndarray:
        """As a loss of this scale takes them."""
        if link is Link.IDENTITY:
            return (raw - self.centre) / self.spread
        return raw * np.exp(-self.centre) if link is Link.LOG else raw


@dataclass(frozen=True)
class Loss:
    """Its programs read the target, the standardised score, and a width.

    `value` is 0 for a perfect prediction. `pull` is minus half its slope against the score and
    `curvature` is half its second derivative, so Newton's step is their ratio. Where the value has
    a kink, those two are smoothed over the width: the size of a usual residual.
    """

    link: Link
    value: Program
    pull: Program
    curvature: Program | None  # None for squared error, where it is 1 throughout
    power: float = 2.0  # of a residual that the value grows as, which sets its likelihood
    reach: float = np.inf  # of a target, beyond which its distance is left out of `values`

    @property
    def is_squared(self) -> bool:
        return self.curvature is None

    @cached_property
    def has_width(self) -> bool:
        return self.curvature is not None and 2 in self.curvature.columns()

    def reading(self, target: Program, score: Program, width: float = 0.0) -> Loss:
        """With those in place of its variables."""
        inputs = Programs.of([target, score, constant(width)])
        value, pull = self.value.substituted(inputs), self.pull.substituted(inputs)
        curvature = self.curvature and self.curvature.substituted(inputs)
        return replace(self, value=value, pull=pull, curvature=curvature)

    def values(self, targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """By row, and always finite.

        A wild target adds the same to every model's loss, beside which their gaps would seem small.
        """
        values = _run(self._codes[0], targets, scores)
        if np.abs(targets).max(initial=0) > self.reach:
            near = targets.clip(-self.reach, self.reach)
            values -= _run(self._codes[0], targets, 0.0) - _run(self._codes[0], near, 0.0)
        return np.fmax(np.fmin(values, 1e100), 0)

    def newton(self, targets: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's own step, and the weight with which least squares on those is Newton's."""
        width = usual_size(targets - scores) if self.has_width else 0.0
        pulls, curvatures = (_run(code, targets, scores, width) for code in self._codes[1:])
        with np.errstate(all="ignore"):
            steps = pulls / curvatures
        is_sound = np.isfinite(steps + curvatures)
        return np.where(is_sound, steps, 0), np.where(is_sound, curvatures, 0)

    @cached_property
    def _codes(self) -> list[Code]:
        programs = (self.value, self.pull, self.curvature or constant(1))
        return [assemble(Programs.of([each])) for each in programs]


def _run(code: Code, *columns: np.ndarray | float) -> np.ndarray:
    lines = np.array(np.broadcast_arrays(*columns), np.float64)
    return predict(code, lines.reshape(len(lines), -1)).reshape(lines.shape[1:])


def usual_size(residuals: np.ndarray) -> float:
    """A few wild ones do not move it far, and many that are 0 do not make it vanish."""
    usual, large = np.quantile(np.abs(residuals), (_USUAL_QUANTILE, _LARGE_QUANTILE))
    return max(float(usual), min(float(large) / _LARGE_OVER_USUAL, 1.0), _LEAST_WIDTH)
