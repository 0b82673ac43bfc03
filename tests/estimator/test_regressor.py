import asyncio
import inspect
import os
import pickle
import resource
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sympy
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from flashctl.errors import InvalidInput
from flashd import FlashClassifier, FlashRegressor
from flashd.estimator import fitting
from flashd.staging.options import TrainingOptions


def quick(kind=FlashRegressor, **options):
    small = {"max_instances": 2, "population": 50, "generations": 3, "device": "cpu", "n_jobs": 1}
    return kind(**small | options)


def plane(rows=300):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3))
    return X, 3 * X[:, 0] - X[:, 1] + rng.normal(size=rows) / 10


def sales(rows, seed):
    rng = np.random.default_rng(seed)
    area, town = rng.uniform(20, 200, rows), rng.choice(["Ely", "Rye", "Wem"], rows)
    sold = pd.to_datetime(1.7e9 + rng.integers(3e7, size=rows), unit="s")
    price = 2 * area + 100 * (town == "Rye") + 50 * (sold.hour > 11) + 5 * rng.normal(size=rows)
    age = np.where(rng.random(rows) < 0.2, np.nan, rng.integers(100, size=rows))
    return pd.DataFrame({"floor area": area, "town": town, "sold": sold, "age": age}), price


@pytest.fixture(scope="module")
def fitted():
    return quick(max_instances=8, population=None, generations=None).fit(*sales(4000, seed=0))


@parametrize_with_checks(
    [quick(max_instances=1), quick(FlashClassifier, max_instances=1)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{layout}_data": (
            "repeating a row changes the random split, as it changes a random forest's samples"
        )
        for layout in ("dense", "sparse")
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_every_training_option_is_a_keyword():
    options = {each.name for each in fields(TrainingOptions)} - {
        "target",
        "more_targets",
        "seed",
        "classify",
    }
    assert options <= set(inspect.signature(FlashRegressor).parameters)


def test_a_frame_with_text_times_and_gaps(fitted):
    X, y = sales(500, seed=1)
    assert fitted.score(X, y) > 0.97
    assert fitted.summary_.test_rows == 0
    assert list(fitted.feature_names_in_) == list(X)
    assert fitted.feature_importances_.argmax() == 0
    assert fitted.feature_importances_[3] < 0.02


def test_columns_are_matched_by_name_in_any_kind_of_frame(fitted):
    X, _ = sales(20, seed=1)
    expected = fitted.predict(X)
    shuffled = X.assign(extra=1).iloc[:, ::-1].rename(columns=str.upper)
    for same in (shuffled, pl.from_pandas(X), X.to_dict("list"), X.astype({"town": "category"})):
        assert np.array_equal(fitted.predict(same), expected)
    with pytest.raises(InvalidInput, match="no column named 'town'"):
        fitted.predict(X.drop(columns="town"))


def test_rows_may_be_objects_or_dicts(fitted):
    X, _ = sales(20, seed=1)
    expected = fitted.predict(X)
    for same in (X.to_numpy(), X.to_numpy().tolist(), X.to_dict("records")):
        assert np.array_equal(fitted.predict(same), expected)
    assert fitted.predict(dict(X.iloc[0])) == pytest.approx(expected[:1])


def test_unseen_and_missing_cells_give_sensible_numbers(fitted):
    X, _ = sales(20, seed=1)
    for odd in (X.assign(town="Usk"), X.assign(town=None, sold=pd.NaT, age=np.nan)):
        assert np.abs(fitted.predict(odd) - fitted.predict(X)).max() < 200


@pytest.mark.parametrize("max_size", [None, 20])
def test_the_formula_is_the_model(max_size):
    X, y = plane()
    model = quick().fit(X, y)
    formula = model.formula(max_size)
    values = sympy.lambdify(sympy.symbols("x0:3"), formula, "numpy")(*X.T)
    np.testing.assert_allclose(values, model.predict(X, max_size=max_size), atol=1e-4 * y.std())
    assert max_size is None or len(list(sympy.preorder_traversal(formula))) <= max_size


def test_the_front_trades_size_for_error(fitted):
    sizes, errors, texts = zip(*fitted.front_, strict=True)
    assert list(sizes) == sorted(set(sizes))
    assert list(errors) == sorted(errors, reverse=True)
    assert "`floor area`" in texts[-1]


def test_intervals_cover_new_rows(fitted):
    X, y = sales(3000, seed=2)
    lower, upper = fitted.predict_interval(X, 0.9).T
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.9, abs=0.06)


def test_save_load_and_pickle(fitted, tmp_path):
    X, _ = sales(20, seed=1)
    fitted.save(tmp_path / "model.json")
    for again in (FlashRegressor.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fitted))):
        assert np.array_equal(again.predict_interval(X), fitted.predict_interval(X))
        assert again.front_ == fitted.front_


def test_a_save_that_fails_leaves_the_old_file(fitted, tmp_path):
    path = tmp_path / "model.json"
    with ThreadPoolExecutor(1) as pool:
        pool.submit(fitted.save, path).result()
    saved, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            fitted.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == saved
    assert list(tmp_path.iterdir()) == [path]


def test_weights_decide_which_rows_matter():
    X, y = plane(600)
    spoiled = np.arange(600) % 2 == 0
    weights = np.where(spoiled, 1e-6, 1)
    assert quick().fit(X, np.where(spoiled, -y, y), sample_weight=weights).score(X, y) > 0.99


def test_groups_and_excluded_columns_are_no_inputs():
    X, y = plane()
    model = quick(exclude=["x2"]).fit(X, y, groups=[f"g{row % 30}" for row in range(300)])
    assert [name for name, _ in model.model_.encoding.schema] == ["x0", "x1"]
    assert "groups" in model.summary_.split
    assert np.array_equal(model.predict(X), model.predict(X * [1, 1, 0]))


