"""Test RMSE of `auto` over default LightGBM's, and of its best 50-node formula over Operon's."""

import numpy as np

from benchmarks.shared import (
    geometric_mean,
    header,
    lightgbm,
    operon,
    row,
    split_table,
    table_arguments,
    tables,
    timed,
    warm_up,
)
from flashd import FlashRegressor

NODES = 50


def main() -> None:
    parser = table_arguments(__doc__)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--operon-splits", type=int, default=3, help="the first splits only")
    parser.add_argument("--time-budget", type=int, default=20)
    parser.add_argument("--threads", type=int, default=2)
    given = parser.parse_args()
    warm_up()
    header("Table", "Over LightGBM", "Formula over Operon", "Seconds", "90% interval's coverage")
    ratios, wins = [], []
    for name, path in tables(given).items():
        fused, formula, times, covered = [], [], [], []
        for seed in range(given.splits):
            data = split_table(path, seed)
            model = FlashRegressor(
                time_budget=given.time_budget, random_state=seed, n_jobs=given.threads
            )
            times.append(timed(lambda: model.fit(data.X, data.y))[1])  # noqa: B023
            fused.append(data.rmse(model.predict(data.X_test)) / lightgbm(data, given.threads)[0])
            lower, upper = model.predict_interval(data.X_test, 0.9).T
            covered.append(np.mean((lower <= data.y_test) & (data.y_test <= upper)))
            if seed < given.operon_splits:
                settings = {"max_length": NODES, "optimizer_iterations": 1, "generations": 10**6}
                peer = operon(data, given.threads, seed, max_time=given.time_budget, **settings)[0]
                formula.append(data.rmse(model.predict(data.X_test, max_size=NODES)) / peer)
        ratios.append(geometric_mean(fused))
        # The median, since one pole in a formula of Operon's would swamp a mean.
        versus = float(np.median(formula)) if formula else ""
        wins += [np.median(formula) < 1] if formula else []
        row(name, ratios[-1], versus, f"{np.mean(times):.1f}", np.mean(covered))
    row("Geometric mean", geometric_mean(ratios), f"lower on {sum(wins)} of {len(wins)}", "", "")


if __name__ == "__main__":
    main()
