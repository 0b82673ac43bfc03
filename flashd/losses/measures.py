"""How good predictions are, beside those of guessing."""

from dataclasses import dataclass

import numpy as np

LEAST_CHANCE = 1e-15


@dataclass(frozen=True)
class Measure:
    name: str
    value: float
    baseline: float  # of the best constant on the training rows


def log_loss(chances: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> float:
    """`chances` is [class, row], and `classes` holds each row's number."""
    own = np.take_along_axis(chances, classes[None], 0)[0]
    return float(np.average(-np.log(np.maximum(own, LEAST_CHANCE)), weights=weights))


def class_measures(
    chances: np.ndarray, classes: np.ndarray, weights: np.ndarray, shares: np.ndarray
) -> tuple[Measure, ...]:
    """`shares` are those of the classes in training."""
    guess = np.broadcast_to(shares[:, None], chances.shape)
    losses = (log_loss(each, classes, weights) for each in (chances, guess))
    hits = (np.average(each.argmax(0) == classes, weights=weights) for each in (chances, guess))
    area = mean_auc(chances, classes, weights)
    return (
        Measure("log loss", *losses),
        *([] if area is None else [Measure("AUC", area, 0.5)]),
        Measure("accuracy", *map(float, hits)),
    )


def mean_auc(chances: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> float | None:
    """Of each class against the rest. None unless the rows hold two classes."""
    present = np.unique(classes)
    if len(present) < 2:
        return None
    return float(np.mean([_auc(chances[at], classes == at, weights) for at in present if at >= 0]))


def _auc(scores: np.ndarray, is_in: np.ndarray, weights: np.ndarray) -> float:
    ranks = np.unique(scores, return_inverse=True)[1]
    inside, outside = (np.bincount(ranks, weights * each) for each in (is_in, ~is_in))
    return float(inside @ (outside.cumsum() - outside / 2) / (inside.sum() * outside.sum()))