@pytest.mark.parametrize("roles", [{"exclude": ["x1"]}, {"group": "x1"}, {"weight": "x3"}])
def test_a_loaded_estimator_takes_the_array_that_was_fitted(roles, tmp_path):
    (a, b, c), y = plane()[0].T, plane()[1]
    X = np.column_stack([a, np.arange(300) % 30, b, np.abs(c)])
    model = quick(**roles).fit(X, y)
    model.save(tmp_path / "model.json")
    loaded = FlashRegressor.load(tmp_path / "model.json")
    inputs = X[:, [int(name[1:]) for name, _ in model.model_.encoding.schema]]
    exec(loaded.export("python"), export := {})
    for same in (X, X.tolist(), pd.DataFrame(X), inputs):
        assert np.array_equal(loaded.predict(same), model.predict(X))
        np.testing.assert_allclose(export["predict"](same), model.predict(X))
    assert all(list(getattr(loaded, role)) == list(value) for role, value in roles.items())


@pytest.mark.parametrize(
    "labels",
    [[0, 1, 2], [2, 0, 1], [2019, 2020, 2021], [0.5, "b", 7], [("a", 1), ("a", 2), ("b", 1)]],
)
def test_labels_that_are_no_strings_are_matched_too(labels, tmp_path, client):
    X, y = plane()
    frame = pd.DataFrame(X, columns=labels)
    model = quick().fit(frame, y)
    model.save(tmp_path / "model.json")
    served = client.import_model((tmp_path / "model.json").read_bytes()).name
    exec(model.export("python"), export := {})
    loaded = FlashRegressor.load(tmp_path / "model.json")
    for predict in (
        model.predict,
        loaded.predict,
        partial(client.predict, served),
        export["predict"],
    ):
        np.testing.assert_allclose(predict(frame.iloc[:, ::-1]), model.predict(X))
    with pytest.raises(InvalidInput, match="no column named"):
        loaded.predict(frame.set_axis([*labels[:2], 99], axis=1))
    without = quick(exclude=[labels[2]]).fit(frame, y)
    assert len(without.model_.encoding.schema) == 2


def test_a_frame_goes_by_position_only_where_one_side_has_no_labels():
    X, y = plane()
    model, named = quick().fit(X, y), quick().fit(pd.DataFrame(X, columns=list("abc")), y)
    for labels in ([0, 4, 7], list("abc")):
        assert np.array_equal(model.predict(pd.DataFrame(X, columns=labels)), model.predict(X))
    assert np.array_equal(named.predict(pd.DataFrame(X)), named.predict(X))


@pytest.mark.parametrize("layout", ["csr_matrix", "csc_array", "coo_array", "dok_matrix"])
def test_a_sparse_matrix_is_its_dense_twin(layout, client):
    X, y = plane()
    X[np.abs(X) < 0.5] = 0
    sparse, dense = getattr(scipy.sparse, layout)(X), quick().fit(X, y)
    assert np.array_equal(quick().fit(sparse, y).predict(sparse), dense.predict(X))
    frame = pd.DataFrame(X).astype(pd.SparseDtype(float, 0))
    assert np.array_equal(quick().fit(frame, y).predict(frame), dense.predict(X))
    job = client.train(type(sparse)(np.c_[X, y]), "x3", functions="add, mul", max_instances=1)
    assert job.details.options["functions"] == ("add", "mul")
    assert np.array_equal(client.predict(job.name, sparse), client.predict(job.name, X))


def test_an_input_may_be_named_y():
    X, y = plane()
    frame = pd.DataFrame(X, columns=["y", "Y", "sample_weight"])
    assert quick().fit(frame, y, sample_weight=np.ones(300)).score(frame, y) > 0.99


def test_the_seed_and_not_the_threads_decide_the_model():
    X, y = plane()
    y += np.abs(X[:, 2]) * (X[:, 0] > 0)  # or every seed finds the same plane
    one, two, other = (quick(**each).fit(X, y) for each in ({}, {"n_jobs": 2}, {"random_state": 1}))
    assert np.array_equal(one.predict(X), two.predict(X))
    assert not np.array_equal(one.predict(X), other.predict(X))


def test_grid_search_over_a_pipeline():
    grid = {"flashregressor__preset": ["auto", "corr"]}
    search = GridSearchCV(make_pipeline(StandardScaler(), quick()), grid, cv=2, error_score="raise")
    assert search.fit(*plane()).best_score_ > 0.99


def test_it_fits_inside_a_running_event_loop_and_shows_progress(capsys):
    async def cell():
        return quick(verbose=True).fit(*plane())

    assert asyncio.run(cell()).summary_.instances == 2
    assert "2 instances, validation RMSE" in capsys.readouterr().err


def test_ctrl_c_keeps_the_best_model_so_far(monkeypatch):
    follow = fitting._follow

    def follow_until_interrupted(*arguments):
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        follow(*arguments)

    monkeypatch.setattr(fitting, "_follow", follow_until_interrupted)
    X, y = plane()
    with pytest.warns(UserWarning, match="interrupted"):
        model = quick(preset="corr", population=500, generations=100_000).fit(X, y)
    assert model.summary_.stop_reason == "stopped"
    assert model.score(X, y) > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "best"}, "unknown preset"),
        ({"functions": "add,gamma"}, "unknown function 'gamma'"),
        ({"device": "tpu"}, "unknown device"),
        ({"exclude": "x9"}, "no column named 'x9'"),
        ({"start_from": "x0 +"}, "cannot read the formula"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(InvalidInput, match=message):
        quick(**options).fit(*plane())
