"""Fitness from a backend's sums. Every measure is an error: lower is better."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from flashd.backends.frame import Moments
from flashd.jit import helper, jit

INVALID = 1e300  # the error of a program that is not finite on every row


class Objective(IntEnum):
    CORRELATION = 0
    SHRUNK = 1  # correlation, discounted where a few rows carry all the variance
    SCALED_MSE = 2
    ABSOLUTE = 3


class TargetSums(NamedTuple):
    """The target on the rows of each subpopulation."""

    weight: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    low: np.ndarray
    high: np.ndarray


@helper
def _correlation_error(
    sums: Moments, at: int, target: TargetSums, deme: int, ridge: float
) -> float:
    """1 - |r|. Further columns of `sums.cross` are an orthonormal basis to project out first."""
    weight, variance = target.weight[deme], target.variance[deme]
    mean = sums.total[at] / weight
    spread = sums.square[at] - sums.total[at] * mean
    for column in range(1, sums.cross.shape[1]):
        spread -= sums.cross[at, column] ** 2
    rounding = 1e-5 * sums.square[at] + 1e-11 * weight * (sums.shift[at] + mean) ** 2
    if not (spread > rounding and variance > 0):
        return 1.0
    covariance = sums.cross[at, 0] - sums.total[at] * target.mean[deme]
    return 1 - np.minimum(abs(covariance) / np.sqrt((spread + ridge) * variance * weight), 1.0)


@helper
def _scaled_mse(sums: Moments, at: int, target: TargetSums, deme: int) -> float:
    """The mean squared error once outputs and targets are each scaled to [0, 1]."""
    span, target_span = sums.high[at] - sums.low[at], target.high[deme] - target.low[deme]
    a, b = 1 / span if span > 0 else 0.0, 1 / target_span if target_span > 0 else 0.0
    weight, target_mean = target.weight[deme], target.mean[deme]
    mean = sums.total[at] / weight
    variance = sums.square[at] / weight - mean**2
    covariance = sums.cross[at, 0] / weight - mean * target_mean
    bias = a * (sums.shift[at] + mean - sums.low[at]) - b * (target_mean - target.low[deme])
    return a * a * variance - 2 * a * b * covariance + b * b * target.variance[deme] + bias**2


@jit
def errors_of(
    objectives: np.ndarray, sums: Moments, target: TargetSums, demes: np.ndarray, shrinkage: float
) -> np.ndarray:
    """Float64 [objective, program]."""
    errors = np.empty((len(objectives), len(demes)))
    for row, objective in enumerate(objectives):
        for at, deme in enumerate(demes):
            if objective == Objective.SCALED_MSE:
                error = _scaled_mse(sums, at, target, deme)
            elif objective == Objective.ABSOLUTE:
                error = sums.absolute[at] / target.weight[deme]
            else:
                span = sums.high[at] - sums.low[at] if objective == Objective.SHRUNK else 0.0
                error = _correlation_error(sums, at, target, deme, shrinkage * span**2)
            errors[row, at] = error if np.isfinite(error + sums.square[at]) else INVALID
    return errors
