"""Linear least squares from the terms' products alone, so that the rows can stay on a device.

A gram holds the products of the terms with each other, and `cross` those with the target.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flashd.backends.code import assemble
from flashd.backends.frame import Frame
from flashd.backends.precise import PreciseFrame, Routines
from flashd.programs.primitives import MUL, SUB, VARIABLE
from flashd.programs.program import Programs, constants, variables

_RIDGES = np.append(1e-14, np.geomspace(1e-6, 10, 29))  # on terms with a norm of 1
_LEAST_SPREAD = 1e-9  # as a share of a term's mean; less is rounding


class Standardised(NamedTuple):
    """Programs' outputs, once centred and brought to a norm of 1; or to 0, if they do not vary."""

    gram: np.ndarray
    means: np.ndarray
    norms: np.ndarray

    def take(self, chosen: list[int]) -> Standardised:
        return Standardised(self.gram[chosen][:, chosen], self.means[chosen], self.norms[chosen])


def standardised(programs: Programs, frame: PreciseFrame, roots: int) -> Standardised:
    """Column `roots` holds the roots of weights that sum to 1."""
    count, only = programs.number, np.zeros(1, np.int64)
    centred = programs.followed_by(
        (VARIABLE, frame.columns + np.arange(count)), (SUB, 0), (VARIABLE, roots), (MUL, 0)
    )
    code = assemble(Programs.joined([centred, variables([roots])]))
    routine = Routines(code, np.array([0, count + 1]), only + count, only + count + 1)
    # Two passes, since squares about zero would cancel wherever a mean dwarfs a spread.
    means = frame.grams(routine, only, np.zeros((1, count)))[0, -1:, :-1].copy()
    gram, means = frame.grams(routine, only, means)[0, :-1, :-1], means[0]
    norms = np.sqrt(gram.diagonal())
    varies = (_LEAST_SPREAD * np.abs(means) < norms) & (norms < np.inf)
    norms = np.where(varies, norms, 1)
    gram = np.where(varies & varies[:, None], gram / norms / norms[:, None], 0)
    return Standardised(gram, np.where(varies, means, 0), norms)


def solved(gram: np.ndarray, cross: np.ndarray, penalties: np.ndarray | float) -> np.ndarray:
    return np.linalg.solve(gram + penalties * np.eye(len(gram)), cross)


def forward_selection(
    gram: np.ndarray,
    cross: np.ndarray,
    least_novelty: np.ndarray | float,
    costs: np.ndarray | float,
) -> Iterator[tuple[int, float]]:
    """Over and over, the term with most gain for its cost, and that gain in squared error.

    A term's novelty is what is left of its square once those before it are projected out.
    """
    novelty, cross, factors = gram.diagonal().copy(), cross.copy(), np.empty(gram.shape)
    for step in range(len(cross)):
        gains = cross**2 / np.where(novelty > least_novelty, novelty, np.inf)
        if not gains[best := int((gains / costs).argmax())] > 0:
            return
        yield best, gains[best]
        root = np.sqrt(novelty[best])  # the next row of Cholesky's factor follows
        factors[step] = (gram[best] - factors[:step, best] @ factors[:step]) / root
        cross -= factors[step] * (cross[best] / root)
        novelty -= factors[step] ** 2
        novelty[best] = 0


def with_best_ridge(gram: np.ndarray, cross: np.ndarray, rows: int) -> np.ndarray:
    """By generalised cross-validation, for terms and a target that have a norm of 1."""
    strengths, directions = np.linalg.eigh(gram)
    strong = strengths > 1e-10
    strengths, directions = strengths[strong], directions[:, strong]
    along = directions.T @ cross / strengths
    kept = strengths / (strengths + _RIDGES[:, None])
    unexplained = np.maximum(1 - (kept * (2 - kept)) @ (strengths * along**2), 1e-15)
    free = np.maximum(rows - 2 - kept.sum(axis=1), 1e-9)
    return directions @ (along * kept[np.argmin(unexplained / free**2)])


def lines(
    programs: Programs, frame: Frame, target: int, weight: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each program's own slope and intercept. A constant one, or one not finite, gets the mean."""
    sums = frame.moments(programs, (target,), weight)
    totals = frame.products(Programs.joined([constants([1.0]), variables([target])]), None, weight)
    rows, target_mean = totals[0, 0], totals[0, 1] / totals[0, 0]
    with np.errstate(all="ignore"):
        mean = sums.total / rows
        slopes = (sums.cross[:, 0] - sums.total * target_mean) / (sums.square - sums.total * mean)
        intercepts = target_mean - slopes * (sums.shift + mean)
    sound = np.isfinite(intercepts)
    return np.where(sound, slopes, 0), np.where(sound, intercepts, target_mean)
