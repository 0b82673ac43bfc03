"""Classes, links and several targets give one answer by every route."""

import ctypes
import io
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sympy
from formula_tools import compiled_c
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from flashctl.errors import InvalidInput
from flashctl.frames import as_table
from flashd import FlashClassifier, FlashRegressor
from flashd.model.model import Choice, Model

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=400), "years": RNG.uniform(0.2, 2, 400)})
X["shop"] = RNG.choice(list("uvwxyz"), 400)
SCORE = 2 * X.a + X.shop.map(dict(zip("uvwxyz", RNG.normal(size=6), strict=True)))
NOISY = SCORE + RNG.logistic(size=400) / 2
JOBS = {
    "two": ({"y": np.where(NOISY > 0, "=yes*/", "nö")}, {}),
    "three": ({"y": np.array([-1, 2.5, 30])[np.digitize(NOISY, [-1, 1])]}, {"classify": True}),
    "chance": ({"y": NOISY > 0}, {}),
    "claims": ({"y": RNG.poisson(X.years * np.exp(SCORE / 3))}, {"exposure": "years"}),
    "several": ({"y": NOISY, "z": np.exp(-SCORE / 4) + RNG.random(400)}, {}),
}
ROWS = X[:30]


@pytest.fixture(scope="module", params=JOBS)
def job(request, client):
    targets, options = JOBS[request.param]
    name = f"outputs-{request.param}"
    return client.train(X.assign(**targets), list(targets), name, max_instances=9, **options)


@pytest.fixture(scope="module")
def model(job, client):
    return Model.from_json(client.export_model(job.name))


def answers(prediction):
    return prediction.values if prediction.probabilities is None else prediction.probabilities


def test_the_client_the_file_and_the_estimator_agree(job, model, client, tmp_path):
    served = client.predict(job.name, ROWS)
    assert answers(served).std(axis=0).min() > 0.1
    (tmp_path / "model").write_bytes(model.to_json())
    kind, other = (FlashClassifier, FlashRegressor)[:: 1 if model.classes else -1]
    loaded = kind.load(tmp_path / "model")
    assert_array_equal(loaded.predict(ROWS), served.values)
    assert_allclose(model.predict(as_table(ROWS[:1])), answers(served)[:1])
    with pytest.raises(InvalidInput, match=f"{kind.__name__}.load"):
        other.load(tmp_path / "model")
    if model.classes:
        with pytest.raises(InvalidInput, match="classes have no intervals"):
            client.predict(job.name, ROWS, interval=0.9)
    else:
        bounds = client.predict(job.name, ROWS, interval=0.9)
        assert_allclose(loaded.predict_interval(ROWS), np.stack([bounds.lower, bounds.upper], -1))


@pytest.mark.parametrize("choice", [Choice(), Choice(best=True)])
def test_every_export_is_the_model(model, choice, tmp_path):
    served, module = model.predict(as_table(ROWS), choice), {}
    exec(model.export("python", choice), module)
    assert_allclose(module["predict_proba" if model.classes else "predict"](ROWS), served, 1e-9)

    predict = compiled_c(model.export("c", choice), tmp_path)
    predict.restype = ctypes.c_double if served.ndim == 1 else ctypes.c_int
    for (a, years, shop), expected in zip(ROWS.to_numpy(), served, strict=True):
        cells = (ctypes.c_double * 3)(a, years), (ctypes.c_char_p * 3)(None, None, shop.encode())
        result = predict(*cells, out := (ctypes.c_double * expected.size)())
        assert_allclose(result if served.ndim == 1 else out, expected, 1e-9)
        assert not model.classes or result == expected.argmax()

    names = ["years", *(each.name for each in model.encoding.features)]
    values = dict(zip(names, [ROWS.years, *model.encoding.encode(as_table(ROWS))], strict=True))
    shown = np.array(
        [
            sympy.lambdify([*map(sympy.Symbol, values)], each, docstring_limit=0)(*values.values())
            + np.zeros(len(ROWS))
            for each in model.sympy(choice)
        ]
    ).T
    if model.classes:
        shown = expit(np.c_[-shown, shown] if len(model.classes) == 2 else shown)
        shown /= shown.sum(axis=1, keepdims=True)
    assert_allclose(shown.squeeze(), served, 1e-9)
    assert ("log-odds" in (text := model.export("latex", choice)) or "log_odds" in text) == bool(
        model.classes
    )


def test_the_command_line_writes_each_output(job, client, daemon):
    def flashctl(*arguments):
        command = [sys.executable, "-m", "flashctl", *arguments]
        return subprocess.check_output(command, input=ROWS.to_csv(), env=daemon.env, text=True)

    written = pd.read_csv(io.StringIO(flashctl("predict", job.name, "-")))
    served = client.predict(job.name, ROWS)
    expected = {
        "outputs-two": ["prediction", "probability_=yes*/", "probability_nö"],
        "outputs-three": ["prediction", "probability_-1", "probability_2.5", "probability_30"],
        "outputs-several": ["prediction_y", "prediction_z"],
    }
    assert list(written) == expected.get(job.name, ["prediction"])
    numbers = written.iloc[:, int(served.classes is not None) :]
    assert_allclose(numbers.squeeze(), answers(served), 1e-9)
    if job.name == "outputs-two":  # A class's name stays text in a spreadsheet.
        assert {*written.prediction} == {"'=yes*/", "nö"}
        summary = flashctl("status", job.name)
        assert all(f"Test {each}" in summary for each in ("log loss", "AUC", "accuracy"))
        assert summary.count("guessing") == 3
        assert "log-odds of nö" in flashctl("report", job.name)
    if job.name == "outputs-three":
        front = json.loads(flashctl("formula", job.name, "--json"))
        assert [each["output"] for each in front if each["best"]] == ["-1", "2.5", "30"]


def test_a_job_with_several_outputs_goes_on_exactly(client):
    table = X.assign(**JOBS["three"][0])
    for name, instances in (("outputs-whole", 14), ("outputs-halves", 5)):
        client.train(table, "y", name, classify=True, max_instances=instances)
    client.wait(client.resume("outputs-halves", max_instances=14).name)
    whole, halves = (client.predict(f"outputs-{name}", ROWS) for name in ("whole", "halves"))
    assert_array_equal(whole.probabilities, halves.probabilities)
    assert client.formulas("outputs-halves") == [
        replace(each, model_version=halves.model_version)
        for each in client.formulas("outputs-whole")
    ]


def test_a_stray_word_among_numbers_is_no_class(client):
    cells = [*map(str, np.arange(399) % 9), "unknown"]
    for column in (cells, pd.Categorical(cells)):
        with pytest.raises(InvalidInput, match="unknown"):
            client.train(X.assign(y=column), "y")


@pytest.mark.parametrize("damage", [{"classes": ["a"]}, {"exposure": "shop"}, {"link": "cube"}])
def test_a_file_whose_outputs_do_not_fit_is_refused(model, damage):
    with pytest.raises(InvalidInput, match="model file"):
        Model.from_json(json.dumps(json.loads(model.to_json()) | damage).encode())
