"""Splits that keep the classes' shares: each class is cut at ranks of its own."""

from collections.abc import Callable

import numpy as np

from flashd.data.keys import Rank

CUTS = (1.0, 2.0)  # of the ranks that `stratified` gives


def strata_of(
    ranks: np.ndarray, classes: np.ndarray, count: int, validating: float, judging: float
) -> tuple[tuple[float, float], ...]:
    """For each class, the lowest ranks of its validation and of its judging rows.

    Those are the shares to hold out. What rounding takes from one class goes to the next, and a
    class of one or two rows trains with all of them.
    """
    strata, owed = [], np.zeros(2)
    sizes = np.bincount(classes, minlength=count)
    for own in np.split(ranks[np.lexsort([ranks, classes])], sizes.cumsum()[:-1]):
        owed += len(own) * np.array([validating, judging])
        spare = len(own) - 2
        judged = int(np.clip(round(owed[1]), 0, max(spare, 0)))
        validated = int(np.clip(round(owed[0]), 0, max(spare - judged, 0)))
        # Copies share a rank, and those of the lowest must train.
        cuts = np.append(own, 1.0)[[len(own) - judged - validated, len(own) - judged]]
        cuts = np.maximum(cuts, np.nextafter(own[0], 1) if len(own) else 1.0)
        owed -= np.diff(np.searchsorted(own, [*cuts, 1.0]))
        strata.append((float(cuts[0]), float(cuts[1])))
    return tuple(strata)


def stratified(
    rank: Rank, classes: Callable[[np.ndarray], np.ndarray], strata: tuple[tuple[float, float], ...]
) -> Rank:
    """From ranks in [0, 1): those of training rows stay, and the others rise by 1 or 2."""
    cuts = np.array(strata)

    def of_rows(rows: np.ndarray) -> np.ndarray:
        ranks = rank(rows)
        return ranks + (ranks[:, None] >= cuts[classes(rows).astype(np.intp)]).sum(axis=1)

    return of_rows
