import numpy as np
import pandas as pd
import pytest
from jobs import SMALL, predict, rmse, train

from flashd import FlashRegressor
from flashd.staging.forecast.periods import find_periods


def forecast(X, y, time, **options):
    """The model, and its predictions and bounds for the last tenth, which it has not seen."""
    past = int(0.9 * len(y))
    model = FlashRegressor(split_by=time, max_instances=24, device="cpu", **SMALL | options)
    model.fit(X[:past], y[:past])
    return model, model.predict(X[past:]), model.predict_interval(X[past:]).T


def noise(rows, size=1.0):
    return np.random.default_rng(0).normal(0, size, rows)


def test_a_bending_trend_and_its_seasons_go_on():
    t = 1960 + np.arange(720) / 12
    truth = 315 + 0.8 * (t - 1960) + 0.012 * (t - 1960) ** 2 + 3 * np.sin(2 * np.pi * t) ** 3
    y = truth + noise(720, 0.4)
    _, predicted, (lower, upper) = forecast(pd.DataFrame({"t": t, "year": t // 1}), y, "t")
    assert rmse(predicted, truth[648:]) < 1  # the last level alone would miss by 8
    assert np.mean((lower <= y[648:]) & (y[648:] <= upper)) > 0.8


def test_growth_that_multiplies_a_week_and_a_year():
    day = pd.Series(pd.date_range("2019-01-01", periods=1600))
    seasons = (1 + 0.4 * (day.dt.day_of_week > 4)) * (1 + 0.2 * np.cos(day.dt.day_of_year / 58.1))
    truth = (100 * np.exp(np.arange(1600) / 900) * seasons).to_numpy()
    _, predicted, _ = forecast(pd.DataFrame({"day": day}), truth * (1 + noise(1600, 0.03)), "day")
    assert np.abs(predicted / truth[1440:] - 1).mean() < 0.025


def test_a_level_that_wanders_is_held_and_not_sent_on():
    t = np.arange(1000.0)
    level = np.interp(t, [0, 200, 400, 600, 800, 860], [0, 8, -3, 6, 0, 5])
    x = np.random.default_rng(1).normal(size=1000)
    truth = level + 3 * np.abs(x)
    _, predicted, _ = forecast(pd.DataFrame({"t": t, "x": x}), truth + noise(1000, 0.5), "t")
    assert rmse(predicted, truth[900:]) < 1.2


@pytest.mark.parametrize("test_fraction", [0, 0.2])
def test_the_newest_rows_are_learnt_but_flatter_no_error(test_fraction):
    rng = np.random.default_rng(0)
    t = np.arange(2000.0)
    shop = np.where((t > 1850) & (t % 2 == 0), "new", rng.choice(["a", "b"], 2000))
    y = 10.0 * (shop == "new") + 2 * (shop == "a") + noise(2000, 0.1)
    model = FlashRegressor(split_by="t", max_instances=24, test_fraction=test_fraction, **SMALL)
    summary = model.fit({"t": t, "shop": shop}, y).summary_
    assert model.predict({"t": [2050.0] * 2, "shop": ["new", "a"]}) == pytest.approx([10, 2], abs=1)
    # No model that was measured could know of the new shop.
    assert (summary.test_rmse or summary.validation_rmse) > 2.5
    assert "saw only earlier rows" in summary.split
    assert summary.train_rows + summary.validation_rows + summary.test_rows == 2000


def test_a_line_in_time_is_served_as_a_line():
    t = np.arange(300.0)
    model, predicted, _ = forecast(pd.DataFrame({"t": t}), 5 + t / 2 + noise(300), "t")
    assert rmse(predicted, 5 + t[270:] / 2) < 0.4
    assert len(model.export()) < 40


def test_a_forecast_is_exact_across_threads_and_checkpoints():
    t = np.arange(600.0)
    columns = {"t": t, "y": t / 50 + np.abs(np.sin(t / 5)) * (t % 7) + noise(600, 0.2)}
    options = {"split_by": "t", "max_instances": 20, **SMALL}
    whole = train(columns, **options)
    for other in (
        train(columns, threads=1, **options),
        train(columns, threads=4, checkpoint=whole[8].checkpoint(), **options),
    ):
        future = {"t": t + 300}
        assert np.array_equal(predict(other[-1], future), predict(whole[-1], future))
        assert other[-1].summary.test_rmse == whole[-1].summary.test_rmse


@pytest.mark.parametrize(
    "change",
    [
        lambda columns: {name: values[:10] for name, values in columns.items()},
        lambda columns: columns | {"t": columns["t"] // 100},
        lambda columns: columns | {"t": np.where(columns["t"] % 3, columns["t"], np.nan)},
        lambda columns: columns | {"t": 1e18 + 1e9 * columns["t"] ** 2},
        lambda columns: columns | {"y": columns["y"] * 1e200},
        lambda columns: columns | {"y": np.full(300, 7.0)},
    ],
    ids=["10 rows", "3 times", "gaps", "huge and uneven times", "huge targets", "constant"],
)
@pytest.mark.parametrize("options", [{}, {"exclude": ("t",)}, {"test_fraction": 0}])
def test_awkward_series_are_still_learnt(change, options):
    x = np.random.default_rng(1).uniform(1, 5, 300)
    columns = change({"t": np.arange(300.0), "x": x, "y": 2 * x + noise(300, 0.05)})
    last = train(columns, split_by="t", max_instances=7, **SMALL, **options)[-1]
    assert predict(last, columns) == pytest.approx(columns["y"], rel=0.2)


@pytest.mark.parametrize(
    ("wave", "periods"),
    [
        (lambda t: np.sin(2 * np.pi * t / 37.3), [37.3]),
        (lambda t: 3.0 * (t % 12 == 11), [12]),
        (lambda t: np.sin(2 * np.pi * t / 7) + 2 * np.sin(2 * np.pi * t / 100), [100, 7]),
        (lambda t: 0 * t, []),
        (lambda t: np.convolve(noise(1019), np.ones(20), "valid") / 4, []),
    ],
    ids=["sine", "spike", "two", "white noise", "smooth noise"],
)
def test_periods_are_found_where_they_are_and_nowhere_else(wave, periods):
    t = np.arange(1000.0)
    residuals = wave(t) + np.random.default_rng(1).normal(0, 0.5, 1000)
    assert find_periods(t, residuals - residuals.mean(), []) == pytest.approx(periods, rel=0.003)


@pytest.mark.parametrize(
    ("start", "step", "rows"),
    [("2023-03-01", "D", 335), ("2023-05-02", "D", 33), ("2023-01-01 01:00", "h", 25)],
)
@pytest.mark.parametrize("size", [0, 1])
def test_a_trend_goes_on_when_the_calendar_comes_round(start, step, rows, size):
    t, truth = pd.date_range(start, periods=rows, freq=step), 20 + 3.0 * np.arange(rows)
    X = pd.DataFrame({"t": t, "own day": t.day_of_year})
    past = int(0.9 * rows)
    model = FlashRegressor(split_by="t", max_instances=24, **SMALL)
    model.fit(X[:past], (truth + noise(rows, size))[:past])
    assert model.predict(X[past:]) == pytest.approx(truth[past:], abs=5)


def seasonal():
    t = np.arange(300.0)
    return pd.DataFrame({"t": t}), 100 + t / 2 + 10 * np.sin(t * np.pi / 6) + noise(300)


def test_errors_and_intervals_are_those_of_the_way_that_is_served():
    model, _, (lower, upper) = forecast(*seasonal(), "t")
    assert model.summary_.validation_rmse < 1.5
    assert (upper - lower).max() < 6


@pytest.mark.parametrize("last", [0, 10_000])
def test_a_wild_last_row_sets_no_trend(last):
    X, y = seasonal()
    y[269] = last
    assert rmse(forecast(X, y, "t")[1], y[270:]) < 3
