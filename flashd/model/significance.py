"""Whether one model's losses differ from another's by more than chance."""

import numpy as np

_MOST_RUNS = 128


class Differences:
    """Of two models' losses on the same rows, which come in batches.

    Neighbouring rows may share their luck, as in time or in groups. So the noise is also measured
    on runs of rows, and the larger p-value counts.
    """

    def __init__(self) -> None:
        self._rows, self._run_length = 0, 1
        self._runs = np.zeros((2, _MOST_RUNS))  # the weights, and the weighted differences
        self._products = np.zeros((2, 2))  # of those, over single rows

    def add(self, differences: np.ndarray, weights: np.ndarray) -> None:
        lines = np.array([weights, weights * differences.clip(-1e100, 1e100)])
        self._products += lines @ lines.T
        places = self._rows + np.arange(len(weights))
        self._rows += len(weights)
        while self._rows > self._run_length * _MOST_RUNS:
            merged = self._runs.reshape(2, -1, 2).sum(axis=2)
            self._runs, self._run_length = np.hstack([merged, 0 * merged]), 2 * self._run_length
        self._runs += [np.bincount(places // self._run_length, each, _MOST_RUNS) for each in lines]

    @property
    def mean(self) -> float:
        weight, total = self._runs.sum(axis=1)
        return float(total / weight)

    @property
    def p_value(self) -> float:
        """Two-sided, by Student's t."""
        from scipy.special import stdtr

        runs, centred = -(-self._rows // self._run_length), np.array([-self.mean, 1])
        if runs < 2 or not self.mean:
            return 1.0
        values = []
        for products, count in ((self._products, self._rows), (self._runs @ self._runs.T, runs)):
            noise = np.sqrt(max(centred @ products @ centred, 0) * count / (count - 1))
            values.append(2 * stdtr(count - 1, -abs(self._runs[1].sum()) / (noise + 1e-300)))
        return float(max(values))
