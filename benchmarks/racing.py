"""Whether racing costs test accuracy: the paper's instance with it and without, seed by seed."""

import argparse

import numpy as np
from scipy import stats

from benchmarks.shared import generated, header, row, warm_up
from benchmarks.speed import through_estimator


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=80_000)
    parser.add_argument("--seeds", type=int, default=20)
    given = parser.parse_args()
    warm_up()
    data, errors = generated(given.rows, 90, seed=2), []
    header("Racing", "Mean test RMSE", "Mean seconds")
    for racing in (True, False):
        runs = [through_estimator(data, 2, seed, racing=racing)[:2] for seed in range(given.seeds)]
        errors.append(np.array(runs)[:, 0])
        row("on" if racing else "off", *np.mean(runs, axis=0))
    low, high = stats.ttest_rel(*np.log(errors)).confidence_interval()
    print(f"\nRacing changes the error by {low:+.1%} to {high:+.1%} (95% interval).")


if __name__ == "__main__":
    main()
