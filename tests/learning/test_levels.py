"""Categories and codes with more levels than have indicators."""

import numpy as np
import pytest
from jobs import rmse

from flashd import FlashRegressor

NOISE = 0.1


def fitted(law, levels, spell, rows=6000, **options):
    """The model, and its error on new rows."""
    rng = np.random.default_rng(0)
    effects, level = rng.normal(size=(2, levels)), rng.integers(levels, size=2 * rows)
    x, z = rng.uniform(-2, 2, (2, 2 * rows))
    y = law(*effects[:, level], x, z) + rng.normal(0, NOISE, 2 * rows)
    X = {"shop": np.array([spell(each) for each in level]), "x": x, "z": z}
    old, new = ({name: cells[at::2] for name, cells in X.items()} for at in (0, 1))
    model = FlashRegressor(max_instances=24, device="cpu", **options).fit(old, y[::2])
    return model, new, rmse(model.predict(new), y[1::2])


@pytest.mark.parametrize(
    "spell", ["s{}".format, lambda level: 98001 + 3 * level], ids=["text", "code"]
)
@pytest.mark.parametrize(
    ("law", "levels"),
    [
        (lambda a, b, x, z: a + 10 * x, 30),
        (lambda a, b, x, z: a + b * x, 60),
        (lambda a, b, x, z: a + 3 * np.sin(2 * x) + np.abs(z), 300),
    ],
    ids=["offsets", "slopes", "beside curves"],
)
def test_each_level_gets_its_own_effect(law, levels, spell):
    assert fitted(law, levels, spell)[2] < 1.6 * NOISE


def test_levels_that_do_not_differ_get_none():
    model, _, error = fitted(lambda a, b, x, z: np.sin(3 * x * z), 500, "s{}".format)
    assert not any("offset" in each.name for each in model.model_.encoding.features)
    assert error < 2 * NOISE


def test_a_measure_in_whole_numbers_stays_a_curve():
    rng = np.random.default_rng(0)
    age, x = rng.integers(18, 80, 4000), rng.normal(size=4000)
    y = np.abs(age - 40) * np.abs(x) + rng.normal(size=4000)
    model = FlashRegressor(max_instances=12, device="cpu").fit({"age": age, "x": x}, y)
    assert [each.name for each in model.model_.encoding.features] == ["age", "x"]


@pytest.mark.parametrize("spell", ["s{}".format, lambda level: 10 * level], ids=["text", "code"])
def test_effects_are_saved_and_reported_as_they_are_served(spell, tmp_path):
    model, new, error = fitted(lambda a, b, x, z: a + b * x, 40, spell, 2000, test_fraction=0.2)
    assert model.summary_.test_rmse == pytest.approx(error, rel=0.2)
    assert "shop_slope_1: an effect by 'shop'" in model.export()
    new["shop"][:2] = [spell(7.5), spell(900)]
    model.save(tmp_path / "model.json")
    assert np.array_equal(
        FlashRegressor.load(tmp_path / "model.json").predict(new), model.predict(new)
    )
