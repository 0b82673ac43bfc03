"""Fits a form that has no unknown function, from many random starts."""

from collections.abc import Sequence

import numpy as np

from flashd.laws.evidence import Effort, Evidence
from flashd.laws.problem import Guess, Problem

THOROUGH = Effort(starts=1, followed=1, iterations=500, least_gain=1e-14)
_SPREAD_WIDE = Effort(starts=40, followed=2, iterations=60, least_gain=1e-6)
_WORK = 4000  # the fits that are followed, times the square of their constants


def best_fit(
    problem: Problem, evidence: Evidence, known: Sequence[Guess], rng: np.random.Generator
) -> Guess | None:
    count = len(problem.form.constants)
    tries = int(np.clip(_WORK // max(count, 1) ** 2, 8, 100))
    rough = problem.fitted([Guess((), (np.nan,) * count)] * tries, evidence, _SPREAD_WIDE, rng)
    leaders = rough.values[np.argsort(rough.misfit, kind="stable")[: tries // 2]]
    values = _chosen(problem, evidence, np.vstack([leaders, *(each.values for each in known)]))
    if values is None:
        return None
    mirrored = [np.abs(values), *(values * (1 - 2 * each) for each in np.eye(count)[values < 0])]
    values = _chosen(problem, evidence, np.array([values, *mirrored]))
    return None if values is None else Guess((), tuple(values.tolist()))


def _chosen(problem: Problem, evidence: Evidence, starts: np.ndarray) -> np.ndarray | None:
    """Of fits that are the same curve: the least aliased and most positive, largest first."""
    guesses = [Guess((), tuple(each)) for each in starts.tolist()]
    fitted = problem.fitted(guesses, evidence, THOROUGH)
    if not fitted.misfit.min() < np.inf:
        return None
    awkwardness = np.where(fitted.misfit <= fitted.misfit.min() + 1e-5, 0, np.inf)
    awkwardness += np.nan_to_num(fitted.digits) + 2 * (fitted.values < 0).sum(axis=1)
    equals = fitted.values[awkwardness <= awkwardness.min() + 1e-2]
    return max(equals, key=lambda values: [float(f"{abs(each):.3g}") for each in values])
