import pickle

import numpy as np
import pandas as pd
import pytest

from flashctl.errors import InvalidInput
from flashd import FlashClassifier, FlashRegressor


def rows(count, seed, shops="uv"):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.uniform(0, 3, count), "b": rng.uniform(0, 3, count)})
    X["shop"] = rng.choice(list(shops), count)
    y = np.sin(2 * X.a) * X.b + np.floor(X.a * X.b) % 2 + X.shop.map({"u": 0, "v": 3, "w": -6})
    return X, y + rng.normal(0, 0.2, count)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def test_batches_add_up_and_no_pickle_holds_their_rows():
    model, errors = FlashRegressor(max_instances=12, device="cpu"), []
    for seed, count in enumerate((30, 300, 3000)):
        X, y = rows(count, seed)
        model.partial_fit(X, y, sample_weight=np.ones(count) if seed == 1 else None)
        errors.append(rmse(model, *rows(2000, 9)))
    assert errors[0] > errors[1] > 1.15 * errors[2]
    assert model.summary_.rows == 3330
    assert model.verdict_.updated_error < model.verdict_.served_error
    assert X.a.to_numpy()[:50].tobytes() not in pickle.dumps(model)


def test_a_loaded_model_learns_a_new_category_and_keeps_its_promise(tmp_path):
    X, y = rows(3000, 0)
    FlashRegressor(max_instances=18, increasing=["c"], exclude=["id"]).fit(
        X.assign(c=X.b, id=1), y
    ).save(tmp_path / "m")
    model = FlashRegressor.load(tmp_path / "m").set_params(max_instances=12)
    assert model.feature_importances_.argmax() == 2

    def more(count, seed, shops):
        X, y = rows(count, seed, shops)
        return X.assign(c=np.random.default_rng(seed).permutation(X.b), id=2), y

    before, new = rmse(model, *more(1000, 8, "uv")), more(500, 9, "w")
    assert len(model.unfamiliar(new[0])) == 500
    model.partial_fit(*more(300, 1, "uvw"))
    assert rmse(model, *more(1000, 8, "uv")) < 1.2 * before
    assert rmse(model, *new) < 2 * before
    assert (model.predict(new[0].assign(c=new[0].c + 0.5)) >= model.predict(new[0])).all()


def test_classes_may_come_late():
    def labelled(count, seed, shops):
        X, y = rows(count, seed, shops)
        return X.drop(columns="shop").assign(y=y), X.shop

    model = FlashClassifier(max_instances=9, device="cpu")
    model.partial_fit(*labelled(300, 0, "uv"), classes=["w", "v", "u"])
    assert model.classes_.tolist() == ["u", "v", "w"]
    model.partial_fit(*labelled(600, 1, "uvw"))
    assert model.score(*labelled(1000, 9, "uvw")) > 0.88
    with pytest.raises(InvalidInput, match="'z', which is not among"):
        model.partial_fit(labelled(20, 2, "u")[0], ["z"] * 20)
