"""Whether a sampling method improves `auto` at equal time: its test RMSE over that of `none`.

python -m benchmarks.sampling DATA [--tables NAME ...] [--seconds 2] [--seeds 1]
"""

from collections.abc import Sequence

from benchmarks.shared import (
    geometric_mean,
    header,
    row,
    split_table,
    table_arguments,
    tables,
    warm_up,
)
from flashd import FlashRegressor
from flashd.evolution.sampling.methods import METHODS


def main(arguments: Sequence[str] | None = None) -> None:
    parser = table_arguments(__doc__)
    parser.add_argument("--seconds", type=float, default=2.0, help="each job's time budget")
    parser.add_argument("--seeds", type=int, default=1)
    parser.set_defaults(tables=["airfoil_self_noise", "kin8nm", "california_housing", "sgemm"])
    given = parser.parse_args(arguments)
    splits = {
        name: [split_table(path, seed) for seed in range(given.seeds)]
        for name, path in tables(given).items()
    }

    def error(method: str, name: str) -> float:
        errors = []
        for seed, data in enumerate(splits[name]):
            model = FlashRegressor(sampling=method, time_budget=given.seconds, random_state=seed)
            errors.append(data.rmse(model.fit(data.X, data.y).predict(data.X_test)))
        return geometric_mean(errors)

    warm_up()
    baseline = {name: error("none", name) for name in splits}
    header("Method", *splits, "Geometric mean")
    for method in list(METHODS)[1:]:
        ratios = [error(method, name) / baseline[name] for name in splits]
        row(method, *ratios, geometric_mean(ratios))


if __name__ == "__main__":
    main()
