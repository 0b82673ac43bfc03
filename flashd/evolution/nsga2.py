"""NSGA-II's order: by non-dominated front, then by crowding distance (Deb and others, 2002)."""

import numpy as np

from flashd.jit import helper, jit


def crowded_order(objectives: np.ndarray) -> np.ndarray:
    """Positions in `objectives[objective, individual]`, best first. Lower values are better.

    Of individuals with equal objectives only the first is listed: duplicates would crowd out
    the rest.
    """
    # Each stable sort starts from the one before, so the first objective's ties are broken too.
    orders, order = np.empty(objectives.shape, np.int64), np.arange(objectives.shape[1])
    for objective in reversed(range(len(objectives))):
        orders[objective] = order = order[objectives[objective, order].argsort(kind="stable")]
    front, distance = _rank(objectives, orders)
    order = np.argsort(front + 1 / (2 + distance), kind="stable")
    return order[np.count_nonzero(front < 0) :]


@helper
def _equal(objectives: np.ndarray, a: int, b: int) -> bool:
    equal = True
    for objective in range(len(objectives)):
        equal &= objectives[objective, a] == objectives[objective, b]
    return equal


@helper
def _dominated(objectives: np.ndarray, point: int, member: int, before: np.ndarray) -> bool:
    """By a front's newest `member` or an earlier one, all of which sort before `point`."""
    while member >= 0:
        worse = False
        for objective in range(1, len(objectives)):
            worse |= objectives[objective, member] > objectives[objective, point]
        if not worse or len(objectives) == 2:  # of two objectives, the newest has the least second
            return not worse
        member = before[member]
    return False


@jit
def _rank(objectives: np.ndarray, orders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count, order = objectives.shape[1], orders[0]
    front, before = np.empty(count, np.int64), np.empty(count, np.int64)
    newest, fronts = np.empty(count, np.int64), 0
    for i, point in enumerate(order):
        if i and _equal(objectives, point, order[i - 1]):
            front[point] = -1
            continue
        low, high = 0, fronts
        while low < high:
            middle = (low + high) // 2
            if _dominated(objectives, point, newest[middle], before):
                low = middle + 1
            else:
                high = middle
        front[point], before[point] = low, newest[low] if low < fronts else -1
        newest[low], fronts = point, max(fronts, low + 1)

    distance, least = np.zeros(count), np.empty(fronts)
    for objective in range(len(objectives)):
        values = objectives[objective]
        newest[:] = -1
        for point in orders[objective]:
            if front[point] >= 0:
                before[point], newest[front[point]] = newest[front[point]], point
                if before[point] < 0:
                    least[front[point]] = values[point]
                    distance[point] = np.inf
        for f in range(fronts):
            after, span = newest[f], values[newest[f]] - least[f]
            distance[after] = np.inf
            while span > 0 and before[before[after]] >= 0:
                point = before[after]
                distance[point] += (values[after] - values[before[point]]) / span
                after = point
    return front, distance
