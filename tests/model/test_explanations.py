"""Contributions and effects, against brute force and against what the data was made from."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
import sympy
from formula_tools import fused_model, model_of, random_program

from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.frames import as_table
from flashd import FlashClassifier, FlashRegressor
from flashd.model.explain.background import typical_row
from flashd.model.explain.shapley import Splitter
from flashd.programs import primitives as ops
from flashd.programs.program import Programs, call, constant, variable
from flashd.programs.reference import evaluate

QUICK = {"max_instances": 6, "random_state": 0}


def by_brute_force(value_of, players):
    """[player, row]. `value_of(coalition)` has a value for each row."""
    values = {
        frozenset(each): value_of(each)
        for size in range(players + 1)
        for each in combinations(range(players), size)
    }
    return np.array(
        [
            sum(
                (values[others | {player}] - value) / (players * comb(players - 1, len(others)))
                for others, value in values.items()
                if player not in others
            )
            for player in range(players)
        ]
    )


def split_and_brute_force(program, features, reference, owners):
    def value_of(coalition):
        return evaluate(
            program, np.where(np.isin(owners, coalition)[:, None], features, reference[:, None])
        )

    base, shares = Splitter(Programs.of([program]), owners).split(features, reference)
    assert base == pytest.approx(value_of(())[0])
    return shares, by_brute_force(value_of, owners.max() + 1)


@pytest.mark.parametrize("seed", range(5))
def test_a_sum_of_terms_is_split_exactly(seed):
    rng, total = np.random.default_rng(seed), constant(1)
    for _ in range(30):
        term = random_program(rng, rng.integers(1, 4)).clamped(-9, 9)
        total = total + Programs.of([term]).renumbered(rng.permutation(8)).at(0) * rng.normal()
    owners = np.array([0, 1, 2, 3, 4, 5, 5, 0])  # a column may have several features
    found, exact = split_and_brute_force(
        total, rng.normal(size=(8, 70)), rng.normal(size=8), owners
    )
    assert exact.std(axis=1).min() > 0.01
    np.testing.assert_allclose(found, exact, atol=1e-6)


def test_a_function_of_too_many_columns_is_split_nearly_so():
    rng, inner = np.random.default_rng(0), constant(0)
    for at in range(13):
        inner = inner + variable(at) * rng.uniform(0.05, 0.2)
    features, program = rng.normal(size=(13, 20)), call(ops.EXP, inner)
    found, exact = split_and_brute_force(program, features, np.zeros(13), np.arange(13))
    np.testing.assert_allclose(found.sum(axis=0), exact.sum(axis=0), atol=1e-9)
    assert np.linalg.norm(found - exact) < 0.05 * np.linalg.norm(exact)


def test_contributions_add_up_at_a_pole_too():
    table = as_table(np.array([[0.0, 0, 0], [1, 0, 2], [-1, -1, 3], [4, 2, 1]]), "xyz")
    pole = call(ops.POW, variable(0), variable(1) + 0.5) + variable(2) / (variable(1) + 1)
    for model in (model_of(pole), fused_model(np.random.default_rng(0), 3, 20)):
        (piece,) = model.explainer().pieces(table, 0)
        totals = model.explainer().bases + piece().contributions.sum(axis=(1, 2))
        np.testing.assert_allclose(totals, model.predict(table), atol=1e-6)


@pytest.fixture(scope="module")
def flats():
    rng, rows = np.random.default_rng(0), 3000
    frame = pd.DataFrame(
        {
            "area": rng.uniform(20, 120, rows),
            "age": np.where(rng.random(rows) < 0.05, np.nan, rng.uniform(0, 60, rows)),
            "room": rng.choice(["shared", "private", "whole"], rows),
            "floor": rng.uniform(0, 10, rows),
            "noise": rng.normal(size=rows),
        }
    )
    by_area = frame.area * frame.room.map({"shared": 1, "private": 2, "whole": 4})
    rent = by_area - 2 * frame.age.fillna(30) - 3 * (frame.floor - 5) ** 2 + 300
    return frame, rent + rng.normal(0, 3, rows)


@pytest.fixture(scope="module")
def regressor(flats):
    return FlashRegressor(**QUICK).fit(*flats)


@pytest.mark.parametrize("choice", [{}, {"best": True}])
def test_a_trained_model_has_the_shapley_values_of_its_raw_columns(regressor, flats, choice):
    rows, typical = flats[0][:25], typical_row(regressor.model_).columns
    usual = {c.name: c.categories[c.values[0]] if c.categories else c.values[0] for c in typical}

    def value_of(coalition):
        others = {name: usual[name] for at, name in enumerate(rows) if at not in coalition}
        return regressor.predict(rows.assign(**others), **choice)

    found, exact = regressor.explain(rows, **choice), by_brute_force(value_of, 5).T
    assert found.columns == tuple(rows)
    # Each column's contributions are centred, by one number for all rows.
    np.testing.assert_allclose(np.ptp(found.contributions - exact, axis=0), 0, atol=0.01)
    totals = found.base + found.contributions.sum(axis=1)
    np.testing.assert_allclose(totals, regressor.predict(rows, **choice), atol=1e-3)


def test_the_base_is_about_the_mean_and_an_idle_column_gets_little(regressor, flats):
    found = regressor.explain(flats[0])
    assert found.base == pytest.approx(flats[1].mean(), abs=0.05 * flats[1].std())
    assert found["noise"].std() < 1 < 20 < found["age"].std()


def test_reasons_are_the_largest_contributions_in_words(regressor):
    row = pd.DataFrame({"area": [118.0], "age": 58.0, "room": "whole", "floor": 2.1, "noise": 0.0})
    ((first, second, third),) = regressor.explain(row, reasons=3).reasons
    assert first.startswith("room is 'whole', which raises y by 1")
    assert second.startswith("area is 118, which raises y by 1")
    assert third.startswith("age is 58, which lowers y by 5")
    with pytest.raises(LimitExceeded, match="reasons is 21"):
        regressor.explain(row, reasons=21)
    with pytest.raises(InvalidInput, match="floor"):
        regressor.explain(row.drop(columns="floor"))


def test_effects_have_the_shapes_that_made_the_data(regressor):
    found = regressor.effects()
    effects = {each.name: each for each in found.effects}
    directions = {name: effects[name].direction for name in ("area", "age", "floor")}
    assert directions == {"area": "rises", "age": "falls", "floor": "rises, then falls"}
    assert np.polyfit(effects["age"].values, effects["age"].effects, 1)[0] == pytest.approx(-2, 0.1)
    levels = dict(zip(effects["room"].levels, effects["room"].effects, strict=True))
    assert levels["whole"] - levels["shared"] == pytest.approx(3 * 70, rel=0.05)
    assert {found.pairs[0].first, found.pairs[0].second} == {"area", "room"}


def test_the_features_of_a_formula_give_its_predictions(regressor, flats):
    rows, formula = flats[0][:50], regressor.formula(best=True)
    features = regressor.features(rows, best=True)
    assert any(name.startswith("room_") for name in features)
    values = sympy.lambdify([*map(sympy.Symbol, features)], formula)(*features.values())
    np.testing.assert_allclose(values, regressor.predict(rows, best=True), rtol=1e-5)


@pytest.mark.parametrize("bounds", [[330], [280, 380]])
def test_contributions_to_classes_add_up_to_log_odds(flats, bounds):
    frame, rent = flats
    classifier = FlashClassifier(**QUICK).fit(frame, np.digitize(rent, bounds))
    found = classifier.explain(frame[:40], reasons=1)
    scores = (found.base + found.contributions.sum(axis=-1)).reshape(40, -1)
    chances = 1 / (1 + np.exp(-scores))
    chances = chances / chances.sum(axis=1, keepdims=True) if bounds[1:] else chances
    expected = classifier.predict_proba(frame[:40])[:, -chances.shape[1] :]
    np.testing.assert_allclose(chances, expected, atol=1e-4)
    assert "the log-odds of" in found.reasons[0][0]


def test_contributions_to_counts_add_up_to_the_log_rate(flats):
    frame = flats[0].assign(years=np.linspace(0.2, 3, len(flats[0])))
    calls = np.random.default_rng(0).poisson(flats[1] / 100 * frame.years)
    counter = FlashRegressor(loss="poisson", exposure="years", **QUICK).fit(frame, calls)
    found = counter.explain(frame[::50])
    rates = np.exp(found.base + found.contributions.sum(axis=1))
    np.testing.assert_allclose(rates * frame.years[::50], counter.predict(frame[::50]), rtol=1e-4)
    assert "years" not in found.columns


def test_gaps_that_matter_have_an_effect_of_their_own():
    rng = np.random.default_rng(0)
    age, is_gap = rng.uniform(20, 60, 1000), rng.random(1000) < 0.2
    X = pd.DataFrame({"age": np.where(is_gap, np.nan, age), "size": rng.random(1000)})
    y = X["size"] + 5 * is_gap + rng.normal(0, 0.1, 1000)
    effect = FlashRegressor(max_instances=3).fit(X, y).effects().effects[0]
    assert (effect.name, effect.levels[1]) == ("age_missing", "(missing)")
    assert effect.effects == pytest.approx((-1, 4), abs=0.2)
