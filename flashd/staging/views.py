"""How features look to a learner. Each input is a program over the features, in float64, so
that no scale or offset is lost when the result is rounded to float32."""

import numpy as np

from flashd.programs.primitives import LOG
from flashd.programs.program import Program, call, variable
from flashd.programs.reference import evaluate

_FAR_FROM_ZERO = 200  # half ranges; from here on an offset costs float32 two of its seven digits
# Sizes outside these are scaled by a power of ten, so that a fourth power still fits a float32.
_SMALLEST, _LARGEST = 1e-3, 1e7
# A sentinel such as 999999 would leave float32 no digits for the ordinary values. So a value that
# lies this many half ranges beyond the middle 80% is held to a distance that still marks it out.
_SENTINEL, _HELD = 2000, 40
# A log is offered where it differs much from a line: by the ratio of the largest value to the
# least or, if that is zero, to the usual one.
_OVER_LEAST, _OVER_USUAL = 6, 10
_LOG_RANGE = 1e-20, 1e300  # below this the log's own protection would show


def natural_inputs(sample: np.ndarray) -> tuple[list[Program], list[Program]]:
    """The features as the user has them, unless float32 would blur or overflow them.

    Also returns the way back: each feature as a program over the inputs.
    """
    inputs, features = [], []
    for feature, (low, high) in enumerate(zip(sample.min(axis=1), sample.max(axis=1), strict=True)):
        there = back = variable(feature)
        if offset := offset_of(low, high):
            there = there - offset
        size = max(abs(low - offset), abs(high - offset))
        if size > _LARGEST or 1e-300 < size < _SMALLEST:
            unit = 10.0 ** np.floor(np.log10(size))
            there, back = there * (1 / unit), back * unit
        inputs.append(there)
        features.append(back + offset if offset else back)
    return inputs, features


def offset_of(low: float, high: float) -> float:
    """A round number to subtract from values that lie far from zero for their range; else 0."""
    reach = high / 2 - low / 2
    if not abs(low) / _FAR_FROM_ZERO > reach > 0:
        return 0.0
    return round(float(low), -int(np.floor(np.log10(reach))))


def standard_inputs(sample: np.ndarray, with_logs: bool) -> list[Program]:
    """Each feature held to its range in the sample and standardised; so too its log, if skewed."""
    inputs, logs = [], []
    for feature, values in enumerate(sample):
        ordered = np.sort(values)
        low, lower, upper, high = ordered[[0, len(values) // 10, -1 - len(values) // 10, -1]]
        reach = upper / 2 - lower / 2 or np.inf
        least = lower - _HELD * reach if lower - low > _SENTINEL * reach else low
        most = upper + _HELD * reach if high - upper > _SENTINEL * reach else high
        held = variable(feature).clamped(least, most)
        inputs.append(standardised(held, values.clip(least, most)))
        inner = ordered[(ordered > low) & (ordered < high)]
        if not (with_logs and low >= 0 and len(inner) and _LOG_RANGE[0] < high < _LOG_RANGE[1]):
            continue
        held, typical = variable(feature).clamped(low, high), inner[len(inner) // 2]
        if 0 < _OVER_LEAST * low < high:
            logs.append(standardised(call(LOG, held), np.log(values)))
        elif low == 0 and high > _OVER_USUAL * typical:
            logs.append(standardised(call(LOG, held + typical), np.log(values + typical)))
    return inputs + logs


def known_inputs(known: list[Program], sample: np.ndarray) -> list[Program]:
    """The user's own formulas, treated as further features."""
    inputs = []
    for program in known:
        values = evaluate(program, sample)
        if len(values := values[np.isfinite(values)]):
            inputs.append(standardised(program.clamped(values.min(), values.max()), values))
    return inputs


def centre_and_spread(values: np.ndarray, weights: np.ndarray | None = None) -> tuple[float, float]:
    """The mean and standard deviation, at any magnitude. A constant's spread is 1."""
    unit = np.abs(values).max() or 1.0
    mean = np.average(values / unit, weights=weights)
    spread = unit * np.sqrt(np.average((values / unit - mean) ** 2, weights=weights))
    return (mean * unit, spread) if spread > 1e-300 and np.ptp(values) else (values[0], 1.0)


def standardised(program: Program, values: np.ndarray) -> Program:
    centre, spread = centre_and_spread(values)
    return (program - centre) * (1 / spread)
