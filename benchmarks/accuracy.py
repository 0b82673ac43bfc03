"""Test RMSE of `auto` over default CatBoost's and LightGBM's, and the time that each took."""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.fresh_tables import FRESH, fresh_table
from benchmarks.shared import (
    Split,
    catboost,
    geometric_mean,
    header,
    lightgbm,
    operon,
    row,
    split_frame,
    table_arguments,
    tables,
    timed,
    warm_up,
)
from flashd import FlashRegressor

NODES = 50
# Of half of CatBoost's time. The rest is for reading the table and for the last refit.
BUDGET_SHARE = 0.8
COLUMNS = {
    "CatBoost, s": np.mean,
    "Flash on half of that, s": np.mean,
    "Its RMSE over CatBoost's": geometric_mean,
    "Flash on the full budget, s": np.mean,
    "Over CatBoost's": geometric_mean,
    "Over LightGBM's": geometric_mean,
    f"Formula of {NODES} nodes over LightGBM's": geometric_mean,
    "90% interval's coverage": np.mean,
    "In the worst fifth of the predictions": np.mean,
}
WITH_OPERON = {"Formula over Operon's": np.median}  # one pole in a formula would swamp a mean


def measure(data: Split, seed: int, given: argparse.Namespace) -> list[float]:
    def fit(budget: float) -> tuple[FlashRegressor, float]:
        model = FlashRegressor(time_budget=budget, random_state=seed, n_jobs=given.threads)
        return timed(lambda: model.fit(data.X, data.y))

    peer, peer_seconds = catboost(data, given.threads)
    quick, quick_seconds = fit(BUDGET_SHARE * peer_seconds / 2)
    model, seconds = fit(given.time_budget)
    predictions, trees = model.predict(data.X_test), lightgbm(data, given.threads)[0]
    error, formula = data.rmse(predictions), data.rmse(model.predict(data.X_test, max_size=NODES))
    lower, upper = model.predict_interval(data.X_test, 0.9).T
    is_covered = ((lower <= data.y_test) & (data.y_test <= upper))[predictions.argsort()]
    figures = [
        *(peer_seconds, quick_seconds, data.rmse(quick.predict(data.X_test)) / peer),
        *(seconds, error / peer, error / trees, formula / trees),
        *(is_covered.mean(), min(map(np.mean, np.array_split(is_covered, 5)))),
    ]
    if given.operon:
        settings = {"max_length": NODES, "optimizer_iterations": 1, "generations": 10**6}
        rival = operon(data, given.threads, seed, max_time=int(given.time_budget), **settings)[0]
        figures.append(formula / rival)
    return figures


def report(title: str, loaders: dict[str, Callable], given: argparse.Namespace) -> None:
    columns = COLUMNS | (WITH_OPERON if given.operon else {})

    def averaged(lines: list[list[float]]) -> list[float]:
        return [
            float(mean(each))
            for mean, each in zip(columns.values(), zip(*lines, strict=True), strict=True)
        ]

    header(title, *columns)
    lines = []
    for name, load in loaders.items():
        splits = (split_frame(load(), seed) for seed in range(given.splits))
        lines.append(averaged([measure(data, seed, given) for seed, data in enumerate(splits)]))
        row(name, *lines[-1])
    row("All", *averaged(lines))


def main() -> None:
    parser = table_arguments(__doc__)
    parser.add_argument("--only", choices=("fresh", "data"), help="one of the two sets of tables")
    parser.add_argument("--splits", type=int, default=1)
    parser.add_argument("--operon", action="store_true", help="also race the best formula")
    parser.add_argument("--time-budget", type=float, default=20)
    parser.add_argument("--threads", type=int, default=2)
    given = parser.parse_args()
    warm_up()
    if given.only != "data" and not given.tables:
        report("Not tuned on", {name: partial(fresh_table, name) for name in FRESH}, given)
    if given.only != "fresh":
        loaders = {name: partial(pd.read_csv, path) for name, path in tables(given).items()}
        report("In DATA", loaders, given)


if __name__ == "__main__":
    main()
