"""Whole fits, against the truth that made their tables."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from scipy.stats import norm
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import log_loss

from flashctl.errors import InvalidInput, LimitExceeded
from flashd import FlashClassifier, FlashRegressor

QUICK = {"max_instances": 9, "device": "cpu"}


def inputs(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-2, 2, (rows, 3)), columns=list("abc"))
    return X.assign(kind=rng.choice(["u", "v", "w"], rows)), rng


def signal(X):
    return (X.a * X.b / 2 + np.tanh(2 * X.c) + (X.kind == "u") - 0.5).to_numpy()


NEW, _ = inputs(4000, seed=9)


def test_probabilities_are_near_the_true_ones():
    X, rng = inputs(6000)
    y = np.where(rng.random(len(X)) < expit(2 * signal(X)), "stays", "leaves")
    model = FlashClassifier(**QUICK).fit(X, y)
    assert model.classes_.tolist() == ["leaves", "stays"]
    chances, truth = model.predict_proba(NEW)[:, 1], expit(2 * signal(NEW))
    assert np.abs(chances - truth).mean() < 0.04  # guessing is off by 0.3
    for fifth in np.array_split(chances.argsort(), 5):
        assert chances[fifth].mean() == pytest.approx(truth[fifth].mean(), abs=0.03)
    measures = {each.name: each for each in model.summary_.measures}
    assert measures["log loss"].value < 0.7 * measures["log loss"].baseline
    assert measures["AUC"].value > 0.85


def test_a_target_of_0_and_1_gets_probabilities_unless_squared_error_is_asked_for():
    X, rng = inputs(800)
    y = rng.random(len(X)) < expit(4 * X.a)
    far = NEW.assign(a=NEW.a * 5)
    chances = FlashRegressor(**QUICK).fit(X, y).predict(far)
    assert 0 <= chances.min() < 0.02 < 0.98 < chances.max() <= 1
    assert FlashRegressor(loss="squared", max_instances=1).fit(X, y).summary_.loss == ""


def test_several_classes_and_one_of_two_rows():
    X, rng = inputs(3000)

    def truth(X):
        return softmax(np.c_[2 * X.a, 2 * signal(X), -2 * X.a], axis=1)

    y = (truth(X).cumsum(axis=1) < rng.random((len(X), 1))).sum(axis=1)
    y[:2] = 7
    model = FlashClassifier(max_instances=24).fit(X, y)
    chances = model.predict_proba(NEW)
    assert model.classes_.tolist() == [0, 1, 2, 7]
    assert_allclose(chances.sum(axis=1), 1)
    assert np.abs(chances[:, :3] - truth(NEW)).mean() < 0.06  # guessing is off by 0.3
    assert chances[:, 3].mean() < 0.01
    assert list(model.formula(best=True)) == ["0", "1", "2", "7"]


def test_a_class_of_one_row_in_a_thousand():
    X, rng = inputs(100_000)
    truth = expit(3 * X.a - 10.5)
    y = rng.random(len(X)) < truth
    chances = FlashClassifier(max_instances=3).fit(X, y).predict_proba(X)[:, 1]
    assert y.mean() < 0.0012
    assert chances.sum() == pytest.approx(y.sum(), rel=0.25)
    assert np.corrcoef(np.log(chances), X.a)[0, 1] > 0.8


@pytest.mark.parametrize("rows", [20, 1000])
def test_classes_that_can_be_told_apart_perfectly(rows):
    X = inputs(rows)[0][["a"]]
    model = FlashClassifier(max_instances=6).fit(X, X.a > 0)
    clear = NEW[NEW.a.abs() > 0.7]
    assert log_loss(clear.a > 0, model.predict_proba(clear)) < (0.15 if rows < 100 else 0.02)
    assert max(abs(value) for value, _ in model.constants_.values()) < 1000


def test_a_hundred_classes():
    rng = np.random.default_rng(0)
    centres, y = rng.normal(size=(100, 8)), np.arange(2500) % 100
    X = centres[y] + rng.normal(0, 0.25, (2500, 8))
    model = FlashClassifier(max_instances=100, generations=2).fit(X[:2000], y[:2000])
    assert model.score(X[2000:], y[2000:]) > 0.85


def test_counts_are_in_proportion_to_their_exposure_and_add_up():
    X, rng = inputs(8000)
    X["years"] = rng.uniform(0.05, 2, len(X))
    claims = rng.poisson(X.years * np.exp(signal(X) / 2 - 1))
    model = FlashRegressor(exposure="years", exclude="years", **QUICK).fit(X, claims)
    sizes = [
        each.size for each in model.front_ if re.search(r"[-+] [\d.]+\)\n?(#|$)", each.formula)
    ]
    assert len(sizes) > 2
    for size in (None, *sizes):
        assert model.predict(X, size).sum() == pytest.approx(claims.sum(), rel=3e-4)
    fleet = NEW.assign(years=100.0)
    counts = rng.poisson(100 * np.exp(signal(NEW) / 2 - 1))
    lower, upper = model.predict_interval(fleet).T
    assert np.mean((lower <= counts) & (counts <= upper)) > 0.85
    rates = model.predict(NEW.assign(years=1.0))
    assert np.log(rates / np.exp(signal(NEW) / 2 - 1)).std() < 0.2  # a constant's is 0.6
    assert_allclose(model.predict(NEW.assign(years=3.0)), 3 * rates)
    with pytest.raises(InvalidInput, match="the exposure 'years' is missing"):
        model.predict(NEW.assign(years=np.nan))


def test_a_form_under_a_link_is_a_generalised_linear_model():
    X, rng = inputs(2000)
    counts = rng.poisson(np.exp(0.3 + 0.5 * X.a))
    constants = FlashRegressor(loss="poisson", form="k + m*a").fit(X, counts).constants_
    peer = PoissonRegressor(alpha=0, tol=1e-10).fit(X[["a"]], counts)
    design = np.c_[np.ones(len(X)), X.a]
    errors = np.linalg.inv(design.T * peer.predict(X[["a"]]) @ design).diagonal() ** 0.5
    assert_allclose(
        [constants[name][0] for name in "km"], [peer.intercept_, *peer.coef_], rtol=1e-3
    )
    assert_allclose([constants[name][1] for name in "km"], errors, rtol=0.05)


def test_a_quantile_follows_the_noise():
    X, rng = inputs(5000)
    y = signal(X) + np.exp(X.a / 2) * rng.normal(size=len(X))
    predictions = FlashRegressor(loss="quantile", quantile=0.9, **QUICK).fit(X, y).predict(NEW)
    covered = norm.cdf((predictions - signal(NEW)) / np.exp(NEW.a / 2))
    for side in (NEW.a < -1, NEW.a > 1):
        assert covered[side].mean() == pytest.approx(0.9, abs=0.05)


def test_a_quantile_of_a_few_values_is_one_of_them():
    X, rng = inputs(4000)
    y = rng.poisson(np.exp(signal(X) / 2 - 1))
    predictions = FlashRegressor(quantile=0.8, **QUICK).fit(X, y).predict(NEW)
    assert np.isin(predictions, range(9)).mean() > 0.9
    assert predictions.std() > 0.3


@pytest.mark.parametrize("loss", ["absolute", "huber", "abs(y - p)**1.1"])
def test_wild_targets_are_resisted(loss):
    X, rng = inputs(2000)
    y = 1e9 + signal(X) + rng.normal(0, 0.2, len(X)) + 1e4 * (rng.random(len(X)) < 0.02)
    offset = 0 if loss.isalpha() else 1e9
    predictions = FlashRegressor(loss=loss, **QUICK).fit(X, y - offset).predict(NEW)
    assert np.abs(predictions + offset - 1e9 - signal(NEW)).mean() < 0.25  # a constant's is 1


def test_a_loss_of_ones_own_that_needs_a_positive_prediction():
    X, rng = inputs(2000)
    y = np.exp(signal(X) / 2) * rng.gamma(20, 0.05, len(X))
    predictions = FlashRegressor(loss="p - y*log(p)", **QUICK).fit(X, y).predict(NEW)
    assert np.abs(predictions / np.exp(signal(NEW) / 2) - 1).mean() < 0.15


def test_labels_that_are_noise_get_even_chances():
    for seed in range(4):
        X, rng = inputs(52, seed)
        chances = FlashClassifier(**QUICK).fit(X, rng.random(52) < 0.5).predict_proba(NEW)
        assert -np.log(chances).mean() < 0.8


def test_wild_targets_are_named_and_tame_ones_are_not():
    X, rng = inputs(1500)
    y = signal(X) + rng.normal(0, 0.2, len(X))
    assert not FlashRegressor(max_instances=2).fit(X, y).summary_.notes
    y[[6, 1200]] = 500
    (note,) = FlashRegressor(max_instances=2).fit(X, y).summary_.notes
    assert "data rows 7, 1201." in note
    assert "--loss huber" in note


@pytest.mark.parametrize("loss", ["relative", "gamma", "tweedie", "poisson"])
def test_a_target_that_spans_decades_is_right_at_both_ends(loss):
    X, rng = inputs(3000)
    y = 1e-6 * np.exp(2 * signal(X)) * rng.gamma(50, 0.02, len(X))
    ratios = FlashRegressor(loss=loss, **QUICK).fit(X, y).predict(NEW) / np.exp(2 * signal(NEW))
    low, high = (np.abs(np.log(ratios[side * signal(NEW) > 1.5] * 1e6)).mean() for side in (-1, 1))
    assert high < 0.25
    # Poisson's deviance weighs a row by its mean, so the low end hardly counts.
    assert low < (1 if loss == "poisson" else 0.25)


def test_each_of_several_targets_has_its_own_rows_and_formula():
    X, rng = inputs(900)
    X.loc[::7, "c"] = np.nan
    y = pd.DataFrame(
        {"sum": X.a + X.b, "level": 5.0 * (X.kind == "v") + rng.normal(0, 0.1, len(X))}
    )
    y.loc[:300, "sum"] = np.nan
    model = FlashRegressor(max_instances=8).fit(X, y)
    truth = np.c_[NEW.a + NEW.b, 5.0 * (NEW.kind == "v")]
    assert_allclose(model.predict(NEW), truth, atol=0.1)
    assert str(model.formula(best=True)["sum"]) == "a + b"
    widths = np.ptp(model.predict_interval(NEW), axis=-1).mean(axis=0)
    assert_allclose(widths, [0, 0.33], atol=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_no_input_breaks_a_constraint_that_the_rows_are_against(seed):
    X, rng = inputs(1500, seed)
    X["a"], X["b"] = np.exp(X.a), (X.b * 5).round()  # which tempt logs, and level effects
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(400, size=len(X)), "D")
    slope = np.where(X.kind == "u", -1, 2)
    score = (
        slope * np.log(X.a) + np.sin(2 * X.b) - X.b / 5 + X.c * X.a / 3 + X.day.dt.day_of_week / 3
    )
    y = [score, rng.poisson(np.exp(score / 4)), rng.random(len(X)) < expit(score)][seed]
    constraints = {"increasing": ["a", "day"], "decreasing": "b"}
    model = FlashRegressor(loss=[None, "poisson", None][seed], max_instances=12, **constraints)
    assert model.fit(X, y).score(X, y) > 0.15
    before = X.copy()
    before[["a", "b", "c"]] *= rng.choice([1, 1, 1, 0, -1, 30, -1e4, 1e9], (len(X), 3))
    for column, step in (("a", 1), ("b", -1), ("day", pd.Timedelta(days=1))):
        after = before.assign(
            **{column: before[column] + step * rng.choice([0.3, 1, 3, 1e4], len(X))}
        )
        for size in (None, *(each.size for each in model.front_)):
            low, high = model.predict(before, size), model.predict(after, size)
            assert (high >= low - 1e-9 * np.abs(low)).all()
        assert column == "day" or (model.predict(after) > model.predict(before)).mean() > 0.1


def test_a_seed_gives_one_model_at_any_thread_count():
    X, rng = inputs(400)
    y = np.digitize(signal(X) + rng.normal(0, 0.5, len(X)), [-1, 1])
    one, two = (FlashClassifier(max_instances=20, n_jobs=n).fit(X, y) for n in (1, 2))
    assert_array_equal(one.predict_proba(NEW), two.predict_proba(NEW))


@pytest.mark.parametrize(
    ("options", "cell", "cause"),
    [
        ({"loss": "poisson"}, -1, "poisson loss needs a target that is 0 or more.* data row 6"),
        ({"loss": "gamma"}, 0, "above 0.* data row 6"),
        ({"loss": "relative"}, 0, "above 0.* data row 6"),
        ({"exposure": "a"}, 1, "exposure 'a' is missing, negative or infinite in data row"),
        ({"exposure": "a", "loss": "huber"}, 1, "an exposure needs one of the losses"),
        ({"exposure": "a", "group": "a"}, 1, "cannot be the target or the group"),
        ({"loss": "possion"}, 1, "unknown loss 'possion': choose from squared"),
        ({"loss": "__import__('os').getpid()"}, 1, "unknown loss"),
        ({"loss": "y**2"}, 1, "must read both"),
        ({"loss": "abs(y - p)/y"}, 0, "defined where p equals y.* data row 6"),
        ({"loss": "y - p"}, 1, "must be least where p equals y"),
        ({"loss": "huber", "quantile": 0.9}, 1, "quantile is for the quantile loss"),
        ({"loss": "huber", "preset": "corr"}, 1, "needs the preset auto"),
        ({"increasing": "kind"}, 1, "'kind': it holds text"),
        ({"increasing": "a", "decreasing": "a"}, 1, "both increasing and decreasing"),
        ({"increasing": "a", "exclude": "a"}, 1, "no input of this job"),
    ],
)
def test_what_cannot_be_learnt_is_refused_with_its_cause(options, cell, cause):
    y = np.arange(1.0, 61)
    y[5] = cell
    with pytest.raises(InvalidInput, match=cause):
        FlashRegressor(**options).fit(inputs(60)[0], y)


def test_classes_that_cannot_be_learnt_are_refused():
    X = inputs(600)[0]
    with pytest.raises(LimitExceeded, match="over 256 classes"):
        FlashClassifier().fit(X, np.arange(600) // 2)
    with pytest.raises(InvalidInput, match="only if they are two"):
        FlashClassifier(increasing="a").fit(X, np.arange(600) % 3)


def test_every_formula_of_a_few_counts_adds_up_and_is_stated_whole():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"year": rng.uniform(60, 75, 34), "service": rng.uniform(100, 9000, 34)})
    y = rng.poisson(X.service * np.exp(-400 / X.year))
    model = FlashRegressor(exposure="service", max_instances=4).fit(X, y)
    for size in (None, *(each.size for each in model.front_)):
        assert model.predict(X, max_size=size).sum() == pytest.approx(y.sum(), rel=1e-3)
    statement = model.statement_
    assert all(each.startswith("service*exp(") for each in (statement.template, *statement.rivals))


def test_a_line_through_a_few_counts_of_noise_does_not_seem_to_beat_guessing():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 10)), rng.poisson(5, 30)
    (standing,) = FlashRegressor(loss="poisson", max_instances=1).fit(X, y).summary_.standings
    assert 1 < standing.linear / standing.baseline < 1.3
