"""Whether a model leaves a pattern: then rows that are alike have errors that are alike.

Nine rows in ten train, so they can show what the validation rows are too few for.
"""

import numpy as np

_ROWS, _NEIGHBOURS = 1536, 10
_BEYOND_CHANCE = 3.0  # standard errors


class Neighbours:
    def __init__(self, features: np.ndarray, copies: float) -> None:
        """`copies` is how often the table holds each row."""
        self._copies = copies
        ranks = np.array([np.searchsorted(np.sort(line), line) for line in features[:, :_ROWS]])
        points = (ranks / (ranks.std(axis=1, keepdims=True) + 1e-9)).astype(np.float32)
        points -= points.mean(axis=1, keepdims=True)
        distances = (points**2).sum(axis=0) - 2 * (points.T @ points)  # but for each row's own part
        np.fill_diagonal(distances, np.inf)
        count = min(_NEIGHBOURS, len(distances) - 1)
        self._nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]

    def share_errors(self, residuals: np.ndarray) -> bool:
        own = residuals[: len(self._nearest), None]
        others = residuals[self._nearest]
        products = np.where(own == others, 0, own * others)  # a copy of a row is no neighbour
        # Most pairs are counted from both ends.
        by_chance = np.sqrt(2 * np.sum(products**2)) * self._copies
        return bool(products.sum() > _BEYOND_CHANCE * by_chance)
