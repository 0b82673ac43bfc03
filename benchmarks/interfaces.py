"""Seconds to train and to predict under each kind of loss, through each interface."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.process import Daemon
from benchmarks.shared import generated, header, row, timed, warm_up
from flashd import FlashClassifier, FlashRegressor

# Each kind's targets and options.
KINDS = {
    "squared": (["y"], {}),
    "two classes": (["sign"], {}),
    "ten classes": (["tenth"], {}),
    "poisson": (["count"], {"exposure": "years"}),
    "quantile": (["y"], {"quantile": 0.9}),
    "own loss": (["y"], {"loss": "abs(y - p)**1.5"}),
    "increasing": (["y"], {"increasing": "x0"}),
    "two targets": (["y", "count"], {}),
}


def tables(rows: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    X, _, y, _ = generated(rows, 12, seed=0, test_rows=0)
    rng, y = np.random.default_rng(0), y / y.std()
    X = pd.DataFrame(X).add_prefix("x").assign(years=rng.uniform(0.1, 1, rows).astype(np.float32))
    targets = {
        "y": y,
        "sign": np.where(y > 0, "up", "down"),
        "tenth": np.array(list("abcdefghij"))[y.argsort().argsort() * 10 // rows],
        "count": rng.poisson(X.years * np.exp(y / 2)),
    }
    return X, pd.DataFrame(targets)


def measure(
    daemon: Daemon, X: pd.DataFrame, y: pd.DataFrame, options: dict, folder: Path
) -> list[str]:
    table, path, client = X.join(y), folder / "table.parquet", daemon.client
    table.to_parquet(path)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    flags += [f"--target={name}" for name in y]
    is_numeric = pd.api.types.is_numeric_dtype(y.dtypes.iloc[0])
    model = (FlashRegressor if is_numeric else FlashClassifier)(**options)
    pairs = [
        (lambda: model.fit(X, y.squeeze()), lambda: model.predict(X)),
        (
            lambda: client.train(table, list(y), "client", **options),
            lambda: client.predict("client", X),
        ),
        (
            lambda: daemon.flashctl("train", path, "--name=shell", *flags),
            lambda: daemon.flashctl("predict", "shell", path, "-o", folder / "out.csv"),
        ),
    ]
    cells = ["; ".join(f"{timed(work)[1]:.2f}" for work in pair) for pair in pairs]
    for name in ("client", "shell"):
        client.delete(name)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[500, 1_000_000])
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--time-budget", type=float, default=2)
    given = parser.parse_args()
    warm_up()
    with tempfile.TemporaryDirectory() as name, Daemon(Path(name)) as daemon:
        daemon.client.train(tables(100)[0], "x0", max_instances=1)
        for rows in given.rows:
            X, targets = tables(rows)
            header(f"{rows:,} rows: train; predict", "Estimator", "Client", "Command line")
            for kind in given.kinds:
                columns, options = KINDS[kind]
                options = options | {"time_budget": given.time_budget}
                row(kind, *measure(daemon, X, targets[columns], options, Path(name)))


if __name__ == "__main__":
    main()
