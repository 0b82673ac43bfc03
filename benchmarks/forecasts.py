"""Forecasts of each series' last tenth, beside LightGBM trained on all the history."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.series import DEVELOPED_ON, KEPT_ASIDE, Series
from benchmarks.shared import Split, geometric_mean, header, lightgbm, row, timed, warm_up
from flashd import FlashRegressor


def last_tenth(series: Series) -> Split:
    X, y, time = series
    past = (X[time] < X[time].iloc[int(0.9 * len(y))]).to_numpy()
    return Split(X[past], X[~past], y[past], y[~past])


def for_trees(X: pd.DataFrame) -> pd.DataFrame:
    """A time becomes a number and the calendar features that Flash has too."""
    columns = []
    for _, column in X.items():
        if column.dtype.kind == "M":
            clock = column.dt
            hour = clock.hour + clock.minute / 60
            columns += [column.astype("int64"), hour, clock.day_of_week, clock.day]
            columns += [clock.month, clock.day_of_year]
        else:
            columns.append(column)
    return pd.DataFrame({f"x{number}": column for number, column in enumerate(columns)})


def peer_error(data: Split, threads: int) -> float:
    return lightgbm(data._replace(X=for_trees(data.X), X_test=for_trees(data.X_test)), threads)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds tables/ and as-published/")
    parser.add_argument("--series", nargs="+", help="names of series (default: all)")
    parser.add_argument("--time-budget", type=float, default=10)
    parser.add_argument("--threads", type=int, default=2)
    given = parser.parse_args()
    warm_up()
    for title, loaders in (("Kept aside", KEPT_ASIDE), ("Developed on", DEVELOPED_ON)):
        names = [name for name in loaders if name in (given.series or loaders)]
        if not names:
            continue
        header(title, "Rows", "RMSE over LightGBM's", "90% interval's coverage", "Seconds")
        ratios, coverages = [], []
        for name in names:
            series = loaders[name](given.data)
            data = last_tenth(series)
            model = FlashRegressor(
                split_by=series.time, time_budget=given.time_budget, n_jobs=given.threads
            )
            seconds = timed(lambda: model.fit(data.X, data.y))[1]  # noqa: B023
            lower, upper = model.predict_interval(data.X_test, 0.9).T
            ratios.append(data.rmse(model.predict(data.X_test)) / peer_error(data, given.threads))
            coverages.append(float(np.mean((lower <= data.y_test) & (data.y_test <= upper))))
            row(name, f"{len(series.y):,}", ratios[-1], coverages[-1], f"{seconds:.1f}")
        row("Geometric mean; mean", "", geometric_mean(ratios), float(np.mean(coverages)), "")


if __name__ == "__main__":
    main()
