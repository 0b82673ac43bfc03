"""Finds a series' time, seasons and drifting columns, and fits its trend with them."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from flashd.data.columns import find
from flashd.data.encoding import Encoding
from flashd.data.features import Calendar
from flashd.data.splits import Splits, numbers
from flashd.programs.program import Program, Programs, variable
from flashd.programs.reference import evaluate_all
from flashd.staging.forecast.periods import find_periods
from flashd.staging.forecast.seasons import calendar_seasons, season_of_period
from flashd.staging.forecast.trend import History, Trend
from flashd.staging.forecast.ways import are_wild
from flashd.staging.options import TrainingOptions
from flashd.staging.rows import Rows, RowSource
from flashd.staging.views import standardised

_ROWS = 16_384
_LEAST_TIMES = 3
_MOST_EFFECTS = 48  # they only keep the trend from taking the credit; chains do the rest
_DRIFTING = 0.9  # a rank correlation with time
_EVEN = 1.2  # the longest run of one value over the usual one, of a column that counts time


def without_first_cycles(source: RowSource, time: str, splits: Splits) -> Encoding:
    """Drops a month, a day of the year or the like that has not yet come round.

    So far it has only risen with the time, so a formula would take it for the trend, and fall
    with it on the first of January.
    """
    (rows, times), encoding = _in_order(source, time, splits), source.encoding
    if len(times) < _LEAST_TIMES or find(source.table, time).name not in dict(encoding.schema):
        return encoding
    values = rows.features
    is_part = np.array([isinstance(each, Calendar) for each in encoding.features], bool)
    # A column of the user's own may be one, if it counts up as evenly as the time does.
    is_small_count = ((values % 1 == 0) & (values >= 0) & (values <= 366)).all(axis=1)
    may_cycle = is_part | is_small_count & np.array([_is_even(line) for line in values], bool)
    rises = np.diff(values, axis=1).min(axis=1) >= 0
    is_time = (values == times).all(axis=1)
    return encoding.only(np.flatnonzero(is_time | ~(may_cycle & rises)).tolist())


def _is_even(values: np.ndarray) -> bool:
    runs = np.unique(values, return_counts=True)[1]
    return len(runs) > 3 and bool(runs.max() <= _EVEN * np.median(runs) + 1)


def _likeness(features: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Each feature's rank correlation with the time."""
    ranks = rankdata(np.vstack([times, features]), axis=1) - (len(times) + 1) / 2
    norms = np.linalg.norm(ranks, axis=1) + 1e-9
    return ranks[1:] @ ranks[0] / (norms[1:] * norms[0])


def _in_order(source: RowSource, time: str, splits: Splits) -> tuple[Rows, np.ndarray]:
    """A sample of the history, and its times."""
    every = -(-(len(splits.train) + len(splits.validation)) // source.affordable(_ROWS))
    chosen = np.concatenate([splits.train[::every], splits.validation[::every]])
    times = numbers(source.table, time, chosen)
    order = np.argsort(times, kind="stable")
    order = order[np.isfinite(times[order])]
    return source.rows(chosen[order], training=True), times[order]


def learn_trend(
    source: RowSource, options: TrainingOptions, splits: Splits, standard: Sequence[Program]
) -> tuple[Trend | None, list[Program]]:
    """The trend, if the time is an input; and a pair of waves for each season."""
    assert options.split_by is not None
    rows, times = _in_order(source, options.split_by, splits)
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
    if (wild := are_wild(history.residuals())).any():
        rows = rows._replace(weights=np.where(wild, 1e-12, 1) * rows.weights)
        history = History(rows, time, seasons, effects, may_multiply)
    known = [season.period for season in seasons]
    if has_waves and (periods := find_periods(times, history.residuals() * ~wild, known)):
        seasons += [season_of_period(time, period, times) for period in periods]
        history = History(rows, time, seasons, effects, may_multiply)
    return history.trend(), [wave for season in seasons for wave in season.waves(1)]


def _effects(
    rows: Rows, times: np.ndarray, of_time: np.ndarray, standard: Sequence[Program]
) -> list[Program]:
    """The inputs that bear most on the target. One that drifts is not held to its past range.

    One that never turns back, such as the year, is only a clock: the trend stands for it.
    """
    drifts = np.abs(_likeness(rows.features, times)) > _DRIFTING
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
