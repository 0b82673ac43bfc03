"""How good predictions are, beside those of guessing."""

from dataclasses import dataclass

import numpy as np

_LEAST_CHANCE = 1e-15


@dataclass(frozen=True)
class Measure:
    name: str
    value: float
    baseline: float  # of the best constant on the training rows


def log_loss(chances: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> float:
    """`chances` is [class, row], and `classes` holds each row's number."""
    own = np.take_along_axis(chances, classes[None], 0)[0]
    return float(np.average(-np.log(np.maximum(own, _LEAST_CHANCE)), weights=weights))


def class_measures(
    chances: np.ndarray, classes: np.ndarray, weights: np.ndarray, shares: np.ndarray
) -> tuple[Measure, ...]:
    """`shares` are those of the classes in training. AUC is the mean of each against the rest."""
    guess = np.broadcast_to(shares[:, None], chances.shape)
    losses = (log_loss(each, classes, weights) for each in (chances, guess))
    hits = (np.average(each.argmax(0) == classes, weights=weights) for each in (chances, guess))
    present = np.unique(classes)
    areas = [_auc(chances[at], classes == at, weights) for at in present if len(present) > 1]
    return (
        Measure("log loss", *losses),
        *([Measure("AUC", float(np.mean(areas)), 0.5)] if areas else []),
        Measure("accuracy", *map(float, hits)),
    )


def _auc(scores: np.ndarray, is_in: np.ndarray, weights: np.ndarray) -> float:
    ranks = np.unique(scores, return_inverse=True)[1]
    inside, outside = (np.bincount(ranks, weights * each) for each in (is_in, ~is_in))
    return float(inside @ (outside.cumsum() - outside / 2) / (inside.sum() * outside.sum()))
