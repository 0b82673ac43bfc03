"""A trend, its seasons and linear effects, fitted together by ridge regression.

The trend is a local linear one: a drift, changes of slope, and changes of level. Beyond the
history the last slope goes on and the level holds. How much of each to allow, how soon to forget,
and whether effects add or multiply is decided by forecasting the history from several origins.
"""

from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from flashd.fitting.least_squares import solved
from flashd.programs.primitives import EXP, MAX, MIN, RAMP
from flashd.programs.program import Program, Programs, call, variable, weighted_sum
from flashd.programs.reference import evaluate_all
from flashd.staging.forecast.seasons import Season
from flashd.staging.rows import Rows

_KNOTS, _TIMES_A_KNOT = 40, 3
_BLOCKS = 20  # of equal numbers of rows. Origins lie between them.
_ORIGINS, _HORIZON = range(10, 19), 2  # in blocks
_SHARPNESS = 5  # a setting with 15% more squared error than the best gets half of its weight
_ROWS_A_SAMPLE = 2000  # neighbours in time are alike, so more rows than this need more penalty
_LEFT_OUT = 1e9  # a penalty, in rows for each row
_LARGEST_LOG = 700.0


class _Setting(NamedTuple):
    drift: bool
    slope_window: float  # the shares of the history over which slope and level are smoothed
    level_window: float
    half_life: float  # of a row's weight, as a share of the history
    season_penalty: float  # in rows, on the first harmonic


_TRENDS = (
    *((False, np.inf, level) for level in (np.inf, 0.3, 0.1, 0.03)),
    *((True, np.inf, level) for level in (np.inf, 0.1, 0.03)),
    *((True, slope, level) for slope, level in ((0.15, np.inf), (0.06, np.inf), (0.1, 0.05))),
)
_SETTINGS = [
    _Setting(*trend, half_life, penalty)
    for trend, half_life, penalty in product(_TRENDS, (np.inf, 0.2), (0.02, 1.0))
]
_SMOOTH = _Setting(True, 0.15, 0.1, np.inf, 0.02)  # leaves every cycle in the residuals


class Trend(NamedTuple):
    program: Program  # the whole forecast
    onward: Program  # what the slope adds beyond the history; or, if it multiplies, its factor
    multiplies: bool


