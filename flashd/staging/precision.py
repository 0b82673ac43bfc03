"""How closely a model must match each row to be a law of the table."""

import numpy as np

EXACT = 1e-5  # an error this small, as a share of a row's own scale, is rounding
_RELATIVE_SHARE = 0.01  # leaves the RMSE in charge unless the targets span decades
_DECADES = 100  # between the first and the last tenth of the targets' sizes


def row_scales(target: np.ndarray) -> np.ndarray:
    """What each row's error is measured against.

    That is its target's size, so that a few huge targets cannot hide the rest; but no more than
    its distance from the usual target, so that an offset cannot.
    """
    if not np.any(target):
        return np.ones(len(target))
    sizes, distances = np.abs(target), np.abs(target - np.median(target))
    least = np.quantile(sizes[sizes > 0], 0.1)  # a target that crosses zero is tiny only by luck
    usual = np.median(distances[distances > 0]) if distances.any() else least
    resolution = 8 * np.finfo(float).eps / EXACT * sizes
    return np.minimum(np.maximum(sizes, least), distances + usual) + resolution


def strict_error(rmse: float, relative_errors: np.ndarray) -> float:
    """An RMSE, as a share of the spread, that cannot be tiny while many rows are far off."""
    relative = np.sqrt(np.mean(np.fmin(np.abs(relative_errors), 1) ** 2))
    return max(rmse, _RELATIVE_SHARE * float(relative))


def spans_decades(target: np.ndarray) -> bool:
    sizes = np.abs(target[target != 0])
    return len(sizes) > 0 and bool(np.quantile(sizes, 0.9) > _DECADES * np.quantile(sizes, 0.1))
