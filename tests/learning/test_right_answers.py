"""Tables just outside the clean and shuffled, on which the defaults must still be right."""

from types import SimpleNamespace

import numpy as np
import pytest
from jobs import SMALL, predict, rmse, searches_of, table, train

from flashd import FlashRegressor
from flashd.backends import cpu
from flashd.backends.code import assemble
from flashd.fusion.members import Member
from flashd.fusion.mixing import Fused
from flashd.programs.primitives import EXP
from flashd.programs.program import call, variable


def fit(X, y, instances=24, **options):
    return FlashRegressor(max_instances=instances, device="cpu", **options).fit(X, y)


def coverage(model, X, y):
    lower, upper = model.predict_interval(X, 0.9).T
    return np.mean((lower <= y) & (y <= upper))


def test_copied_rows_give_the_errors_and_intervals_of_new_rows():
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 400, 5))
    y, y_new = (np.sin(2 * x[:, 0]) + rng.normal(0, 0.5, 400) for x in (X, new))
    model = fit(np.tile(X, (5, 1)), np.tile(y, 5), test_fraction=0.2)
    assert coverage(model, new, y_new) > 0.8
    assert model.summary_.test_rmse == pytest.approx(rmse(model.predict(new), y_new), rel=0.25)
    assert model.summary_.test_rmse < 0.65


