"""Levenberg-Marquardt on many programs at once. Each iteration is one call to a frame.

The linear parameters are solved for after every step (variable projection), so only the others
need starting values.
"""

from typing import NamedTuple

import numpy as np

from flashd.backends.precise import PreciseFrame
from flashd.fitting.derivatives import with_derivatives
from flashd.fitting.roles import LINEAR, MULTIPLIER, PLAIN, roles_of
from flashd.jit import helper, jit
from flashd.programs.program import Programs

# Damping is added to normal equations whose diagonal is 1.
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1e-3, 1e-15, 1e4
_EASING, _STIFFENING = 10, 12
_CANCELLATION = 1e-13  # a loss that a linear solve predicts is good to this share of the old one
_STALE = 0.05  # after a linear solve that gains this share, the slopes are taken again
_LONGEST_RATIO = 30.0  # of a multiplier's step, in logs


class Fits(NamedTuple):
    """Of some trials. A gram holds the products of the residual, then of each derivative."""

    values: np.ndarray  # [trial, parameter]
    grams: np.ndarray

    @property
    def losses(self) -> np.ndarray:
        """Sums of squares, infinite where the residual is not finite."""
        return np.where(self.grams[:, 0, 0] < np.inf, self.grams[:, 0, 0], np.inf)


class _Rules(NamedTuple):
    counts: np.ndarray  # of each program's parameters
    roles: np.ndarray  # [program, parameter]
    low: np.ndarray  # likewise
    high: np.ndarray


