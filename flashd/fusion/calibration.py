"""Calibrates the scores of three or more classes together, on rows that none has learnt from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from flashd.losses.measures import log_loss
from flashd.model.contents import Output
from flashd.model.model import Model, chances_of
from flashd.programs.program import Programs, variable

_MOST_CELLS = 2**18
# Prior standard deviations: of the log of the slope, the common shift, and each class's own.
_SLOPE, _SHIFT, _OWN_SHIFT = 0.3, 3.0, 0.1
_NATS_TO_CHANGE = 3.0


class Calibration(NamedTuple):
    """With shifts far down, the classes compete as in a softmax."""

    slope: float
    shifts: np.ndarray

    @staticmethod
    def none(classes: int) -> Calibration:
        return Calibration(1.0, np.zeros(classes))

    def applied(self, scores: np.ndarray) -> np.ndarray:
        return scores * self.slope + self.shifts[:, None]

    def of_outputs(self, model: Model) -> tuple[Output, ...]:
        if self.slope == 1 and not self.shifts.any():
            return model.outputs
        changed = []
        for output, shift in zip(model.outputs, self.shifts, strict=True):
            score = variable(len(model.encoding.features) + output.steps.number - 1)
            steps = Programs.joined([output.steps, Programs.of([score * self.slope + shift])])
            changed.append(replace(output, steps=steps, serves_best=False))
        return tuple(changed)


def calibration_of(scores: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> Calibration:
    """From `scores[class, row]` and each row's class."""
    count, rows = len(scores), slice(_MOST_CELLS // len(scores))
    scores, classes, weights = np.clip(scores[:, rows], -100, 100), classes[rows], weights[rows]
    weights, is_own = weights / weights.mean(), classes == np.arange(count)[:, None]
    precisions = np.array([_SLOPE, _SHIFT, *[_OWN_SHIFT] * count]) ** -2

    def unpacked(values: np.ndarray) -> Calibration:
        return Calibration(float(np.exp(values[0])), values[1] + values[2:])

    def nats(values: np.ndarray) -> tuple[float, np.ndarray]:
        calibration = unpacked(values)
        chances = chances_of(moved := calibration.applied(scores))
        slopes = (chances - is_own) * expit(-moved) * weights
        gradient = [calibration.slope * np.sum(slopes * scores), slopes.sum(), *slopes.sum(axis=1)]
        total = log_loss(chances, classes, weights) * len(classes) + precisions @ values**2 / 2
        return total, gradient + precisions * values

    start = np.zeros(count + 2)
    best = minimize(nats, start, jac=True, method="L-BFGS-B", options={"maxiter": 25, "ftol": 1e-5})
    return unpacked(best.x if best.fun < nats(start)[0] - _NATS_TO_CHANGE else start)
