"""In-process `predict` beside LightGBM's, from one row to a million, with equal threads.

python -m benchmarks.predict [--columns 90] [--rows 1000000] [--time-budget 20] [--threads N]
"""

import argparse
import timeit
from functools import partial

import numpy as np
from joblib import cpu_count
from lightgbm import LGBMRegressor

from flashd import FlashRegressor


def generate(rows: int, columns: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A noisy target that depends on up to 30 columns, so that the model is of a real size."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, columns), np.float32)
    y = random.normal(size=rows)
    for column in range(min(columns, 30)):
        a, b = X[:, column], X[:, (column + 1) % columns]
        y += (np.sin(2 * a), np.abs(a), a * b, np.where(a > 0.5, b, 0))[column % 4]
    return X, y


def median_seconds(predict, X: np.ndarray) -> float:
    once = min(timeit.repeat(lambda: predict(X), number=1, repeat=2))
    repeat = int(np.clip(1 / once, 1, 2000))
    return float(np.median(timeit.repeat(lambda: predict(X), number=1, repeat=repeat)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--columns", type=int, default=90)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the largest batch")
    parser.add_argument("--train-rows", type=int, default=50_000)
    parser.add_argument("--time-budget", type=float, default=20)
    parser.add_argument("--threads", type=int, default=cpu_count())
    given = parser.parse_args()

    training = generate(given.train_rows, given.columns, seed=0)
    X, y = generate(given.rows, given.columns, seed=1)
    flash = FlashRegressor(time_budget=given.time_budget, n_jobs=given.threads).fit(*training)
    peer = LGBMRegressor(n_jobs=given.threads, verbose=-1).fit(*training)
    systems = {
        "FlashRegressor": flash.predict,
        "LGBMRegressor": peer.predict,
        # LightGBM's fastest way in, which skips scikit-learn's checks.
        "lightgbm.Booster": partial(peer.booster_.predict, num_threads=given.threads),
    }
    print(f"{given.threads} threads; Flash's model has {flash.model_.nodes:,} nodes")
    for name, predict in systems.items():
        print(f"{name}: test RMSE {np.sqrt(np.mean((predict(X[:20_000]) - y[:20_000]) ** 2)):.4g}")
    print("\nMilliseconds, and in brackets the time over Flash's\n")
    print(f"| Rows | {' | '.join(systems)} |\n|---|---|---|---|")
    for power in range(len(str(given.rows))):
        times = [median_seconds(predict, X[: 10**power]) for predict in systems.values()]
        cells = (f"{seconds * 1e3:.4g} ({seconds / times[0]:.2f})" for seconds in times)
        print(f"| {10**power:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
