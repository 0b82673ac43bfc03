"""Whether the rows that a model has lately been asked about are like those of its training.

Shares are compared by Cohen's h, the difference of their arcsines. Its noise depends on the
numbers of rows alone, so one bar serves common values and rare ones.
"""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import NormalDist

import numpy as np

from flashctl.table import Kind
from flashctl.words import DATED_SECONDS
from flashd.model.contents import Contents
from flashd.model.profile import EDGES, Bins
from flashd.model.survey import Sighting

_HORIZON = 500  # rows, over which an earlier one's weight falls by e. It is like a window of 1,000.
_LEAST_DISTANCE = 0.2  # Cohen's "small". A normal column moved by half a deviation has 0.4.
_FALSE_ALARMS = 1e-4  # the chance of any, if nothing has changed
_LEAST_ROWS = 30


@dataclass(frozen=True)
class Shift:
    """The part of a column's values whose share has changed most."""

    name: str
    is_prediction: bool
    distance: float
    alarm: bool
    part: str  # in words
    training_share: float
    recent_share: float


class Recent:
    """The shares of the bins among the latest rows, in fixed memory."""

    def __init__(self, model: Contents) -> None:
        self._profile = model.profile
        self._times = {name for name, kind in model.encoding.schema if kind == Kind.TIME}
        self._shares: np.ndarray | float = 0.0  # which add up to `_weight`
        self._weight = self._noise = 0.0

    @property
    def rows(self) -> int:
        """As many rows of equal weight would tell as much."""
        return round(self._weight**2 / self._noise) if self._noise else 0

    def add(self, sighting: Sighting) -> None:
        """Its rows weigh alike, so that the order of a file does not count."""
        if weight := -math.expm1(-sighting.rows / _HORIZON):
            self._shares = self._shares * (1 - weight) + sighting.counts * (weight / sighting.rows)
            self._weight += weight * (1 - self._weight)
            self._noise = self._noise * (1 - weight) ** 2 + weight**2 / sighting.counted

    def shifts(self) -> list[Shift]:
        profile = self._profile
        if not (profile and self.rows and (columns := (*profile.inputs, *profile.predictions))):
            return []
        deviations = -NormalDist().inv_cdf(_FALSE_ALARMS / (4 * EDGES * len(columns)))
        bar = max(deviations * math.sqrt(1 / self.rows + 1 / profile.rows), _LEAST_DISTANCE)
        shifts = []
        for at, bins in enumerate(columns):
            if bins.is_order:
                continue
            is_prediction = at >= len(profile.inputs)
            recent = np.asarray(self._shares)[at, : len(bins.shares)] / self._weight
            shares = np.array([bins.shares, recent])
            if bins.texts is None:
                shares = np.hstack([shares.cumsum(axis=1), shares])
            distances = 2 * np.abs(np.subtract(*np.arcsin(np.sqrt(shares.clip(0, 1)))))
            distance = float(distances[worst := int(distances.argmax())])
            part = _part(bins, worst, not is_prediction and bins.name in self._times)
            alarm = distance > bar and self.rows >= _LEAST_ROWS
            found = shares[:, worst].clip(0, 1).tolist()
            shifts.append(Shift(bins.name, is_prediction, distance, alarm, part, *found))
        return shifts


def _part(bins: Bins, place: int, is_time: bool) -> str:
    """Of numbers, the places first count all the bins up to one, and then each alone."""
    if bins.texts is not None:
        return [*map(repr, bins.texts), "missing", "rare or new"][place]
    edges = [_shown(edge, is_time) for edge in bins.edges]
    is_alone, place = divmod(place, len(bins.shares))
    if place == len(edges):
        return f"above {edges[-1]}" if is_alone else "any"
    if not place:
        return f"below {edges[0]}"
    return f"above {edges[place - 1]} up to {edges[place]}" if is_alone else f"up to {edges[place]}"


def _shown(value: float, is_time: bool) -> str:
    if is_time and abs(value) < DATED_SECONDS:
        return f"{datetime.fromtimestamp(value, UTC):%Y-%m-%d %H:%M}"
    return f"{value if abs(value) > 1e-290 else 0:.6g}"
