"""Scales for intervals: larger where the noise is, and away from the training rows.

Each is a program of the features and of the prediction, which is the variable after them.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from scipy.stats import t as student

from flashd.backends.code import assemble
from flashd.fitting.least_squares import solved
from flashd.laws.law import Law
from flashd.laws.noise import likeliest, plausible_noises
from flashd.laws.observations import Observations
from flashd.model.contents import Spread
from flashd.model.model import calibrate
from flashd.programs.primitives import EXP, LOG, MAX, MIN, RAMP, SQRT, SQUARE
from flashd.programs.program import Program, Programs, call, constant, variable, weighted_sum
from flashd.programs.reference import evaluate, evaluate_all
from flashd.staging.job_data import JobData
from flashd.staging.rows import Rows

_LEVEL = 0.85  # the quantile of the errors' sizes that the noise follows
_DENSITY = 0.35  # of the log of an error's size there, which sets the length of Newton's steps
_KNOTS_OF_THE_PREDICTION = (0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 1)
_KNOTS_OF_A_FEATURE = (0, 0.25, 0.5, 0.75, 1)
_MOST_FEATURES, _BEYOND_CHANCE = 4, 20.0  # a chi-squared of 3 degrees, which one in 6,000 reaches
_RIDGE, _STEPS = 3.0, 12
_LEAST_SHARE = 1e-3  # of the usual error, below which a smaller one says no more
_RATE_ERROR = 0.1  # as a share of the rate: a guess, since the noise of single rows hides it
_ROWS_TO_TRUST_RANKS = 100
_FARTHEST_RIVAL = 1e3  # spreads of the target; also for a rival that is undefined on a row


def noise_of(features: np.ndarray, predictions: np.ndarray, errors: np.ndarray) -> Program:
    """A quantile regression of the errors' sizes, in logs, on the prediction and a few features."""
    columns, sizes = np.vstack([features, predictions]), np.abs(errors)
    if not (usual := np.median(sizes[sizes > 0]) if sizes.any() else 0):
        return constant(1.0)
    logs = np.log(np.maximum(sizes, _LEAST_SHARE * np.quantile(sizes[sizes > 0], 0.1)) / usual)
    ramps = _ramps(len(features), predictions, _KNOTS_OF_THE_PREDICTION)
    scale, left = _fitted(ramps, columns, logs)
    scores = np.array([_unevenness(values, left > 0) for values in features])
    if telling := [
        at for at in np.argsort(-scores)[:_MOST_FEATURES] if scores[at] > _BEYOND_CHANCE
    ]:
        ramps += [ramp for at in telling for ramp in _ramps(at, features[at], _KNOTS_OF_A_FEATURE)]
        scale, _ = _fitted(ramps, columns, logs)
    return call(EXP, scale) * usual


def growing(noise: Program, prediction: int, highest: float, power: float) -> Program:
    """As that power of a prediction beyond the highest, to which the error of a rate adds."""
    times = call(MAX, variable(prediction) * (1 / highest), 1.0)
    return noise * call(EXP, call(LOG, times) * power) + (times - 1.0) * (highest * _RATE_ERROR)


def beyond_range(data: JobData, slopes: Mapping[int, float]) -> Program:
    """A variance: by feature, the error for each whole range by which a row lies outside."""
    total, (lows, highs) = constant(0.0), data.plan.box.reshape(2, -1)
    for feature, slope in slopes.items():
        low, high, value = lows[feature], highs[feature], variable(feature)
        if slope and high > low:
            outside = call(MAX, call(MAX, value - high, constant(low) - value), 0.0)
            total += call(SQUARE, outside * (slope / (high - low)))
    return total


def calibrated(
    data: JobData,
    steps: Programs,
    features: np.ndarray,
    predictions: np.ndarray,
    errors: np.ndarray,
) -> Spread:
    """Split-conformal: the errors, of rows that were held out, in the scales that they get."""
    scales = data.devices.predict(assemble(steps), np.vstack([features, predictions]))
    with np.errstate(all="ignore"):
        return _compact(steps, len(features), calibrate(np.where(errors == 0, 0, errors / scales)))


def scale_from(
    noise: Program, variance: Program, unit: float, before: Programs | None = None
) -> Programs:
    """`variance` is in squares of the unit."""
    last = Programs.of([call(SQRT, call(SQUARE, noise * (1 / unit)) + variance) * unit])
    return Programs.joined([before, last]) if before else last


