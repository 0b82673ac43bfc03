"""Levenberg-Marquardt on many programs at once. Each iteration is one call to a frame."""

from typing import NamedTuple

import numpy as np

from flashd.backends.precise import PreciseFrame
from flashd.fitting.derivatives import with_derivatives
from flashd.jit import helper, jit
from flashd.programs.program import Programs

# Damping is added to normal equations whose diagonal is 1.
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1e-4, 1e-14, 1e4
_EASING, _STIFFENING = 10, 12


class Fits(NamedTuple):
    """Of some trials. A gram holds the products of the residual, then of each derivative."""

    values: np.ndarray  # [trial, parameter]
    grams: np.ndarray

    @property
    def losses(self) -> np.ndarray:
        """Sums of squares, infinite where the residual is not finite."""
        return np.where(self.grams[:, 0, 0] < np.inf, self.grams[:, 0, 0], np.inf)


class Residuals:
    """Programs whose squares are to be small. They read a frame's columns, then their parameters.

    A trial is a program with values for its parameters, padded to the most that any has.
    """

    def __init__(self, programs: Programs, parameters: np.ndarray, frame: PreciseFrame) -> None:
        self._frame, self._parameters = frame, parameters
        self._routines = with_derivatives(programs, frame.columns, parameters)

    def at(self, trials: np.ndarray, values: np.ndarray) -> Fits:
        values = np.array(values, np.float64, order="C")
        return Fits(values, self._frame.grams(self._routines, trials, values))

    def fitted(self, trials: np.ndarray, start: Fits, iterations: int, least_gain: float) -> Fits:
        """A trial ends early when a step gains less than that share of its loss."""
        fits = Fits(start.values.copy(), start.grams.copy())
        damping, counts = np.full(len(trials), _FIRST_DAMPING), self._parameters[trials]
        active = np.flatnonzero(counts)
        for _ in range(iterations):
            active, values = _proposals(fits, counts, damping, active)
            if not len(active):
                break
            grams = self._frame.grams(self._routines, trials[active], values)
            active = _accept(fits, Fits(values, grams), damping, active, least_gain)
        return fits


@jit
def _proposals(
    fits: Fits, counts: np.ndarray, damping: np.ndarray, active: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The trials that have a step to take, and where it leads."""
    most = fits.values.shape[1]
    going, values = np.empty_like(active), np.empty((len(active), most))
    root, step, norms, found = np.empty((most, most)), np.empty(most), np.empty(most), 0
    for trial in active:
        gram, count = fits.grams[trial], counts[trial]
        for i in range(count):
            norms[i] = np.sqrt(gram[i + 1, i + 1]) + 1e-150
            step[i] = gram[0, i + 1] / norms[i]
            for j in range(i + 1):
                root[i, j] = gram[i + 1, j + 1] / norms[i] / norms[j]
            root[i, i] += damping[trial]
        solve_in_place(root, step, count)
        is_finite = True
        for i in range(most):
            values[found, i] = fits.values[trial, i] - (step[i] / norms[i] if i < count else 0)
            is_finite &= np.isfinite(values[found, i])
        going[found] = trial
        found += is_finite
    return going[:found], values[:found]


@jit
def _accept(
    fits: Fits, tried: Fits, damping: np.ndarray, active: np.ndarray, least_gain: float
) -> np.ndarray:
    """Keep the steps that gained. Returns the trials that may gain more."""
    goes_on = np.empty(len(active), np.bool_)
    for at, trial in enumerate(active):
        before, after = fits.grams[trial, 0, 0], tried.grams[at, 0, 0]
        if after < before:
            # A short step gains little however far there is to go.
            goes_on[at] = after < before * (1 - least_gain) or damping[trial] > _FIRST_DAMPING
            damping[trial] = max(damping[trial] / _EASING, _LEAST_DAMPING)
            _copy(tried.values[at], fits.values[trial])
            for row in range(len(fits.grams[trial])):
                _copy(tried.grams[at, row], fits.grams[trial, row])
        else:
            damping[trial] = max(damping[trial] * _STIFFENING, _FIRST_DAMPING**2)
            is_level = after - before <= least_gain * before
            goes_on[at] = damping[trial] < _MOST_DAMPING and not is_level
    return active[goes_on]


@helper
def _copy(source: np.ndarray, into: np.ndarray) -> None:
    for at in range(len(source)):
        into[at] = source[at]


@helper
def solve_in_place(lower: np.ndarray, right: np.ndarray, count: int) -> None:
    """By Cholesky's method, for a unit diagonal. An unknown that the others explain is 0.

    LAPACK's call would cost more than these few unknowns, and would stop a batch at a bad one.
    """
    for i in range(count):
        for j in range(i + 1):
            for k in range(j):
                lower[i, j] -= lower[i, k] * lower[j, k]
            if j < i:
                lower[i, j] /= lower[j, j]
                right[i] -= lower[i, j] * right[j]
        lower[i, i] = np.inf if lower[i, i] < _LEAST_DAMPING / 10 else np.sqrt(lower[i, i])
        right[i] /= lower[i, i]
    for i in range(count - 1, -1, -1):
        for k in range(i + 1, count):
            right[i] -= lower[k, i] * right[k]
        right[i] /= lower[i, i]
