"""Flash on a few noisy measurements of textbook curves, beside `curve_fit` told the true form.

Errors are against the true curve. The peer also starts at the true constants, and knows the noise.
"""

import argparse
import warnings
import zlib
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import sympy
from scipy.optimize import curve_fit

from benchmarks.shared import geometric_mean, header, row, timed, warm_up
from benchmarks.textbook import DEVELOPED_ON, KEPT_ASIDE, Curve
from flashd import FlashRegressor

ROWS = (12, 20, 30, 50, 80, 120)
TEST_ROWS = 2000
LUCK = 0.3  # a lower ratio counts as this, since it comes of a constant that was rounded aright
EXACT = 1e-6  # of the curve's spread


class Measurements(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    sigma: np.ndarray
    inside: pd.DataFrame  # new inputs within the range that was measured
    beyond: pd.DataFrame  # and up to half of the range above it


@cache
def function_of(curve: Curve):
    inputs, constants = "xzw"[: len(curve.ranges)], "abcd"[: len(curve.constants)]
    function = sympy.lambdify(sympy.symbols([*inputs, *constants]), sympy.sympify(curve.formula))
    return lambda X, *values: function(*np.asarray(X).T, *values)


def measure(curve: Curve, noise: float, seed: int) -> Measurements:
    """The noise is a share of each value for half of the draws, and of the spread for the rest."""
    rng = np.random.default_rng([seed, zlib.crc32(curve.name.encode())])
    low, high = np.transpose(np.log(curve.ranges) if curve.in_decades else curve.ranges)
    rows = rng.choice(ROWS[len(low) - 1 :])

    def inputs(shares: np.ndarray) -> pd.DataFrame:
        values = low + shares * (high - low)
        names = list("xzw"[: len(low)])
        return pd.DataFrame(np.exp(values) if curve.in_decades else values, columns=names)

    # One row falls in each slice of each range, as when someone plans the measurements.
    slices = rng.permuted(np.tile(np.arange(rows), (len(low), 1)), axis=1).T
    X = inputs((slices + rng.random(slices.shape)) / rows)
    shares = rng.random((TEST_ROWS, len(low)))
    truth = function_of(curve)(X, *curve.constants)
    is_proportional = rng.random() < 0.5 and (truth.min() > 0 or truth.max() < 0)
    sigma = np.abs(truth) if is_proportional else np.full(rows, truth.std())
    y = truth + noise * sigma * rng.standard_normal(rows)
    return Measurements(X, y, sigma, inputs(shares), inputs(1 + shares / 2))


def errors(curve: Curve, data: Measurements, predict) -> np.ndarray:
    """The RMSEs inside and beyond the range."""
    function = function_of(curve)
    misses = [predict(X) - function(X, *curve.constants) for X in (data.inside, data.beyond)]
    with np.errstate(over="ignore"):
        return np.sqrt(np.mean(np.square(misses), axis=1))


def peer_errors(curve: Curve, data: Measurements) -> np.ndarray:
    """A curve with no constant still gets a scale to fit, or its error would be nothing."""
    function = function_of(curve)
    form = function if curve.constants else lambda X, scale: scale * function(X)
    with warnings.catch_warnings(action="ignore"):
        found = curve_fit(form, data.X, data.y, curve.constants or 1.0, data.sigma, maxfev=99_999)
    return errors(curve, data, lambda X: form(X, *found[0]))


def attempt(curve: Curve, noise: float, seed: int, given: argparse.Namespace) -> tuple:
    data, function = measure(curve, noise, seed), function_of(curve)
    model = FlashRegressor(time_budget=given.time_budget, n_jobs=given.threads, random_state=seed)
    seconds = timed(lambda: model.fit(data.X, data.y))[1]
    own, truth = errors(curve, data, model.predict), function(data.inside, *curve.constants)
    text = f"`{model.export(best=True)}`"
    if not noise:
        row(curve.name, len(data.y), own[0] < EXACT * truth.std(), seconds, text)
        return own[0] < EXACT * truth.std(), seconds
    is_proportional = np.ptp(data.sigma) > 0
    sigma = np.abs(truth) if is_proportional else data.sigma[0]
    new = truth + noise * sigma * np.random.default_rng(seed).standard_normal(TEST_ROWS)
    lower, upper = model.predict_interval(data.inside).T
    coverage = np.mean((lower <= new) & (new <= upper))
    honesty = model.summary_.validation_rmse / np.std(new - model.predict(data.inside))
    result = (*(own / peer_errors(curve, data)), coverage, honesty, seconds)
    row(curve.name, len(data.y), *(f"{each:.3g}" for each in result), text)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--developed-on", action="store_true", help="and not those kept aside")
    parser.add_argument("--noise", type=float, nargs="+", default=[0.03, 0.0])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--time-budget", type=float, default=10)
    parser.add_argument("--threads", type=int, default=2)
    given = parser.parse_args()
    warm_up()
    curves = DEVELOPED_ON if given.developed_on else KEPT_ASIDE
    for noise in given.noise:
        names = ("Over curve_fit", "Beyond", "90% coverage", "Stated over true error")
        header(f"Noise {noise:g}", "Rows", *(names if noise else ["Exact"]), "Seconds", "Formula")
        trials = [attempt(each, noise, seed, given) for seed in given.seeds for each in curves]
        *results, seconds = np.array(trials, float).T
        figures = [f"{results[0].mean():.0%}"]
        if noise:
            inside, beyond, coverage, honesty = results
            within = f"{np.mean(beyond <= 3):.0%} within 3x"
            figures = [
                geometric_mean(np.maximum(inside, LUCK)),
                within,
                coverage.mean(),
                geometric_mean(honesty),
            ]
        row("All", "", *figures, f"median {np.median(seconds):.1f}", "")


if __name__ == "__main__":
    main()