class Residuals:
    """Programs whose squares are to be small. They read a frame's columns, then their parameters.

    A trial is a program with values for its parameters, padded to the most that any has.
    """

    def __init__(
        self,
        programs: Programs,
        parameters: np.ndarray,
        frame: PreciseFrame,
        limits: np.ndarray | None = None,
    ) -> None:
        """`limits[end, program, parameter]` are the least and the greatest values."""
        self._frame, self._routines = frame, with_derivatives(programs, frame.columns, parameters)
        self.roles = roles_of(programs, frame.columns, parameters.max())
        if limits is None:
            limits = np.multiply.outer([-np.inf, np.inf], np.ones(self.roles.shape))
        self.roles[np.isfinite(limits).any(axis=0) & (self.roles == LINEAR)] = PLAIN
        self._rules = _Rules(parameters, self.roles, *limits)

    def at(self, trials: np.ndarray, values: np.ndarray) -> Fits:
        values = np.array(values, np.float64, order="C")
        return Fits(values, self._frame.grams(self._routines, trials, values))

    def screened(self, trials: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values with the linear ones solved for, and the losses."""
        values = values.clip(self._rules.low[trials], self._rules.high[trials])
        fits = self.at(trials, np.where(self.roles[trials] == LINEAR, 0, values))
        losses = _project_all(fits, trials, self._rules)
        # Beside a large offset, or at an exact fit, one solve leaves few digits of the loss.
        if (again := losses < 1e4 * _CANCELLATION * fits.grams[:, 0, 0]).any():
            closer = self.at(trials[again], fits.values[again])
            losses[again] = _project_all(closer, trials[again], self._rules)
            fits.values[again] = closer.values
        return fits.values, losses

    def fitted(
        self, trials: np.ndarray, values: np.ndarray, iterations: int, least_gain: float
    ) -> Fits:
        """A trial ends early when a step gains less than that share of its loss."""
        fits, active = self.at(trials, values), np.arange(len(trials))
        damping, stale = np.full(len(trials), _FIRST_DAMPING), np.zeros(len(trials), np.bool_)
        for _ in range(iterations):
            active, values = _proposals(fits, trials, self._rules, damping, stale, active)
            if not len(active):
                break
            tried = self.at(trials[active], values)
            active = _accept(fits, tried, trials, self._rules, damping, stale, active, least_gain)
        if stale.any():
            fits.grams[stale] = self.at(trials[stale], fits.values[stale]).grams
        return fits


@helper
def _newton(gram: np.ndarray, count: int, work: np.ndarray) -> float:
    """Leaves in `work[0]` the step to subtract, and returns what it would gain undamped.

    `work[1]` holds each parameter's damping, which is infinite for one that stays. Cholesky's
    method is written out, since LAPACK's call would cost more than these few unknowns.
    """
    step, damping, norms, root, gain = work[0], work[1], work[2], work[3:], 0.0
    for i in range(count):
        norms[i] = np.sqrt(gram[i + 1, i + 1])
        moves = damping[i] < np.inf and 0 < norms[i] < np.inf
        step[i], root[i, i] = gram[0, i + 1] / norms[i], 1 + damping[i]
        for j in range(i if moves else 0):
            root[i, j] = 0.0
            if root[j, j]:
                root[i, j] = gram[i + 1, j + 1] / norms[i] / norms[j]
                for k in range(j):
                    root[i, j] -= root[i, k] * root[j, k]
                root[i, j] /= root[j, j]
                root[i, i] -= root[i, j] ** 2
                step[i] -= root[i, j] * step[j]
        root[i, i] = np.sqrt(root[i, i]) if moves and root[i, i] > _LEAST_DAMPING else 0.0
        step[i] = step[i] / root[i, i] if root[i, i] else 0.0
        gain += step[i] ** 2
    for i in range(count - 1, -1, -1):
        if root[i, i]:
            step[i] /= root[i, i]
            for j in range(i):
                step[j] -= root[i, j] * step[i]
            step[i] /= norms[i]
    return gain


@helper
def _project(gram: np.ndarray, roles: np.ndarray, count: int, work: np.ndarray) -> float:
    """The loss with the linear parameters at their best, to which `work[0]` then leads."""
    for i in range(count):
        work[1, i] = _CANCELLATION if roles[i] == LINEAR else np.inf
    loss = max(gram[0, 0] - _newton(gram, count, work), _CANCELLATION * gram[0, 0])
    return loss if loss < np.inf else np.inf


@jit
def _project_all(fits: Fits, trials: np.ndarray, rules: _Rules) -> np.ndarray:
    most = fits.values.shape[1]
    losses, work = np.empty(len(trials)), np.empty((most + 3, most))
    for trial, program in enumerate(trials):
        losses[trial] = _project(
            fits.grams[trial], rules.roles[program], rules.counts[program], work
        )
        for i in range(rules.counts[program]):
            fits.values[trial, i] -= work[0, i]
    return losses


@jit
def _proposals(
    fits: Fits,
    trials: np.ndarray,
    rules: _Rules,
    damping: np.ndarray,
    stale: np.ndarray,
    active: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The trials that have somewhere to go, and where. A stale one is measured where it is."""
    most = fits.values.shape[1]
    going, proposed = np.empty_like(active), np.zeros((len(active), most))
    work, found = np.empty((most + 3, most)), 0
    for trial in active:
        gram, values, program = fits.grams[trial], fits.values[trial], trials[trial]
        count, roles = rules.counts[program], rules.roles[program]
        low, high = rules.low[program], rules.high[program]
        for i in range(count):
            is_held = values[i] <= low[i] if gram[0, i + 1] > 0 else values[i] >= high[i]
            own = _CANCELLATION if roles[i] == LINEAR else damping[trial]
            work[1, i] = np.inf if is_held or stale[trial] else own
        gain = _newton(gram, count, work)
        for i in range(count):
            value = values[i] - work[0, i]
            if roles[i] == MULTIPLIER and values[i]:
                value = values[i] * np.exp(min(-work[0, i] / values[i], _LONGEST_RATIO))
            proposed[found, i] = min(max(value, low[i]), high[i])
        going[found] = trial
        found += stale[trial] or 0 < gain < np.inf
    return going[:found], proposed[:found]


@jit
def _accept(
    fits: Fits,
    tried: Fits,
    trials: np.ndarray,
    rules: _Rules,
    damping: np.ndarray,
    stale: np.ndarray,
    active: np.ndarray,
    least_gain: float,
) -> np.ndarray:
    """Keep the steps that gained. Returns the trials that may gain more."""
    most = fits.values.shape[1]
    goes_on, work = np.ones(len(active), np.bool_), np.empty((most + 3, most))
    for at, trial in enumerate(active):
        program, gram, before = trials[trial], tried.grams[at], fits.grams[trial, 0, 0]
        after = _project(gram, rules.roles[program], rules.counts[program], work)
        was_stale = stale[trial]
        if not (was_stale or after < before):
            damping[trial] = max(damping[trial] * _STIFFENING, _FIRST_DAMPING**3)
            goes_on[at] = damping[trial] < _MOST_DAMPING and after > before * (1 + least_gain)
            continue
        stale[trial] = gram[0, 0] > (1 + _STALE) * after or (gram[0, 0] > before and not was_stale)
        for i in range(rules.counts[program] + 1):
            for j in range(rules.counts[program] + 1):
                fits.grams[trial, i, j] = gram[i, j]
        for i in range(rules.counts[program]):
            fits.values[trial, i] = tried.values[at, i] - stale[trial] * work[0, i]
        if not was_stale:
            # A damped step gains little, however far there is to go.
            goes_on[at] = after < before * (1 - least_gain) or damping[trial] > least_gain / 100
            damping[trial] = max(damping[trial] / _EASING, _LEAST_DAMPING)
    return active[goes_on]
