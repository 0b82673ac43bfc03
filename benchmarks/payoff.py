"""Whether more rows and more time keep paying, on a target that no short sum of terms mirrors."""

import argparse

import numpy as np

from benchmarks.shared import Split, header, lightgbm, row, timed, warm_up
from flashd import FlashRegressor

COLUMNS, CENTRES, NOISE = 8, 60, 0.1


def cells_and_bumps(rows: int, test_rows: int = 100_000) -> Split:
    """The value of the nearest of 60 random points, plus a bump around it that is its own."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(CENTRES, COLUMNS // 2))
    levels, heights = rng.normal(size=(2, CENTRES))
    X = rng.standard_normal((rows + test_rows, COLUMNS), np.float32)
    y = NOISE * rng.standard_normal(len(X), np.float32)
    for start in range(0, len(X), 2**16):
        part = X[start : start + 2**16, : COLUMNS // 2]
        squares = (part**2).sum(axis=1)[:, None] - 2 * part @ centres.T + (centres**2).sum(axis=1)
        nearest = squares.argmin(axis=1)
        y[start : start + 2**16] += levels[nearest] + heights[nearest] * np.exp(
            -squares.min(axis=1)
        )
    return Split(X[test_rows:], X[:test_rows], y[test_rows:], y[:test_rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    given = parser.parse_args()
    warm_up()
    whole = cells_and_bumps(given.rows)
    header("Rows", "Budget, s", "Seconds", "Test RMSE", "Nodes")
    for rows, budget in ((30_000, 20), (given.rows, 20), (given.rows, 80)):
        data = whole._replace(X=whole.X[:rows], y=whole.y[:rows])
        model = FlashRegressor(time_budget=budget)
        seconds = timed(lambda: model.fit(data.X, data.y))[1]  # noqa: B023
        error = data.rmse(model.predict(data.X_test))
        row(f"{rows:,}", budget, f"{seconds:.0f}", error, f"{model.model_.nodes:,}")
    error, seconds = lightgbm(whole, 2)
    row(f"{given.rows:,}, LightGBM", "", f"{seconds:.0f}", error, "")


if __name__ == "__main__":
    main()
