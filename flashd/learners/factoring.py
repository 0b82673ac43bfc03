"""Factoring: each instance learns from its own sample of the rows and of the variables."""

import numpy as np

_VARIABLE_SHARES = np.array([5, 10, 20, 40, 60, 80, 90]) / 90  # the paper's, of its 90
_ROW_SHARE = 0.5


def factor(rows: int, variables: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    count = int(np.ceil(rng.choice(_VARIABLE_SHARES) * variables - 1e-9))
    chosen_rows = rng.choice(rows, max(2, int(rows * _ROW_SHARE)), replace=False)
    # The rows lie in random order already, and copy faster in that order.
    return np.sort(chosen_rows), np.sort(rng.choice(variables, count, replace=False))
