"""What comes round in a series, as waves."""

from typing import NamedTuple

import numpy as np

from flashd.data.features import DAY, Calendar, Feature
from flashd.programs.primitives import COS, SIN
from flashd.programs.program import Program, call, variable
from flashd.staging.forecast.periods import MOST_HARMONICS, usual_step

_YEAR = 365.25 * DAY
# For a calendar part: its cycle in its own units and in seconds, and the history that shows it.
_CYCLES = {
    "hour": (24, DAY, 2 * DAY),
    "weekday": (7, 7 * DAY, 13 * DAY),
    "yearday": (365.25, _YEAR, 0.8 * _YEAR),
}


class Season(NamedTuple):
    angle: Program  # goes once round in each cycle
    period: float  # in units of time
    needed: float  # the history from which on it can be told from the trend
    harmonics: int

    def waves(self, most: int = MOST_HARMONICS) -> list[Program]:
        orders = range(1, min(self.harmonics, most) + 1)
        return [call(op, self.angle * order) for order in orders for op in (SIN, COS)]


def season_of_period(time: int, period: float, times: np.ndarray) -> Season:
    angle = (variable(time) - times.max()) * (2 * np.pi / period)
    return Season(angle, period, period, _harmonics(period, times))


def calendar_seasons(features: tuple[Feature, ...], time: int, times: np.ndarray) -> list[Season]:
    """The day, week and year of feature `time`, where the times are fine and long enough."""
    seasons = []
    for index, feature in enumerate(features):
        is_own = isinstance(feature, Calendar) and feature.column == features[time].column
        if is_own and (cycle := _CYCLES.get(feature.part)):  # type: ignore[union-attr]
            length, period, needed = cycle
            if (harmonics := _harmonics(period, times)) and needed <= np.ptp(times):
                angle = variable(index) * (2 * np.pi / length)
                seasons.append(Season(angle, period, needed, harmonics))
    return seasons


def _harmonics(period: float, times: np.ndarray) -> int:
    """A wave needs two steps of time, give or take an uneven calendar."""
    return int(min(period / usual_step(times) / 2 + 0.25, MOST_HARMONICS))
