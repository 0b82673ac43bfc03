"""Cuts constants to the digits that their standard errors justify."""

import numpy as np

WITHIN_ERROR = 0.3  # how far rounding may move a constant, in standard errors


def plainest(value: float, slack: float) -> float:
    """The number with the fewest digits that is no further from the value."""
    shorter = (float(f"{value:.{digits}g}") for digits in range(1, 16))
    return next((each for each in (0.0, *shorter) if abs(each - value) <= slack), float(value))


def rounded_in_turn(values: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The least certain first. Those that are still to come make up for each."""
    values, covariance = values.copy(), covariance.copy()
    share = WITHIN_ERROR / max(len(values) / 4, 1) ** 0.5
    for at in np.argsort(np.abs(values) / np.sqrt(covariance.diagonal()), kind="stable"):
        variance, along = covariance[at, at], covariance[at].copy()
        short = plainest(values[at], _slack(values[at], share * np.sqrt(max(variance, 0))))
        if 0 < variance < np.inf:
            values += along / variance * (short - values[at])
            covariance -= np.outer(along / variance, along)
        values[at], covariance[at], covariance[:, at] = short, 0, 0
    return values


def rounded_apart(values: np.ndarray, information: np.ndarray) -> np.ndarray:
    """Each as if the others stayed, which keeps more digits and needs no straight valley."""
    errors = WITHIN_ERROR / np.sqrt(len(values) * information.diagonal())
    return np.array([plainest(v, _slack(v, e)) for v, e in zip(values, errors, strict=True)])


def _slack(value: float, wanted: float) -> float:
    return min(wanted, abs(value) / 10)


def covariance_from(information: np.ndarray) -> np.ndarray:
    root = covariance_root(information)
    with np.errstate(all="ignore"):
        return root @ root.T


def covariance_root(information: np.ndarray) -> np.ndarray:
    """R, such that R R' is the inverse. What the rows do not pin down gets a huge variance."""
    norms = np.sqrt(information.diagonal()) + 1e-150
    strengths, directions = np.linalg.eigh(information / norms / norms[:, None])
    return directions / np.sqrt(np.maximum(strengths, 1e-16)) / norms[:, None]
