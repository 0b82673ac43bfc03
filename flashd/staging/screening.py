"""Which features of a wide table are worth a search's attention."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from flashd.data.encoding import Encoding
from flashd.fitting.least_squares import solved
from flashd.programs.program import Program
from flashd.staging.rows import RowSource

MOST_FEATURES = 512  # more than the terms of a chain, which could not use them all
_ROUNDS = 4  # each on what the features chosen so far leave, or near copies would fill the list
_CELLS, _LEAST_ROWS = 2**24, 2048  # so many rows show a correlation of a tenth among thousands


class Clues:
    """Features, ready to be compared with any residuals."""

    def __init__(self, features: np.ndarray) -> None:
        self.values = _standardised(features)
        self._squares = _standardised(np.square(self.values))

    def ranked(self, residuals: np.ndarray) -> np.ndarray:
        """The features, from the one that says most about the residuals of the first rows.

        A factor of a product may leave the residuals' mean alone, but it shows in their size.
        """
        rows = min(len(residuals), self.values.shape[1])
        sizes = np.abs(residuals - np.median(residuals))
        clues = _standardised(rankdata([residuals[:rows], sizes[:rows]], axis=1)).T
        promise = sum((each[:, :rows] @ clues) ** 2 for each in (self.values, self._squares))
        return np.argsort(-np.sum(promise, axis=1), kind="stable")


def screened(source: RowSource, train: np.ndarray, known: Sequence[Program]) -> Encoding:
    """With the most promising features, and those that the known formulas read."""
    encoding = source.encoding
    count = len(encoding.features)
    if count <= MOST_FEATURES:
        return encoding
    rows = source.rows(np.sort(train[: max(_LEAST_ROWS, _CELLS // count)]), training=True)
    clues, target = Clues(rows.features), _standardised(rows.target[None])[0].astype(np.float64)
    kept, residuals = np.zeros(count, bool), target
    for _ in range(_ROUNDS):
        ranked = clues.ranked(residuals)
        kept[ranked[~kept[ranked]][: MOST_FEATURES // _ROUNDS]] = True
        design = clues.values[kept].astype(np.float64)
        ridge = len(design)  # a row for each feature
        residuals = target - solved(design @ design.T, design @ target, ridge) @ design
    for formula in known:
        kept[formula.columns()] = True
    narrow = encoding.only(np.flatnonzero(kept).tolist())
    dropped = {each.column for each in encoding.features} - {
        each.column for each in narrow.features
    }
    reason = f"not used: not among the {MOST_FEATURES} features that bear most on the target"
    notes = tuple((name, reason if name in dropped else use) for name, use in encoding.notes)
    return replace(narrow, notes=notes)


def _standardised(lines: np.ndarray) -> np.ndarray:
    """In float32, from any magnitude."""
    out = np.empty(lines.shape, np.float32)
    for at in range(0, len(lines), 64):  # so many stay in the cache
        part = lines[at : at + 64] - lines[at : at + 64, :1].astype(np.float64)
        part /= np.abs(part).max(axis=1, keepdims=True) + 1e-300
        part -= part.mean(axis=1, keepdims=True)
        out[at : at + 64] = part / (np.sqrt(np.mean(part**2, axis=1, keepdims=True)) + 1e-30)
    return out
