"""Rolling origins: a forecast is tried from each, on the rows before it, and then made from all."""

from dataclasses import dataclass, replace

import numpy as np

from flashd.data.columns import sample
from flashd.data.keys import Rank, ranks_at_random
from flashd.data.splits import Splits, partition

_WINDOWS = 3
_LEAST_HISTORY = 4  # rows: two to train on and two to validate
_STRETCHES = 100  # into which a history is cut, so that validation rows have no close neighbours
_MOST_TRIAL_ROWS = 2**18
_SAMPLE_ROWS = 2**20


@dataclass(frozen=True)
class Window:
    """The ranks from `origin` up to `end`."""

    origin: float
    end: float
    is_test: bool


def choose_windows(
    rank: Rank, rows: np.ndarray, cuts: tuple[float, ...], share: float, has_test: bool
) -> tuple[Window, ...]:
    """Up to three, oldest first: the validation rows and the halves of the test rows.

    There are none if the first would have too little to learn from.
    With no test rows they are the three latest stretches of that share of the rows.
    """
    ranks = np.sort(rank(sample(rows, _SAMPLE_ROWS)))
    if has_test:
        tested = ranks[ranks >= cuts[-1]]
        origins = [*cuts, tested[len(tested) // 2]]
    else:
        share = min(share, 0.5 / _WINDOWS)  # The first trial needs half of the history.
        origins = [
            ranks[-max(1, round(back * share * len(ranks)))] for back in range(1, _WINDOWS + 1)
        ]
    origins = sorted({float(each) for each in origins if np.sum(ranks < each) >= _LEAST_HISTORY})
    if has_test and cuts[0] not in origins:
        return ()
    return tuple(
        Window(origin, end, has_test and origin >= cuts[-1])
        for origin, end in zip(origins, [*origins[1:], np.inf], strict=False)
    )


def with_origin_among(
    windows: tuple[Window, ...], rank: Rank, rows: np.ndarray
) -> tuple[Window, ...]:
    """The last window starts no earlier than halfway through those rows.

    They are an update's new ones: its last trial learns from some, and is judged on the others.
    """
    ranks, (*others, last) = np.sort(rank(sample(rows, _SAMPLE_ROWS))), windows
    origin = max(float(ranks[len(ranks) // 2]), last.origin)
    moved = (replace(each, end=origin) if each.end == last.origin else each for each in others)
    return (*moved, replace(last, origin=origin))


def trial_splits(rank: Rank, rows: np.ndarray, window: Window, share: float, seed: int) -> Splits:
    """The rows before a window, to learn from; and its own as the test rows."""
    cuts = [window.origin] if window.end == np.inf else [window.origin, window.end]
    history, ahead, *_ = partition(rank, rows, cuts, seed)
    train, validation = _with_validation(rank, history[:_MOST_TRIAL_ROWS], share, seed)
    return Splits(train, validation, ahead, ahead, rank)


def final_splits(rank: Rank, rows: np.ndarray, share: float, seed: int) -> Splits:
    train, validation = _with_validation(rank, rows, share, seed)
    return Splits(train, validation, rows[:0], rows[:0], rank)


def _with_validation(rank: Rank, rows: np.ndarray, share: float, seed: int) -> list[np.ndarray]:
    """Stretches from all over the history validate. The newest trains, since it matters most."""
    ranks = np.sort(rank(sample(rows, _SAMPLE_ROWS)))
    edges = np.unique(ranks[np.arange(_STRETCHES) * len(ranks) // _STRETCHES])
    rng = np.random.default_rng(seed)
    if len(edges) * share < 1:  # so few times that each must train
        by_row = ranks_at_random((), seed)
        held = np.argsort(by_row(rows)) < max(2, round(share * len(rows)))
        return [rng.permutation(rows[~held]), rng.permutation(rows[held])]
    # One from each run of stretches, at a random place so that no season lines up with them.
    count = min(max(2, round(share * len(edges))), len(edges) - 2)
    runs = np.array_split(np.arange(1, len(edges) - 1), count)
    validates = np.isin(np.arange(len(edges)), [rng.choice(run) for run in runs])

    def label(part: np.ndarray) -> np.ndarray:
        return validates[np.maximum(np.searchsorted(edges, rank(part), "right") - 1, 0)]

    return partition(label, rows, [0.5], seed)
