"""The formula that is recommended from a few noisy rows, and what is said of it."""

import numpy as np
import pytest
import sympy
from scipy.optimize import curve_fit

from flashctl.errors import InvalidInput
from flashd import FlashRegressor


def fit(columns, y, **options):
    return FlashRegressor(**{"max_instances": 12, **options}).fit(columns, y)


def noisy(values, share, seed=0):
    return values + share * np.std(values) * np.random.default_rng(seed).normal(size=len(values))


def test_four_rows_are_enough_and_three_are_not():
    a = np.array([0.387, 1, 5.203, 30.07])
    assert fit({"a": a}, a**1.5).export(best=True) == "a**1.5"
    with pytest.raises(InvalidInput, match="needs 4"):
        fit({"a": a[:3]}, a[:3])


def test_saturation_is_bare_and_has_the_errors_of_least_squares():
    S = np.linspace(0.3, 20, 24)
    v = noisy(11.7 * S / (2.9 + S), 0.05, seed=1)
    model = fit({"S": S}, v)
    values, covariance = curve_fit(lambda S, a, b: a * S / (S + b), S, v)
    statement, (found, errors) = model.statement_, np.transpose(list(model.constants_.values()))
    assert statement.template == "c1*S/(S + c2)"
    assert errors == pytest.approx(np.sqrt(covariance.diagonal()), rel=0.02)
    assert (np.abs(found - values) < errors / 2).all()
    assert model.export() == model.export(best=True) == "{:g}*S/(S + {:g})".format(*found)
    assert len(model.export()) <= len("11.71*S/(S + 2.91)")
    assert (statement.ranges[0].low, statement.ranges[0].high, statement.has_pole) == (
        0.3,
        20,
        False,
    )
    assert model.summary_.train_rows == 24
    far = np.geomspace(0.01, 1e4, 30)
    shown = sympy.lambdify(sympy.Symbol("S"), model.formula())(far)
    assert model.predict({"S": far}) == pytest.approx(shown, rel=1e-12)


@pytest.mark.parametrize(
    ("low", "high", "law", "text"),
    [
        (0, 3600, lambda x: 21 + 70 * np.exp(-x / 900), "70*exp(-x/900) + 21"),
        (
            1900,
            2020,
            lambda x: 500 / (1 + np.exp(-(x - 1965) / 12)),
            "500/(exp(-(x - 1965)/12) + 1)",
        ),
        (1e-33, 9e-33, lambda x: 3e-20 * x / (x + 2e-33), "3e-20*x/(x + 2e-33)"),
        (1, 9, lambda x: 4 / 3 * np.pi * x**3, "4*pi*x**3/3"),
    ],
)
def test_a_clean_curve_is_exact_at_any_scale(low, high, law, text):
    x = np.linspace(low, high, 30)
    model = fit({"x": x}, law(x), max_instances=60)
    assert (model.export(), model.summary_.stop_reason) == (text, "halted")


def test_noise_yields_a_constant():
    rng = np.random.default_rng(0)
    models = [fit({"x": rng.random(20)}, rng.normal(5, 1, 20), max_instances=4) for _ in range(6)]
    assert sum(model.formula().is_number for model in models) >= 5


