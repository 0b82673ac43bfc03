"""Finds a series' time, seasons and drifting columns, and fits its trend with them."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from flashd.data.columns import find
from flashd.data.splits import Splits, numbers
from flashd.programs.program import Program, Programs, variable
from flashd.programs.reference import evaluate_all
from flashd.staging.forecast.periods import find_periods
from flashd.staging.forecast.seasons import calendar_seasons, season_of_period
from flashd.staging.forecast.trend import History, Trend
from flashd.staging.options import TrainingOptions
from flashd.staging.rows import Rows, RowSource
from flashd.staging.views import standardised

_ROWS = 16_384
_LEAST_TIMES = 3
_MOST_EFFECTS = 48  # they only keep the trend from taking the credit; chains do the rest
_DRIFTING = 0.9  # a rank correlation with time


def learn_trend(
    source: RowSource, options: TrainingOptions, splits: Splits, standard: Sequence[Program]
) -> tuple[Trend | None, list[Program]]:
    """The trend, if the time is an input; and a pair of waves for each season."""
    assert options.split_by is not None
    every = -(-(len(splits.train) + len(splits.validation)) // source.affordable(_ROWS))
    chosen = np.concatenate([splits.train[::every], splits.validation[::every]])
    times = numbers(source.table, options.split_by, chosen)
    order = np.argsort(times, kind="stable")
    order = order[np.isfinite(times[order])]
    rows, times = source.rows(chosen[order], training=True), times[order]
    is_input = find(source.table, options.split_by).name in dict(source.encoding.schema)
    matching = np.flatnonzero((rows.features == times).all(axis=1))
    if not (is_input and len(matching) and len(np.unique(times)) >= _LEAST_TIMES):
        return None, []

    time, features = int(matching[0]), source.encoding.features
    of_time = np.array([each.column == features[time].column for each in features])
    effects = _effects(rows, times, of_time, standard)
    may_multiply = options.allows("exp") and rows.target.min() > 0
    has_waves = options.allows("sin", "cos")
    seasons = calendar_seasons(features, time, times) if has_waves else []
    history = History(rows, time, seasons, effects, may_multiply)
    known = [season.period for season in seasons]
    if has_waves and (periods := find_periods(times, history.residuals(), known)):
        seasons += [season_of_period(time, period, times) for period in periods]
        history = History(rows, time, seasons, effects, may_multiply)
    return history.trend(), [wave for season in seasons for wave in season.waves(1)]


def _effects(
    rows: Rows, times: np.ndarray, of_time: np.ndarray, standard: Sequence[Program]
) -> list[Program]:
    """The inputs that bear most on the target. One that drifts is not held to its past range.

    One that never turns back, such as the year, is only a clock: the trend stands for it.
    """
    ranks = rankdata(np.vstack([times, rows.features]), axis=1) - (len(times) + 1) / 2
    norms = np.linalg.norm(ranks, axis=1)
    drifts = np.abs(ranks[1:] @ ranks[0]) > _DRIFTING * norms[1:] * norms[0]
    moves = np.diff(rows.features, axis=1)
    is_clock = of_time | drifts & ((moves.min(axis=1) >= 0) | (moves.max(axis=1) <= 0))
    effects = [each for each in standard if not (drifts | is_clock)[each.columns()[0]]]
    effects += [
        standardised(variable(feature), rows.features[feature])
        for feature in np.flatnonzero(drifts & ~is_clock).tolist()
    ]
    outputs = evaluate_all(Programs.of(effects), rows.features)
    strengths = np.abs(outputs @ (rankdata(rows.target) - (len(times) + 1) / 2))
    return [effects[at] for at in np.sort(np.argsort(-strengths, kind="stable")[:_MOST_EFFECTS])]