def of_law(
    data: JobData, observations: Observations, law: Law, rivals: Sequence[Law]
) -> tuple[Spread, np.ndarray]:
    """For one that has learnt from every row, and its errors when each row is left out.

    The scale adds the noise, what its constants leave open, and how far its rivals differ.
    """
    features, unit, count = observations.features, observations.unit, len(observations.features)
    own = law.curve.fixed_at(law.curve.values)
    levels = data.devices.predict(assemble(Programs.of([own])), features)
    residuals, noise = levels - observations.target, law.noise
    if data.options.weighing:  # A new row has no error bar, so the prediction must stand in.
        unweighted = Observations(
            features, observations.target, np.ones(len(levels)), observations.box
        )
        noise = likeliest(plausible_noises(observations.target), unweighted, levels)
    spreads, free = noise.spreads(levels), max(observations.count - len(law.curve.values), 1)
    size = np.hypot.reduce(np.hypot(residuals, observations.rounding) / spreads)
    size /= np.sqrt(free * observations.copies)
    relative = call(SQUARE, variable(count) * (1 / (noise.floor or 1))) + 1.0
    shape = call(EXP, call(LOG, relative) * (noise.power / 2)) * noise.floor**noise.power
    before = law.variance(count + 1, unit)
    variance = variable(count + before.number) + _disagreement(own, law, rivals, observations)
    steps = scale_from(shape * size if noise.power else constant(size), variance, unit, before)

    left_out = errors_left_out(data, observations, law)
    if observations.count >= _ROWS_TO_TRUST_RANKS:
        return calibrated(data, steps, features, levels, left_out), calibrate(left_out)
    ranks = student.ppf(0.5 + np.arange(1, 1000) / 2000, free)
    typical = np.hypot.reduce(left_out) / np.sqrt(len(left_out))
    return _compact(steps, count, ranks), ranks * typical


def optimism_of_line(data: JobData, rows: Rows, line: Program) -> float:
    """About how much its errors would grow if each row were left out of its fit.

    A ridge has fewer degrees of freedom than slopes, by the share that it shrinks them to.
    """
    scores = (evaluate(line, rows.features) - data.target.centre) / data.target.spread
    targets, weights = data.aim(rows).working(scores)
    scores -= np.average(scores, weights=weights)
    share = np.clip(weights @ scores**2 / (weights @ (scores * targets) or 1), 0, 1)
    return float(len(scores) / max(len(scores) - 1 - share * len(line.columns()), 1))


def errors_left_out(data: JobData, observations: Observations, law: Law) -> np.ndarray:
    """Each row's, if the constants had been fitted without it."""
    own = Programs.of([law.curve.fixed_at(law.curve.values)])
    levels = data.devices.predict(assemble(own), observations.features)
    return (levels - observations.target) / (1 - law.leverages(observations, levels, data.devices))


def _disagreement(
    own: Program, law: Law, rivals: Sequence[Law], observations: Observations
) -> Program:
    odds = np.exp(np.minimum([law.nats - each.nats for each in rivals], 0))
    total, most = constant(0.0), (_FARTHEST_RIVAL * observations.spread / observations.unit) ** 2
    for rival, share in zip(rivals, odds / (1 + odds.sum()), strict=True):
        gap = (rival.curve.fixed_at(rival.curve.values) - own) * (1 / observations.unit)
        total += call(MIN, call(SQUARE, gap), most) * share
    return total


def _compact(steps: Programs, features: int, errors: np.ndarray) -> Spread:
    """The prediction stays an input, whether the steps read it or not."""
    is_kept = np.arange(features + 1 + steps.number) >= features
    is_kept[Program(steps.ops, steps.args).columns()] = True
    read = tuple(np.flatnonzero(is_kept[:features]).tolist())
    return Spread(read, steps.renumbered(is_kept.cumsum() - 1), errors)


def _ramps(column: int, values: np.ndarray, quantiles: Sequence[float]) -> list[Program]:
    knots = np.unique(np.quantile(values, quantiles, method="nearest"))
    return [
        call(RAMP, (variable(column) - low) * (1 / (high - low)))
        for low, high in pairwise(knots)
        if high - low > 1e-300
    ]


def _fitted(
    ramps: list[Program], columns: np.ndarray, logs: np.ndarray
) -> tuple[Program, np.ndarray]:
    """The sum of ramps, and what it leaves."""
    design = np.vstack([evaluate_all(Programs.of(ramps), columns), np.ones(len(logs))])
    gram, penalties = design @ design.T, np.append(np.full(len(ramps), _RIDGE), 1e-9)
    weights = solved(gram, design @ logs, penalties)
    weights[-1] += np.quantile(logs - weights @ design, _LEVEL)
    for _ in range(_STEPS):
        pull = design @ ((logs > weights @ design) - (1 - _LEVEL)) - _DENSITY * penalties * weights
        weights += solved(gram, pull / _DENSITY, penalties) / 2
    return weighted_sum(Programs.of(ramps), weights[:-1], weights[-1]), logs - weights @ design


def _unevenness(values: np.ndarray, is_large: np.ndarray) -> float:
    """The chi-squared of large errors over a feature's quarters."""
    quarters = np.searchsorted(np.quantile(values[:512], (0.25, 0.5, 0.75)), values)
    expected = np.bincount(quarters, minlength=4) * is_large.mean() + 1e-9
    return float(np.sum((np.bincount(quarters, is_large, 4) - expected) ** 2 / expected))
