import base64
import json

import numpy as np
import pytest
from formula_tools import fused_model, model_of, model_on

from flashctl.errors import FlashError, InvalidInput, LimitExceeded
from flashctl.frames import as_table
from flashd.backends.devices import Devices
from flashd.data.encoding import Encoding
from flashd.model.export import FORMATS
from flashd.model.model import Choice, Formula, Model, calibrate
from flashd.programs import primitives as ops
from flashd.programs.program import Programs, call, variable
from flashd.programs.reference import evaluate


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    return as_table(
        {
            "a": np.where(rng.random(60) < 0.1, np.nan, rng.normal(size=60)),
            "b": ["u", "v", "w"] * 20,
            "t": rng.integers(2e9, size=60).astype("M8[s]"),
            "y": rng.normal(size=60),
        }
    )


@pytest.fixture(scope="module")
def model(table):
    encoding = Encoding.learn(table, np.arange(60), target="y")
    count, errors = len(encoding.features), calibrate(np.arange(1.0, 20))
    first = variable(0) / variable(3) + call(ops.LOG, variable(1))
    steps = Programs.of([first, variable(count).clamped(-9, 99) * variable(count - 1) + 1.5])
    front = Formula(variable(0), 1, 2.0, None, 2 * errors), Formula(first, 9, 1.0, 1.1, errors)
    return model_on(encoding, steps, front, errors)


def test_steps_are_served_as_the_reference_evaluates_them():
    rng = np.random.default_rng(0)
    model, matrix = fused_model(rng, chains=2, terms=3), rng.normal(size=(350_000, 3))
    variables = matrix[::1000].T
    for step in model.outputs[0].steps.each():
        variables = np.vstack([variables, evaluate(step, variables)])
    served = model.predict(matrix)
    np.testing.assert_allclose(served[::1000], variables[-1], rtol=1e-9)
    with Devices("cpu", 2) as devices:
        assert np.array_equal(model.predict(as_table(matrix, "xyz"), devices=devices), served)
    assert model.predict(matrix[-1:]) == served[-1]
    assert model.predict(as_table(matrix[:0], "xyz")).shape == (0,)
    with pytest.raises(InvalidInput, match="rows of 3 columns"):
        model.predict(matrix[:, :2])


def test_overflow_saturates():
    model = model_of(call(ops.EXP, variable(0)) - call(ops.EXP, variable(1)))
    rows, most = np.array([[1e3, 0, 0], [0, 1e3, 0], [1e3, 1e3, 0]]), np.finfo(float).max
    assert model.predict(rows).tolist() == [most, -most, 0]


def test_max_size_picks_from_the_front(model, table):
    assert np.array_equal(model.predict(table, Choice(8)), model.encoding.encode(table)[0])
    assert model.outputs[0].formula(Choice(9)).size == 9
    assert (model.half_width(0.9), model.half_width(0.9, Choice(8))) == (18, 36)
    with pytest.raises(InvalidInput, match="the smallest has 1"):
        model.predict(table, Choice(0))


@pytest.mark.parametrize("rows", [19, 500, 20_000])
def test_intervals_cover_their_level(rows):
    rng = np.random.default_rng(0)
    # With uniform errors, a half-width is its own coverage.
    models = [model_of(variable(0), errors=rng.random(rows)) for _ in range(300)]
    for level in (0.5, 0.9, 0.95):
        coverage = np.mean([model.half_width(level) for model in models])
        assert coverage == pytest.approx(level, abs=0.003 + 0.1 / rows**0.5)


@pytest.mark.parametrize(("level", "message"), [(0.99, "support is 0.95"), (90, "between 0 and 1")])
def test_an_interval_that_cannot_be_given_is_refused(model, level, message):
    with pytest.raises(InvalidInput, match=message):
        model.half_width(level)


def test_the_file_keeps_every_bit(model, table):
    again = Model.from_json(model.to_json())
    assert again.to_json() == model.to_json()
    assert again.encoding == model.encoding
    for size in (None, 1, 9):
        assert np.array_equal(
            again.predict(table, Choice(size)), model.predict(table, Choice(size))
        )


def steps(codes, leaves):
    packed = bytes(codes), np.array(leaves, "<f8").tobytes()
    codes, leaves = (base64.b64encode(each).decode() for each in packed)
    return {"steps": {"sizes": [len(packed[0])], "ops": codes, "leaves": leaves}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3, "new": 1}, "has version 3, and this Flash reads 1 to 2"),
        ({"format": "other"}, "format"),
        ({"readings": {"a": {"decimal": "["}}}, "decimal mark"),
        ({"readings": {"t": {"zone": "Asia/Tokyo"}}}, "not in its column's zone"),
        ({"source": {"columns": ["a"], "labels": "none"}}, "lacks a column"),
        ({"columns": [["a", "text"]]}, "does not fit a column"),
        (steps([ops.VARIABLE], [1000]), "undefined"),
        (steps([ops.VARIABLE], [-1]), "undefined"),
        (steps([ops.VARIABLE], [0.5]), "undefined"),
        (steps([ops.CONSTANT], [np.nan]), "not finite"),
        (steps([ops.CONSTANT, ops.ADD, ops.CONSTANT], [1, 1]), "broken"),
        (steps([ops.CONSTANT, ops.CONSTANT], [1, 1]), "broken"),
        (steps([ops.CONSTANT, 200], [1]), "unknown function"),
    ],
)
def test_an_unsound_file_is_refused(model, change, message):
    with pytest.raises(InvalidInput, match=message):
        Model.from_json(json.dumps(json.loads(model.to_json()) | change).encode())


@pytest.mark.parametrize("text", [b"", b"[]", b"\xff", b'{"format": "\xff"}', b'{"a":' * 100_000])
def test_other_files_are_refused(text):
    with pytest.raises(InvalidInput, match="not a Flash model file"):
        Model.from_json(text)


def test_a_step_cannot_read_itself_and_steps_are_limited():
    with pytest.raises(InvalidInput, match="undefined"):
        Model.from_json(model_of(variable(3)).to_json())
    with pytest.raises(LimitExceeded, match="steps"):
        Model.from_json(model_of(*[variable(0)] * 50_001).to_json())


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


def test_a_damaged_file_is_refused_or_works(model, table):
    rng, accepted = np.random.default_rng(0), 0
    junk = [None, -1, 0, 3, 2**70, 1e308, "", "a", "text", "time", "mean", "hour", [], [1], {}]
    for _ in range(2000):
        file = json.loads(model.to_json())
        if rng.random() < 0.5:
            found = list(places(file))
            node, key = found[rng.integers(len(found))]
            node[key] = junk[rng.integers(len(junk))]
        else:
            node, key = file[rng.choice(["steps", "front"])], rng.choice(["ops", "leaves"])
            packed = bytearray(base64.b64decode(node[key]))
            packed[rng.integers(len(packed))] = rng.integers(20 if key == "ops" else 256)
            node[key] = base64.b64encode(packed).decode()
        try:
            damaged = Model.from_json(json.dumps(file).encode())
            predictions = [damaged.predict(table, Choice(size)) for size in (None, 9)]
        except FlashError:
            continue
        accepted += 1
        assert np.isfinite(predictions).all()
        assert all(damaged.export(format) for format in FORMATS)
    assert 100 < accepted < 1500
