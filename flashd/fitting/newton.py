"""Newton's method under any loss: least squares on each row's own step, over and over."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from flashd.fitting.least_squares import solved
from flashd.losses.loss import Loss

_LENGTHS, _GROWTH, _LONGEST = (1.0, 0.4, 0.1), 2.5, 30
_MOST_STEPS = 25
_LEAST_GAIN = 0.02  # in mean losses of a row, which is far less than chance gives a constant


def step_length(
    cost_at: Callable[[float], float], to_beat: float, has_kink: bool
) -> tuple[float, float]:
    """The share of Newton's step to take, which may be 0, and the cost there.

    A step may overshoot. At a kink the curvature is a guess, so it may fall far short too.
    """
    for length in _LENGTHS:
        if (cost := cost_at(length)) < to_beat:
            break
    else:
        return 0.0, to_beat
    while has_kink and 1 <= length < _LONGEST and (further := cost_at(_GROWTH * length)) < cost:
        length, cost = _GROWTH * length, further
    return length, cost


class Aim(NamedTuple):
    """Standardised targets and their weights, under a loss."""

    loss: Loss
    targets: np.ndarray
    weights: np.ndarray

    def total(self, scores: np.ndarray) -> float:
        return float(self.weights @ self.loss.values(self.targets, scores))

    def working(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Targets and weights whose squared error is like the loss, near those scores."""
        steps, curvatures = self.loss.newton(self.targets, scores)
        return scores + steps, curvatures * self.weights

    def minimised(
        self,
        values: np.ndarray,
        scores_at: Callable[[np.ndarray], np.ndarray],
        proposed: Callable[[np.ndarray, np.ndarray], np.ndarray],
        penalties: np.ndarray | float = 0.0,
        most_steps: int = _MOST_STEPS,
    ) -> np.ndarray:
        """`proposed` gives better values by least squares, from some and their scores."""
        scores, step = {0.0: scores_at(values)}, np.zeros(len(values))  # by the length of the step

        def cost_at(length: float) -> float:
            scores[length] = scores_at(moved := values + length * step)
            return self.total(scores[length]) + np.sum(penalties * moved**2)

        cost = self.total(scores[0]) + np.sum(penalties * values**2)
        for _ in range(most_steps):
            step, before = proposed(values, scores[0]) - values, cost
            length, cost = step_length(cost_at, cost, self.loss.has_width)
            if length:
                values, scores = values + length * step, {0.0: scores[length]}
            if before - cost <= _LEAST_GAIN * cost / len(self.targets):
                break
        return values

    def linear_scores(self, features: np.ndarray, ridge: float, most_steps: int) -> np.ndarray:
        """Of a linear model, with the ridge in rows of the first curvature."""
        design = features / (np.abs(features).max(axis=1, keepdims=True) + 1e-300)
        design -= design.mean(axis=1, keepdims=True)
        design /= design.std(axis=1, keepdims=True) + 1e-300
        design = np.vstack([design, np.ones(len(self.targets))])
        usual = self.working(np.zeros(len(self.targets)))[1].mean() or 1.0
        penalties = usual * np.append(np.full(len(features), ridge), 1e-9)

        def proposed(_: np.ndarray, scores: np.ndarray) -> np.ndarray:
            targets, weights = self.working(scores)
            rooted = design * np.sqrt(weights)
            return solved(rooted @ rooted.T, design @ (weights * targets), penalties)

        start = np.zeros(len(design))
        return self.minimised(start, design.T.dot, proposed, penalties, most_steps) @ design