def test_errors_are_honest_and_intervals_cover_and_widen():
    x, new, errors, coverage = np.linspace(1, 10, 12), np.linspace(1, 10, 500), [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        model = fit({"x": x}, 2 * x - 7 + rng.normal(size=12), max_instances=2)
        targets = 2 * new - 7 + rng.normal(size=500)
        lower, upper = model.predict_interval({"x": new}).T
        errors.append(model.summary_.validation_rmse / np.std(targets - model.predict({"x": new})))
        coverage.append(np.mean((lower < targets) & (targets < upper)))
    assert 0.8 < np.mean(errors) < 1.25
    assert 0.84 < np.mean(coverage) < 0.96
    middle, far = np.diff(model.predict_interval({"x": [5.5, 40]})).ravel()
    assert far > 2 * middle


@pytest.mark.parametrize("rows", [40, 3000])
def test_a_power_law_over_nine_decades_is_right_at_both_ends(rows):
    rng = np.random.default_rng(0)
    M, ends = 10 ** rng.uniform(-1, 1.5, rows), np.array([0.11, 30])
    model = fit({"M": M}, 2 * M**3.6 * np.exp(rng.normal(0, 0.05, rows)), max_instances=16)
    assert model.predict({"M": ends}) == pytest.approx(2 * ends**3.6, rel=0.05)
    widths = np.diff(model.predict_interval({"M": ends})).ravel() / (2 * ends**3.6)
    assert widths == pytest.approx([0.17, 0.17], rel=0.5)
    assert "grows" in model.statement_.noise


def test_a_line_keeps_an_intercept_of_three_standard_errors():
    x = np.linspace(1, 10, 20)
    scatter = np.random.default_rng(0).normal(size=20)
    scatter -= np.polyval(np.polyfit(x, scatter, 1), x)
    error = np.sqrt(np.polyfit(x, scatter, 1, cov=True)[1][1, 1])
    for errors, constants in ((3.2, 2), (1.5, 1)):
        model = fit({"x": x}, 4.3 * x + errors * error + scatter)
        assert len(model.constants_) == constants


def test_rivals_are_shown_only_where_the_rows_cannot_tell():
    x = np.linspace(1, 2, 8)
    assert fit({"x": x}, noisy(3 * x**2, 0.2)).statement_.rivals
    assert not fit({"x": x}, 3 * x**2).statement_.rivals


def test_error_bars_weigh_the_rows_and_give_chi_squared():
    rng = np.random.default_rng(1)
    x, bars = np.linspace(0, 5, 30), rng.choice([0.05, 2.0], 30)
    y = 1.37 * x - 4.4 + bars * rng.normal(size=30)
    model = fit({"x": x, "bar": bars}, y, sigma="bar")
    values, covariance = np.polyfit(x, y, 1, w=1 / bars, cov="unscaled")
    found, errors = np.transpose(list(model.constants_.values()))
    assert errors == pytest.approx(np.sqrt(covariance.diagonal()), rel=1e-3)
    assert (np.abs(found - values) < errors / 2).all()
    misses = (np.polyval(values, x) - y) / bars
    assert model.statement_.chi_squared == pytest.approx(misses @ misses / 28, rel=1e-3)
    assert model.predict({"x": [1.0]}) == pytest.approx(-3.03, abs=0.1)
    with pytest.raises(InvalidInput, match=r"error bar 'bar' is .* zero.* row 4"):
        fit({"x": x, "bar": np.where(np.arange(30) == 3, 0, bars)}, y, sigma="bar")


def test_a_kink_is_the_only_reason_for_max():
    x = np.linspace(-3, 9, 45)
    assert "max" in fit({"x": x}, noisy(np.maximum(2 * x, 5), 0.01), max_instances=30).export()


def test_a_seed_gives_one_law_at_any_thread_count_and_it_survives_its_file(tmp_path):
    x, new = np.linspace(0, 9, 60), {"x": np.linspace(-1, 20, 50)}
    one, many = (fit({"x": x}, noisy(np.sin(x), 0.1), n_jobs=n, max_instances=9) for n in (1, 5))
    many.save(tmp_path / "model.json")
    again = FlashRegressor.load(tmp_path / "model.json")
    assert (again.export(), again.statement_) == (one.export(), one.statement_)
    assert np.array_equal(again.predict_interval(new), one.predict_interval(new))


def test_on_a_large_table_every_fifth_of_the_predictions_is_covered():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (30_000, 5))
    mean = 10 * X[:, 0] * (X[:, 1] > 0.3) + np.floor(4 * X[:, 2]) + np.sin(9 * X[:, 3])
    y = mean + rng.normal(size=len(X)) * (0.2 + np.abs(mean) / 4) * np.where(X[:, 4] > 0.5, 2, 1)
    model, X, y = fit(X[:20_000], y[:20_000], max_instances=16), X[20_000:], y[20_000:]
    lower, upper = model.predict_interval(X).T
    is_covered = (lower <= y) & (y <= upper)
    for order in (model.predict(X).argsort(), X[:, 4].argsort()):
        assert is_covered[order].reshape(5, -1).mean(axis=1) == pytest.approx([0.9] * 5, abs=0.05)
    beyond = X[:100] + np.array([3, 0, 0, 0, 0])
    assert np.diff(model.predict_interval(beyond)).min() > 2 * np.median(upper - lower)