def test_a_price_list_is_learnt_whole():
    rng = np.random.default_rng(0)
    prices, item = rng.uniform(1, 9, 12), rng.integers(12, size=600)
    model = fit({"item": [f"i{each}" for each in item]}, prices[item], 12)
    assert model.predict({"item": [f"i{each}" for each in range(12)]}) == pytest.approx(
        prices, 0.01
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_line_is_served_as_a_line(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, (500, 1))
    model = fit(x, 3 * x[:, 0] + 2 + rng.normal(0, 0.1, 500), random_state=seed)
    assert model.predict([[20.0], [100.0]]) == pytest.approx([62, 302], rel=0.003)
    assert len(model.export()) < 30


@pytest.mark.parametrize(("rows", "noise"), [(100, 0), (45, 0), (300, 0.1)])
def test_a_linear_law_in_30_columns_is_found(rows, noise):
    rng = np.random.default_rng(0)
    slopes, X, new = rng.normal(size=30), rng.normal(size=(rows, 30)), 3 * rng.normal(size=(99, 30))
    model = fit(X, X @ slopes + 4 + noise * rng.normal(size=rows), 12)
    assert rmse(model.predict(new), new @ slopes + 4) < 2 * noise + 1e-8


def test_the_ensemble_is_served_where_it_is_better():
    columns = table(
        lambda a, b, c, d: np.floor(a) ** 2 % 3 * (b % 1.5) + np.floor(c * d) % 2, 4000, 0.1
    )
    last = train(columns, max_instances=18)[-1]
    assert last.summary.test_rmse < 0.95 * last.model.outputs[0].front[-1].test_rmse


@pytest.mark.parametrize("seed", range(3))
def test_huge_targets_do_not_pass_a_wrong_formula_as_exact(seed):
    def law(X):
        return X[:, 0] ** 4 * X[:, 1] / X[:, 2] ** 2 + 3 * X[:, 1]

    X, new = 10 ** np.random.default_rng(seed).uniform(-2, 2, (2, 2000, 3))
    model = fit(X, law(X), 60, random_state=seed)
    assert model.summary_.stop_reason == "halted"
    assert model.predict(new) == pytest.approx(law(new), rel=1e-4)


@pytest.mark.parametrize("offset", [1e7, -273150.0, 1234567.891])
def test_a_large_offset_does_not_hide_a_law(offset):
    def law(a, b, c, d):
        return offset + 0.01 * a * b

    last, new = train(table(law, 500), max_instances=30)[-1], table(law, seed=1, high=8)
    assert last.summary.stop_reason == "halted"
    assert predict(last, new, max_size=8) == pytest.approx(new["y"], abs=1e-6, rel=0)


def test_every_formula_of_a_noisy_count_predicts_its_total():
    rng = np.random.default_rng(0)
    level = rng.integers(0, 23, 120_000).astype(float)
    claims = rng.poisson(0.1026 + 0.01205 * level)
    model = fit({"level": level}, claims, 8)
    for size in (None, *(entry.size for entry in model.front_ if entry.size not in (3, 4))):
        assert model.predict({"level": level}, size).sum() == pytest.approx(claims.sum(), rel=0.005)


@pytest.mark.parametrize("options", [{}, {"preset": "corr"}, {"split_by": "a"}])
def test_a_target_that_is_never_negative_gets_no_negative_prediction(options):
    columns = table(lambda a, b, c, d: 4 - a - b * (c > 3), noise=0.5)
    columns["y"] = np.maximum(columns["y"], 0)
    last = train(columns, max_instances=12, **SMALL, **options)[-1]
    far = table(lambda a, b, c, d: 0, low=-20, high=20)
    for size in (None, *(formula.size for formula in last.model.outputs[0].front)):
        assert predict(last, far, max_size=size).min() >= 0
    assert rmse(predict(last, columns), columns["y"]) < 0.75 * columns["y"].std()


def test_an_exact_law_may_cross_zero():
    last = train(table(lambda a, b, c, d: 3 * a + 2), max_instances=6)[-1]
    assert predict(last, dict.fromkeys("abcd", np.array([-5.0]))) == pytest.approx([-13])


@pytest.mark.parametrize(
    ("law", "low"),
    [(lambda a, b, c: a * b / c, 1), (lambda a, b, c: a * b + np.sin(c), -2)],
    ids=["powers", "a product with no main effects"],
)
def test_a_law_is_found_among_2000_columns(law, low):
    X = np.random.default_rng(0).uniform(low, low + 4, (3100, 2000)).astype(np.float32)
    y = law(*X[:, [1999, 700, 13]].astype(float).T)
    model = fit(X[:3000], y[:3000], 36)
    assert model.predict(X[3000:]) == pytest.approx(y[3000:], abs=1e-5)
    assert sum("not used" in use for _, use in model.summary_.columns) == 2000 - 512


def test_copies_do_not_make_a_category_look_informative():
    rng = np.random.default_rng(0)
    x, shop = rng.normal(size=600), rng.integers(300, size=600).astype(str)
    copied = {"x": np.tile(x, 6), "shop": np.tile(np.char.add("s", shop), 6)}
    model = fit(copied, np.tile(x + rng.normal(size=600), 6), 12)
    assert model.feature_importances_[1] < 0.05


@pytest.mark.parametrize("seed", range(4))
def test_a_few_huge_targets_beyond_any_sample_are_part_of_the_law(seed):
    X = np.random.default_rng(0).uniform(0, 10, (200_000, 2))
    X[:, 1] = np.arange(200_000) < 10
    model = fit(X, 3 * X[:, 0] + 1000 * X[:, 1] + 2, 12, random_state=seed)
    assert model.predict([[1.0, 0], [1, 1]]) == pytest.approx([5, 1005])


def test_weights_may_have_any_size():
    x = np.linspace(0, 1, 200)[:, None]
    model = FlashRegressor(max_instances=2).fit(x, 2 * x[:, 0], sample_weight=np.full(200, 1e307))
    assert model.predict([[0.5]]) == pytest.approx([1])


@pytest.mark.parametrize("classes", [2, 3])
def test_no_row_finds_its_own_class_in_the_mean_of_its_text(classes):
    rng = np.random.default_rng(0)
    columns = {"id": [f"k{each}" for each in rng.integers(300, size=3000)], "x": rng.random(3000)}
    columns["y"] = list(rng.choice(["a", "b", "c", "c"][-classes - 1 :], 3000))
    data = searches_of(columns)[-1].data
    at = [each.name for each in data.plan.encoding.features].index("id_mean")
    for rows in (data.sample, data.source.rows(data.splits.train, training=True)):
        assert abs(np.corrcoef(rows.features[at], rows.target)[0, 1]) < 0.1


def test_the_error_of_an_ensemble_is_that_of_what_is_served():
    """A bare formula is clamped there, so its wild rows must not count."""
    columns = table(lambda a, b, c, d: 1 / a, noise=0.01)
    search = searches_of(columns)[0]
    wild = Member("wild", call(EXP, variable(0) * 4.0), law=SimpleNamespace(optimism=1))
    fused = Fused((wild, search.state.front[0]), np.array([0.5, 0.5]), (), np.empty(0))
    judge = search.learner.validation
    served = cpu.predict(assemble(search.assembled(fused).steps), judge.rows.features)
    assert judge.scores(fused.residuals(judge)) == pytest.approx(served)
