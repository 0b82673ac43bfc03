"""Fitness from a backend's sums. Every measure is an error: lower is better."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from flashd.backends.frame import Moments

INVALID = 1e300  # the error of a program that is not finite on every row


class Objective(Enum):
    CORRELATION = "corr"
    SHRUNK = "shrunk"  # correlation, discounted where a few rows carry all the variance
    SCALED_MSE = "mse"
    ABSOLUTE = "absolute"


class TargetSums(NamedTuple):
    """The target on the rows that each program saw."""

    weight: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    low: np.ndarray
    high: np.ndarray


def correlation_error(sums: Moments, target: TargetSums, ridge: np.ndarray) -> np.ndarray:
    """1 - |r|. Further columns of `sums.cross` are an orthonormal basis to project out first."""
    mean = sums.total / target.weight
    spread = sums.square - sums.total * mean - np.square(sums.cross[:, 1:]).sum(axis=1)
    rounding = 1e-5 * sums.square + 1e-11 * target.weight * (sums.shift + mean) ** 2
    covariance = sums.cross[:, 0] - sums.total * target.mean
    r = np.abs(covariance) / np.sqrt((spread + ridge) * target.variance * target.weight)
    return np.where((spread > rounding) & (target.variance > 0), 1 - np.minimum(r, 1), 1.0)


def scaled_mse(sums: Moments, target: TargetSums) -> np.ndarray:
    """The mean squared error once outputs and targets are each scaled to [0, 1]."""
    a = np.where(sums.high > sums.low, 1 / (sums.high - sums.low), 0)
    b = np.where(target.high > target.low, 1 / (target.high - target.low), 0)
    mean = sums.total / target.weight
    variance = sums.square / target.weight - mean**2
    covariance = sums.cross[:, 0] / target.weight - mean * target.mean
    bias = a * (sums.shift + mean - sums.low) - b * (target.mean - target.low)
    return a * a * variance - 2 * a * b * covariance + b * b * target.variance + bias**2


def errors_of(
    objectives: tuple[Objective, ...], sums: Moments, target: TargetSums, shrinkage: float
) -> np.ndarray:
    """Float64 [objective, program]."""
    errors = np.empty((len(objectives), len(sums.total)))
    with np.errstate(all="ignore"):
        for row, objective in zip(errors, objectives, strict=True):
            if objective is Objective.CORRELATION:
                row[:] = correlation_error(sums, target, np.zeros(len(row)))
            elif objective is Objective.SHRUNK:
                row[:] = correlation_error(sums, target, shrinkage * (sums.high - sums.low) ** 2)
            elif objective is Objective.SCALED_MSE:
                row[:] = scaled_mse(sums, target)
            else:
                row[:] = sums.absolute / target.weight
    return np.where(np.isfinite(errors + sums.square), errors, INVALID)
