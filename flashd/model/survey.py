"""Places the rows of a prediction in a model's profile, as they pass."""

from collections.abc import Sequence
from operator import add
from typing import NamedTuple

import numpy as np

from flashd.jit import jit
from flashd.model.profile import EDGES, Bins, Profile

_MOST_COUNTED = 1024  # rows of one batch. All of them are checked against the ranges.
_MOST_CAUSES = 4  # columns that are named for one row
_GOLDEN = (5**0.5 - 1) / 2  # steps of this share fall in with no pattern of the rows
_NO_CAUSES = np.zeros(0, np.int64)


class Sighting(NamedTuple):
    """Of some rows."""

    counts: np.ndarray  # [column, bin]: of the profile's inputs, and then of its predictions
    rows: int
    counted: int  # the rows that stood for all

    def plus(self, other: Sighting) -> Sighting:
        return Sighting(*map(add, self, other, strict=True))


class Survey:
    """`places` are those of the profile's inputs among the features that it will be shown."""

    def __init__(self, profile: Profile, places: np.ndarray) -> None:
        self._places = places
        self._inputs, self._predictions = _limits(profile.inputs), _limits(profile.predictions)
        self._outputs = np.arange(len(profile.predictions))
        self._shape = len(places) + len(self._outputs), EDGES + 1

    def blank(self, rows: int) -> tuple[Sighting, np.ndarray]:
        """With each row's cause: 0, or a code for the columns in which it is unfamiliar."""
        counted = min(rows, _MOST_COUNTED)
        return Sighting(np.zeros(self._shape), rows, counted), np.zeros(rows, np.int64)

    def see_inputs(self, features: np.ndarray, counts: np.ndarray, causes: np.ndarray) -> None:
        _see(features, self._places, self._inputs, counts, causes)

    def see_predictions(self, predictions: np.ndarray, counts: np.ndarray) -> None:
        _see(predictions, self._outputs, self._predictions, counts[len(self._places) :], _NO_CAUSES)


def columns_of(cause: int, inputs: Sequence[Bins]) -> tuple[str, ...]:
    names = []
    while cause:
        cause, place = divmod(cause, len(inputs) + 1)
        names.append(inputs[place - 1].name)
    return tuple(reversed(names))


def _limits(columns: Sequence[Bins]) -> np.ndarray:
    """[column]: its edges, and then its range."""
    limits = np.full((len(columns), EDGES + 2), np.inf)
    for line, bins in zip(limits, columns, strict=True):
        line[: len(bins.edges)], line[EDGES:] = bins.edges, (bins.low, bins.high)
        if bins.is_order:
            line[EDGES:] = -np.inf, np.inf
    return limits


@jit
def _see(
    lines: np.ndarray,
    places: np.ndarray,
    limits: np.ndarray,
    counts: np.ndarray,
    causes: np.ndarray,
) -> None:
    rows, base = lines.shape[1], len(places) + 1
    counted = np.arange(min(rows, _MOST_COUNTED))
    if rows > _MOST_COUNTED:
        for turn in range(_MOST_COUNTED):
            counted[turn] = int(turn * _GOLDEN % 1 * rows)
    for column in range(len(places)):
        values, edges = lines[places[column]], limits[column]
        low, high, outside = edges[EDGES], edges[EDGES + 1], 0
        for row in range(len(causes)):
            outside += (values[row] < low) | (values[row] > high)
        for row in range(len(causes) if outside else 0):
            is_outside = values[row] < low or values[row] > high
            if is_outside and causes[row] < base ** (_MOST_CAUSES - 1):
                causes[row] = causes[row] * base + column + 1
        for place in counted:
            value, below = values[place], 0
            for edge in range(EDGES):
                below += edges[edge] < value
            counts[column, below] += rows / len(counted)
