"""SQL, workbooks and ONNX graphs give the served predictions where users would run them."""

import io
import re
from dataclasses import replace
from functools import partial

import duckdb
import elsewhere
import numpy as np
import openpyxl
import pandas as pd
import pytest
from formula_tools import (
    ODD_NAMES,
    fused_model,
    model_of,
    model_on,
    random_features,
    random_program,
    weighted_sum,
    well_conditioned,
    with_output,
)

from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.frames import as_table
from flashctl.table import Kind
from flashd import FlashClassifier, FlashRegressor
from flashd.data.encoding import Encoding
from flashd.data.features import CodeEffect, TextEffect
from flashd.model.export import excel
from flashd.model.model import Choice, Formula
from flashd.programs import primitives as ops
from flashd.programs.program import Programs, call, constant, variable

QUICK = {"max_instances": 3, "random_state": 0}
TEXTS = ["plain", "it's", "');DROP TABLE input;--", "=1+1", "a*", "ab", "Ünï", "back\\slash", "{0}"]


@pytest.fixture(scope="module")
def postgresql():
    with elsewhere.postgresql() as run:
        yield run


@pytest.fixture(
    scope="module", params=["duckdb", "sqlite", "postgresql", "libreoffice", "onnxruntime"]
)
def run(request, tmp_path_factory):
    if request.param == "postgresql":
        return request.getfixturevalue("postgresql")
    run = getattr(elsewhere, f"in_{request.param}")
    is_office = request.param == "libreoffice"
    return partial(run, folder=tmp_path_factory.mktemp("office")) if is_office else run


def assert_is_served(run, model, frame, rows=slice(None), within=1e-6):
    served = model.predict(as_table(frame, schema=model.encoding.schema, lenient=True))
    served = served.reshape(len(frame), -1)
    found = run(model, frame).iloc[:, int(bool(model.classes)) :].iloc[:, : served.shape[1]]
    scales = served[rows].std(axis=0) + 1e-9
    np.testing.assert_allclose(
        found.to_numpy(float)[rows] / scales, served[rows] / scales, rtol=0, atol=within
    )


def side_by_side(programs):
    outputs = [replace(model_of(p).outputs[0], name=f"y{at}") for at, p in enumerate(programs)]
    return replace(
        model_of(constant(0)), targets=tuple(o.name for o in outputs), outputs=(*outputs,)
    )


def xyz(rng):
    return pd.DataFrame(random_features(rng).T, columns=[*"xyz"])


def test_every_primitive_keeps_its_protection(run):
    programs = [
        call(p.op, *map(variable, range(p.arity))).clamped(-1e6, 1e6) for p in ops.PRIMITIVES
    ]
    assert_is_served(run, side_by_side([*programs, constant(-2.5)]), xyz(np.random.default_rng(0)))


def test_random_programs(run):
    rng = np.random.default_rng(1)
    frame, total = xyz(rng), constant(0)
    for _ in range(40):
        total = total + random_program(rng, rng.integers(1, 4)).clamped(-50, 50) * rng.normal()
    rows = well_conditioned(total, frame.to_numpy().T)
    assert rows.sum() >= 20
    assert_is_served(run, model_of(total), frame, rows, 1e-5)


def test_a_long_fused_model(run):
    rng = np.random.default_rng(0)
    assert_is_served(run, fused_model(rng, chains=3, terms=200), xyz(rng)[25:35])


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_raw_columns_are_encoded(run, zone):
    rng = np.random.default_rng(0)
    seconds = rng.integers(*((0, 2e9) if zone else (-2e9, 5e9)), 260)
    when = pd.Series(pd.to_datetime(seconds, unit="s")).where(rng.random(260) < 0.9)
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(260) < 0.2, np.nan, rng.normal(size=260)),
            "kind": np.r_[
                rng.choice([*TEXTS, None], 200), rng.choice([*TEXTS, None, "new", "PLAIN"], 60)
            ],
            "when": when.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else when,
            "flag": rng.random(260) < 0.5,
            "y": rng.normal(size=260),
        }
    )
    encoding = Encoding.learn(as_table(frame[:200]), np.arange(200), target="y")
    model = model_on(encoding, Programs.of([weighted_sum(encoding.encode(as_table(frame)))]))
    assert len(encoding.features) > 18
    assert_is_served(run, model, frame[200:])


