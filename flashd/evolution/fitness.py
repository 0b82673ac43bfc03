"""Fitness from a backend's sums. Every measure is an error: lower is better."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from flashd.backends.frame import Moments
from flashd.jit import jit

INVALID = 1e300  # the error of a program that is not finite on every row


class Objective(Enum):
    CORRELATION = "corr"
    SCALED_MSE = "mse"
    ABSOLUTE = "absolute"


class TargetSums(NamedTuple):
    """The target on the rows that each program saw."""

    weight: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    low: np.ndarray
    high: np.ndarray


@jit
def correlation_error(
    shift: np.ndarray, total: np.ndarray, square: np.ndarray, cross: np.ndarray, target: TargetSums
) -> np.ndarray:
    """1 - |r|. Any further columns of `cross` are an orthonormal basis to project out first."""
    errors = np.ones(len(total))
    for i in range(len(total)):
        mean = total[i] / target.weight[i]
        spread = square[i] - total[i] * mean
        # Below this, what is left of the spread is float32's rounding.
        noise = 1e-5 * square[i] + 1e-11 * target.weight[i] * (shift[i] + mean) ** 2
        for column in range(1, cross.shape[1]):
            spread -= cross[i, column] ** 2
        if spread > noise and target.variance[i] > 0:
            covariance = cross[i, 0] - total[i] * target.mean[i]
            r = covariance / np.sqrt(spread * target.variance[i] * target.weight[i])
            errors[i] = max(1 - abs(r), 0.0)
    return errors


def scaled_mse(sums: Moments, target: TargetSums) -> np.ndarray:
    """The mean squared error once outputs and targets are each scaled to [0, 1]."""
    a = np.where(sums.high > sums.low, 1 / (sums.high - sums.low), 0)
    b = np.where(target.high > target.low, 1 / (target.high - target.low), 0)
    mean = sums.total / target.weight
    variance = sums.square / target.weight - mean**2
    covariance = sums.cross[:, 0] / target.weight - mean * target.mean
    bias = a * (sums.shift + mean - sums.low) - b * (target.mean - target.low)
    return a * a * variance - 2 * a * b * covariance + b * b * target.variance + bias**2


def errors_of(objectives: tuple[Objective, ...], sums: Moments, target: TargetSums) -> np.ndarray:
    """Float64 [objective, program]."""
    errors = np.empty((len(objectives), len(sums.total)))
    with np.errstate(all="ignore"):
        for row, objective in zip(errors, objectives, strict=True):
            if objective is Objective.CORRELATION:
                arrays = (sums.shift, sums.total, sums.square, sums.cross)
                row[:] = correlation_error(*(np.array(a, np.float64) for a in arrays), target)
            elif objective is Objective.SCALED_MSE:
                row[:] = scaled_mse(sums, target)
            else:
                row[:] = sums.absolute / target.weight
    return np.where(np.isfinite(errors + sums.square), errors, INVALID)
