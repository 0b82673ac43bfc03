"""How often prediction intervals hold the target, on rows that the estimator never saw.

    python -m benchmarks.intervals DATA [--time-budget 2] [--splits 2]

DATA/tables holds CSV files with a header and the target last.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from flashd import FlashRegressor

LEVELS = (0.5, 0.8, 0.9, 0.95)


def coverage(table: pd.DataFrame, seed: int, time_budget: float) -> list[float]:
    train, test = train_test_split(table, test_size=0.2, random_state=seed)
    model = FlashRegressor(time_budget=time_budget, random_state=seed)
    model.fit(train.iloc[:, :-1], train.iloc[:, -1])
    X, y = test.iloc[:, :-1], test.iloc[:, -1].to_numpy()
    bounds = (model.predict_interval(X, level).T for level in LEVELS)
    return [float(np.mean((lower <= y) & (y <= upper))) for lower, upper in bounds]


def row(*cells: object) -> None:
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--time-budget", type=float, default=2)
    parser.add_argument("--splits", type=int, default=2)
    given = parser.parse_args()
    paths = sorted((given.data / "tables").glob("*.csv*"))
    if not paths:
        parser.error(f"there is no CSV file in {given.data / 'tables'}")

    row("Table", "Rows", *(f"Coverage at {level}" for level in LEVELS))
    row(*["---"] * (2 + len(LEVELS)))
    means = []
    for path in paths:
        table = pd.read_csv(path)
        runs = [coverage(table, seed, given.time_budget) for seed in range(given.splits)]
        means.append(np.mean(runs, axis=0))
        row(path.name.split(".")[0], f"{len(table):,}", *means[-1])
    row("Mean", "", *np.mean(means, axis=0))


if __name__ == "__main__":
    main()
