"""Seconds that each `flashctl` command takes on a tall CSV file and on a wide one."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.process import Daemon
from benchmarks.shared import generated, header, row, timed

SHAPES = ((5_000_000, 10), (10_000, 2000))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time-budget", type=float, default=20)
    budget = parser.parse_args().time_budget
    with tempfile.TemporaryDirectory() as folder, Daemon(Path(folder)) as daemon:
        daemon.client.train(np.eye(20), "x0", "warm", max_instances=1)
        daemon.client.explain("warm", np.eye(19))
        path, out = Path(folder, "table.csv"), Path(folder, "out")
        commands = [
            ("train", path, "--target", "y", "--name", "m", "--replace", "--time-budget", budget),
            ("predict", "m", path, "-o", out),
            ("explain", "m", path, "-o", out),
            ("report", "m", "-o", out),
        ]
        header("Table", *(each[0] for each in commands))
        for rows, columns in SHAPES:
            X, _, y, _ = generated(rows, columns, seed=0, test_rows=0)
            table = {f"x{at}": each for at, each in enumerate(X.T)} | {"y": y}
            pyarrow.csv.write_csv(pa.table(table), path)
            seconds = (timed(partial(daemon.flashctl, *each))[1] for each in commands)
            row(f"{rows:,} x {columns:,}", *seconds)


if __name__ == "__main__":
    main()