class History:
    """Rows in order of time, with their products summed by block, so that any fit is one solve.

    `time` is a feature's number, and `effects` are standardised.
    """

    def __init__(
        self,
        rows: Rows,
        time: int,
        seasons: Sequence[Season],
        effects: Sequence[Program],
        may_multiply: bool,
    ) -> None:
        self._rows, self._seasons, self._effects = rows, seasons, len(effects)
        self._times = times = rows.features[time]
        self._knots = knots = int(np.clip(len(np.unique(times)) // _TIMES_A_KNOT, 1, _KNOTS))
        self._age = age = (variable(time) - times[0]) * (1 / np.ptp(times))
        self._terms = Programs.of(
            [
                *(call(MAX, age - knot / knots, 0.0) for knot in range(knots)),
                *(call(RAMP, age * knots - knot) for knot in range(knots)),
                *(wave for season in seasons for wave in season.waves()),
                *effects,
            ]
        )
        self._design = np.vstack([evaluate_all(self._terms, rows.features), np.ones(len(times))])
        targets = np.array([rows.target, *([np.log(rows.target)] if may_multiply else [])])
        self._centres = targets.mean(axis=1)
        self._targets = targets - self._centres[:, None]  # as they are, and in logs
        edges = times[np.arange(_BLOCKS) * len(times) // _BLOCKS]
        self._starts = np.append(np.searchsorted(times, edges), len(times))
        blocks = list(map(slice, self._starts[:-1], self._starts[1:], strict=True))
        weighted = self._design * rows.weights
        self._grams = np.array([weighted[:, at] @ self._design[:, at].T for at in blocks])
        self._crosses = np.array([weighted[:, at] @ self._targets[:, at].T for at in blocks])

    def residuals(self) -> np.ndarray:
        return self._targets[-1] - self._fits([_SMOOTH], _BLOCKS)[0, :, -1] @ self._design

    def trend(self) -> Trend:
        """The settings' fits to all the rows, each weighted by how well it forecast."""
        origins = [at for at in _ORIGINS if 1 < self._starts[at] < self._starts[at + _HORIZON]]
        scores = np.zeros((len(_SETTINGS), len(self._targets)))
        for origin in origins:  # The later an origin, the more it is like the real one.
            scores += np.log(self._forecast_errors(origin)) * origin / sum(origins)
        in_logs = int(scores.min(axis=0).argmin())
        weights = softmax(-_SHARPNESS * scores[:, in_logs])
        fit = weights @ self._fits(_SETTINGS, _BLOCKS)[:, :, in_logs]
        total = weighted_sum(self._terms, fit[:-1], fit[-1] + self._shifts(fit, in_logs, _BLOCKS))
        onward = call(MAX, self._age - 1, 0.0) * fit[: self._knots].sum()
        if in_logs:
            total, onward = (call(EXP, call(MIN, each, _LARGEST_LOG)) for each in (total, onward))
        return Trend(total, onward, bool(in_logs))

    def _fits(self, settings: Sequence[_Setting], origin: int) -> np.ndarray:
        """[setting, term, link], from the blocks before the origin."""
        history = self._times[self._starts[origin] - 1] - self._times[0]

        @cache
        def sums(half_life: float) -> list[np.ndarray]:
            memory = 0.5 ** (np.arange(origin)[::-1] / (_BLOCKS * half_life))
            return [np.tensordot(memory, each[:origin], 1) for each in (self._grams, self._crosses)]

        def fit(setting: _Setting) -> np.ndarray:
            gram, cross = sums(setting.half_life)
            return solved(gram, cross, self._penalties(setting, history))

        return np.array(list(map(fit, settings)))

    def _penalties(self, setting: _Setting, history: float) -> np.ndarray:
        """Those on the trend integrate the squares of its first and second derivatives."""
        rows, knots = self._rows.weights.sum(), self._knots
        samples = 1 + rows / _ROWS_A_SAMPLE
        waves = [
            np.repeat(np.arange(1, season.harmonics + 1) ** 2, 2)
            * (setting.season_penalty * samples if season.needed <= history else np.inf)
            for season in self._seasons
        ]
        penalties: list[ArrayLike] = [
            [1e-6 * rows if setting.drift else np.inf],
            np.full(knots - 1, rows * knots * setting.slope_window**4),
            np.full(knots, rows * knots * setting.level_window**2),
            *waves,
            np.full(self._effects, samples),
            [1e-9],
        ]
        return np.minimum(np.concatenate(penalties), _LEFT_OUT * rows)

    def _shifts(self, fits: np.ndarray, in_logs: int, origin: int) -> np.ndarray:
        """What to add to each fit's sum. One in logs must also be raised from median to mean."""
        if not in_logs:
            return np.full(fits.shape[:-1], self._centres[0])
        past = slice(0, self._starts[origin], 1 + self._starts[origin] // 512)
        misses = self._targets[1, past] - fits @ self._design[:, past]
        shares = self._rows.weights[past] / self._rows.weights[past].sum()
        ratios = np.exp(np.minimum(misses - (misses @ shares)[..., None], 5))
        return self._centres[1] + np.log(ratios @ shares)

    def _forecast_errors(self, origin: int) -> np.ndarray:
        """Mean squares [setting, link] over the blocks that follow the origin."""
        window = slice(self._starts[origin], self._starts[origin + _HORIZON])
        fits, errors = self._fits(_SETTINGS, origin), []
        actual, weights = self._rows.target[window], self._rows.weights[window]
        unit = np.abs(self._targets[0]).max() or 1.0
        for in_logs in range(len(self._targets)):
            sums = fits[:, :, in_logs] @ self._design[:, window]
            sums += self._shifts(fits[:, :, in_logs], in_logs, origin)[:, None]
            forecasts = np.exp(np.minimum(sums, _LARGEST_LOG)) if in_logs else sums
            misses = np.clip(forecasts - actual, -1e6 * unit, 1e6 * unit) / unit
            errors.append(np.average(misses**2, axis=1, weights=weights))
        return np.transpose(errors) + 1e-20
