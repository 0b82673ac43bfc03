"""Adaptive Regression by Mixing (Yang, 2001), as the Flash paper's section 4.2 has it."""

import numpy as np
from scipy.special import softmax

from flashd.losses.chosen import Likelihood

_SPLITS = 100


def arm_weights(
    errors: np.ndarray,
    rows: np.ndarray,
    likelihood: Likelihood,
    rng: np.random.Generator,
    priors: np.ndarray | float = 0.0,
) -> np.ndarray:
    """A weight for each candidate, from `errors[candidate, block]`: the sum of its losses over a
    block of `rows[block]` validation rows. `priors` are in nats.

    One half of the blocks estimates each candidate's dispersion, and the other half gives its
    likelihood. That is taken in logs, since the printed form underflows at real sizes.
    """
    if len(rows) == 1:  # A lone row must serve as both halves.
        errors, rows = np.tile(errors, 2), np.tile(rows, 2)
    first = rng.permuted(np.tile(np.arange(len(rows)) % 2, (_SPLITS, 1)), axis=1).T
    second = 1 - first
    nats = likelihood.nats(errors @ second, rows @ second, errors @ first / (rows @ first))
    return softmax(np.reshape(priors, (-1, 1)) - nats, axis=0).mean(axis=1)
