"""How time grows with rows, columns and cores, and how soon `auto` reaches LightGBM's error."""

from sklearn.model_selection import train_test_split

from benchmarks.shared import (
    Split,
    generated,
    header,
    lightgbm,
    row,
    split_table,
    table_arguments,
    tables,
    timed,
    warm_up,
)
from flashd import FlashRegressor

JOBS = {"corr": {"max_instances": 2}, "auto": {"max_instances": 24}}
BUDGETS = (0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4, 6, 10, 16)  # in multiples of LightGBM's time


def fit(data: Split, **options) -> tuple[float, float]:
    model = FlashRegressor(**options)
    seconds = timed(lambda: model.fit(data.X, data.y))[1]
    return data.rmse(model.predict(data.X_test)), seconds


def growth() -> None:
    header("Preset", "50,000 x 20, s", "10x the rows", "10x the columns", "One core over two")
    shapes = [generated(*shape, seed=1) for shape in ((50_000, 20), (500_000, 20), (50_000, 200))]
    for preset, options in JOBS.items():
        base, rows, columns = (fit(data, preset=preset, n_jobs=2, **options)[1] for data in shapes)
        single = fit(shapes[1], preset=preset, n_jobs=1, **options)[1]
        row(preset, base, *(f"{r:.2f}" for r in (rows / base, columns / base, single / rows)))


def catch_up(name: str, data: Split) -> None:
    """The whole time of a fit whose budget first reached LightGBM's error on other rows.

    The budget is chosen on a part of the training rows, so the test rows choose nothing.
    """
    parts = train_test_split(
        data.X, data.y, test_size=min(0.1, 50_000 / len(data.y)), random_state=0
    )
    trial = Split(*parts)
    goal, peer_seconds = lightgbm(trial, 2)
    budgets = (share * peer_seconds for share in BUDGETS)
    reaching = (each for each in budgets if fit(trial, time_budget=each, n_jobs=2)[0] <= goal)
    budget = next(reaching, BUDGETS[-1] * peer_seconds)
    peer, peer_seconds = lightgbm(data, 2)
    error, seconds = fit(data, time_budget=budget, n_jobs=2)
    row(name, peer_seconds, seconds, f"{seconds / peer_seconds:.2f}", error / peer)


def main() -> None:
    parser = table_arguments(__doc__)
    parser.set_defaults(tables=["sgemm", "nyc_flights"])
    parser.add_argument("--rows", type=int, default=5_000_000, help="of the generated table")
    given = parser.parse_args()
    warm_up()
    header("Table", "LightGBM, s", "Flash, s", "Ratio", "Flash's RMSE over LightGBM's")
    for name, path in tables(given).items():
        catch_up(name, split_table(path, seed=0))
    catch_up(f"{given.rows:,} x 20, generated", generated(given.rows, 20, seed=0))
    growth()


if __name__ == "__main__":
    main()
