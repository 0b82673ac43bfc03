"""Adaptive Regression by Mixing (Yang, 2001), as the Flash paper's section 4.2 has it."""

import numpy as np
from scipy.special import softmax

_SPLITS = 100
_LEAST_VARIANCE = 1e-24  # of a standardised target: an exact model has none


def arm_weights(errors: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A weight for each candidate, from `errors[candidate, block]`: the sum of squared errors
    over a block of `rows[block]` validation rows.

    One half of the blocks estimates each candidate's variance, and the other half gives its
    likelihood. That is taken in logs, since the printed form underflows at real sizes.
    """
    if len(rows) == 1:  # A lone row must serve as both halves.
        errors, rows = np.tile(errors, 2), np.tile(rows, 2)
    first = rng.permuted(np.tile(np.arange(len(rows)) % 2, (_SPLITS, 1)), axis=1).T
    second = 1 - first
    variance = np.maximum(errors @ first / (rows @ first), _LEAST_VARIANCE)
    log_likelihood = -(rows @ second) / 2 * np.log(variance) - errors @ second / (2 * variance)
    return softmax(log_likelihood, axis=0).mean(axis=1)