def test_effects_of_levels_and_codes(run):
    codes = np.arange(100.0) ** 2
    features = (
        TextEffect("shop_offset", "shop", {f"s{at}": at % 7 for at in range(300)}, 0.25),
        CodeEffect("zip_slope", "zip", (*codes.tolist(),), (*np.sin(codes).tolist(),), 10.0),
    )
    encoding = Encoding((("shop", Kind.TEXT), ("zip", Kind.NUMBER)), features)
    model = model_on(encoding, Programs.of([variable(0) + variable(1) * 10]))
    shops = ["s1", "s299", "new", None, "s45", "s150", "s0"]
    frame = pd.DataFrame({"shop": shops, "zip": [-5, 2.5, 9801, np.nan, 49, 1e9, 1600]})
    assert_is_served(run, model, frame)


def test_odd_names_stay_names(run):
    names = [*(each for each in ODD_NAMES if each), "=A1", "v0", "input", "prediction", "{1}#"]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(9, len(names))), columns=names)
    assert_is_served(run, model_of(weighted_sum(frame.to_numpy().T), names=names), frame)


@pytest.fixture(scope="module")
def policies():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.uniform(18, 80, 900), "car": rng.choice(TEXTS[:4], 900)})
    return frame, (frame.age / 30 + (frame.car == "plain") + rng.normal(0, 0.2, 900)).to_numpy()


@pytest.fixture(scope="module")
def classifier(policies):
    frame, risk = policies
    return FlashClassifier(**QUICK).fit(frame, np.array(TEXTS)[np.digitize(risk, [1.4, 2.2])])


@pytest.fixture(scope="module")
def counter(policies):
    frame, risk = policies
    frame = frame.assign(years=np.linspace(0.1, 2, len(frame)))
    claims = np.random.default_rng(0).poisson(risk * frame.years)
    return FlashRegressor(loss="poisson", exposure="years", **QUICK).fit(frame, claims), frame


def test_classes_come_with_their_probabilities(run, classifier, policies):
    frame = policies[0][:30]
    assert_is_served(run, classifier.model_, frame, within=1e-4)
    assert (
        run(classifier.model_, frame)["prediction"].tolist() == classifier.predict(frame).tolist()
    )
    assert len(set(classifier.predict(frame))) == 3


def test_counts_follow_their_exposure(run, counter):
    assert_is_served(run, counter[0].model_, counter[1][::30], within=1e-4)


def test_a_query_passes_on_the_columns_to_keep(classifier, policies):
    input = policies[0].assign(id=range(900))  # noqa: F841  DuckDB finds it by its name
    found = duckdb.sql(classifier.export("sql", keep=["id"])).df()
    assert found["id"].tolist() == list(range(900))
    with pytest.raises(InvalidInput, match="keep is for the format sql"):
        classifier.export("onnx", keep=["id"])


def test_no_text_of_the_users_is_part_of_a_cell_formula(classifier):
    book = openpyxl.load_workbook(io.BytesIO(classifier.export("excel")))
    cells = [cell for page in book for row in page.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells if cell.value == "=1+1"} == {"s"}
    formulas = [cell.value for cell in cells if cell.data_type == "f"]
    assert {text for each in formulas for text in re.findall('"(.*?)"', each)} <= {"", " "}
    assert max(map(len, formulas)) <= 8192  # Excel's limit


def test_past_a_limit_the_error_names_the_largest_formula_that_fits(monkeypatch):
    monkeypatch.setattr(excel, "_MOST_COLUMNS", 13)
    rng = np.random.default_rng(0)
    large = constant(0)
    for at in range(300):
        large = large + call(ops.SIN, variable(0) * rng.normal() + at) * call(
            ops.COS, variable(1) + at
        )
    programs = (variable(0), variable(0) * variable(1) + 2, large)
    front = tuple(Formula(p, len(p.ops), 1 / len(p.ops), None, np.empty(0)) for p in programs)
    model = with_output(model_of(large), front=front)
    with pytest.raises(LimitExceeded, match=r"has 13; the largest formula that fits has 5 nodes"):
        model.export("excel")
    assert model.export("excel", Choice(5)).startswith(b"PK")


def test_sql_reads_yes_and_no_that_a_database_has_made_booleans(tmp_path):
    frame = pd.DataFrame({"x": np.arange(40.0), "flag": ["yes", "no"] * 20})
    frame.to_csv(tmp_path / "flags.csv", index=False)
    model = FlashRegressor(**QUICK).fit(frame, y := frame.x + 100 * (frame.flag == "yes"))
    with duckdb.connect() as database:
        database.read_csv(tmp_path / "flags.csv").create_view("input")
        assert database.table("input").types[1] == "BOOLEAN"
        found = database.sql(model.export("sql")).df().prediction
    np.testing.assert_allclose(found, y, atol=1e-3)
