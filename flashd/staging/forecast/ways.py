"""The ways to forecast from a model of the past, and how far its trials say to trust each."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np
from scipy.special import softmax

from flashd.programs.primitives import MAX
from flashd.programs.program import Program, Programs, call, weighted_sum
from flashd.staging.forecast.trend import Trend


class Way(StrEnum):
    HELD = "chains, at their latest level"
    CARRIED = "chains, with the trend going on"
    TREND = "trend and seasons"


# Holding the level never goes far wrong, so the others must earn their weight: 5% less error than
# it doubles their odds, and their worst trial counts as much as their average one.
_ODDS = np.array([6.0, 1.0, 1.0])
_SHARPNESS = 16
_LEAST_TRUST = 0.01
_WILD = 5  # times the miss that one row in ten has


def are_wild(misses: np.ndarray) -> np.ndarray:
    """Rows such as a typing error or an unfinished last period, which must set no trend."""
    sizes = np.abs(misses)
    return sizes > _WILD * np.quantile(sizes, 0.9)


def trust(errors: Sequence[np.ndarray]) -> np.ndarray:
    """A weight for each way, from each trial's RMSE for each."""
    logs = np.log(np.array(errors or [np.ones(len(Way))]) + 1e-300)
    excess = logs - logs[:, :1]
    weights = softmax(np.log(_ODDS) - _SHARPNESS * (excess.mean(axis=0) + excess.max(axis=0)) / 2)
    weights[weights < _LEAST_TRUST] = 0
    return weights / weights.sum()


def forecasts(chains: Program, trend: Trend | None, never_negative: bool) -> Programs:
    """One for each way. Without a trend, all are the chains'."""
    if trend is None:
        return Programs.of([chains] * len(Way))
    carried = chains * trend.onward if trend.multiplies else chains + trend.onward
    onward = [call(MAX, each, 0.0) if never_negative else each for each in (carried, trend.program)]
    return Programs.of([chains, *onward])


def blend(ways: Programs, weights: np.ndarray) -> Program:
    return weighted_sum(ways.take(np.flatnonzero(weights)), weights[weights > 0], 0.0)
