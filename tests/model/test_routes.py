"""A row means the same on every route."""

import asyncio
import csv
import io
import json
import random
import subprocess
import sys
import unicodedata
from dataclasses import replace
from pathlib import Path

import grpc
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from formula_tools import model_of, model_on, python_predict, run_c, weighted_sum, with_output
from open_inference.grpc import protocol
from open_inference.grpc.service import GRPCInferenceServiceStub

from flashctl import AsyncClient
from flashctl.errors import InvalidInput
from flashctl.frames import as_table
from flashctl.table import Column, Kind, Table
from flashctl.v1 import dataset_pb2, model_pb2
from flashctl.v1.flash_pb2_grpc import FlashStub
from flashctl.wire import text_column
from flashd import FlashRegressor
from flashd.data.encoding import Encoding
from flashd.model.model import Model
from flashd.programs.program import Programs, variable

ZONE = "Europe/Berlin"
TOWNS = ["Köln", "Bad Tölz", "Gießen", "mW", "MW"]
GAPS = ["", "NA", " ? ", "-200", "gone"]
VERSION_1 = Path(__file__).parents[1] / "stored/format-1/model.json"


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def draw(rng):
    """A row's values, then its cells as the training file has them, then in awkward ways."""
    km, share = rng.choice([rng.randrange(900, 9000), rng.randrange(9000) + 0.5]), rng.randrange(99)
    day = pd.Timestamp(2023, rng.randrange(1, 13), rng.randrange(1, 15))
    at = (day + pd.Timedelta(hours=rng.randrange(4, 24))).tz_localize(ZONE)
    town = rng.choice(TOWNS)
    towns = [town, f" {town}\u00a0", unicodedata.normalize("NFD", town)]
    if town.lower() != "mw":
        towns += [town.upper(), town.lower().replace(" ", ""), towns[2].upper().replace(" ", "  ")]
    spellings = {
        "km": (km, [german(km), f" {german(km)} ", german(km).replace(".", "")]),
        "share": (share / 100, [german(share / 100), f"{share}%"]),
        "day": (day.timestamp(), [f"{day:%d/%m/%Y}", f"{day:%Y-%m-%d}", f"{day:%d %b %Y}"]),
        "at": (at.timestamp(), [str(at), f"{at:%Y-%m-%d %H:%M}", at.tz_convert("UTC").isoformat()]),
        "town": (town, towns),
    }
    for name in spellings:
        if rng.random() < 0.1:
            gaps = GAPS + ["-999,9", "-200,0"] * (name in ("km", "share"))
            spellings[name] = (None, rng.sample(gaps, len(gaps)))
    return [
        {name: pick(value, cells) for name, (value, cells) in spellings.items()}
        for pick in (lambda v, _: v, lambda _, c: c[0], lambda _, c: rng.choice(c))
    ]


def plain_table(rows):
    columns = pd.DataFrame(rows)
    numbers = (Column(n, Kind.NUMBER, columns[n].to_numpy(float)) for n in list(columns)[:-1])
    return Table((*numbers, text_column("town", [row["town"] or "" for row in rows])))


class Routes:
    """Each takes rows as dicts."""

    def __init__(self, daemon, folder):
        self.daemon, self.folder, self.client = daemon, folder, daemon.client
        self.channel = grpc.insecure_channel(daemon.address)

    def serve(self, model):
        self.model, self.name = model, self.client.import_model(model.to_json()).name
        (self.folder / "model.json").write_bytes(model.to_json())
        self.estimator = FlashRegressor.load(self.folder / "model.json")
        return self

    def flashctl(self, *arguments, rows):
        writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
        command = [sys.executable, "-m", "flashctl", *arguments, "--json"]
        given = text.getvalue().encode()
        return json.loads(subprocess.check_output(command, input=given, env=self.daemon.env))

    def open_inference(self, inputs, **more):
        request = protocol.ModelInferRequest(model_name=self.name, inputs=inputs, **more)
        outputs = GRPCInferenceServiceStub(self.channel).ModelInfer(request).outputs
        return {output.name: output.contents.fp64_contents[:] for output in outputs}

    async def async_client(self, data):
        async with AsyncClient(self.daemon.address) as client:
            return await client.predict(self.name, data)

    def in_python(self, data):
        return {
            "client": self.client.predict(self.name, data),
            "async client": asyncio.run(self.async_client(data)),
            "estimator": self.estimator.predict(data),
            "export": python_predict(self.model)(data),
        }

    def as_texts(self, rows):
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        table = {"columns": [{"name": name, "texts": cells} for name, cells in columns.items()]}
        request = model_pb2.PredictRequest(name=self.name, table=table)
        tensors = [
            {"name": name, "datatype": "BYTES", "shape": [len(rows)]}
            | {"contents": {"bytes_contents": [cell.encode() for cell in cells]}}
            for name, cells in columns.items()
        ]
        answers = self.flashctl("predict", self.name, "-", rows=rows)
        return {
            "flashctl": [row["prediction"] for row in answers],
            "gRPC": FlashStub(self.channel).Predict(request).predictions,
            "Open Inference": self.open_inference(tensors)["prediction"],
            **self.in_python(rows),
        }


def assert_all(answers, expected):
    for route, answer in answers.items():
        np.testing.assert_allclose(answer, expected, rtol=0, atol=1e-6, err_msg=route)


@pytest.fixture
def routes(daemon, tmp_path):
    routes = Routes(daemon, tmp_path)
    with routes.channel:
        yield routes


@pytest.fixture(scope="module")
def trained(daemon, tmp_path_factory):
    """What `flashctl train` makes of a German file, but with a formula that uses every feature."""
    rng, routes = random.Random(0), Routes(daemon, tmp_path_factory.mktemp("routes"))
    values, cells, _ = zip(*(draw(rng) for _ in range(400)), strict=True)
    options = ["--target=y", "--max-instances=1", "--population=10", "--generations=1"]
    options += ["--missing=-200", "--missing=gone", "--missing=-999,9"]
    rows = [row | {"y": rng.randrange(99)} for row in cells]
    job = routes.flashctl("train", "-", *options, rows=rows)
    model = Model.from_json(daemon.client.export_model(job["name"]))
    steps = Programs.of([weighted_sum(model.encoding.encode(plain_table(values)))])
    return with_output(model, steps=steps, serves_best=False, spread=None)


@pytest.mark.parametrize("seed", range(2))
def test_awkward_rows_get_one_answer(routes, trained, seed):
    rng = random.Random(seed)
    values, _, cells = map(list, zip(*(draw(rng) for _ in range(80)), strict=True))
    plain = plain_table(values)
    expected = routes.serve(trained).model.predict(plain)
    assert_all(routes.as_texts(cells), expected)
    assert_all(routes.in_python(pd.DataFrame(cells).rename(columns=str.upper)), expected)
    for row in range(0, 80, 16):
        assert_all(routes.in_python(cells[row]), expected[row])

    # Texts and numbers side by side, as in a sheet that was filled in by hand.
    mixed = [rng.choice([a, a | {"share": b["share"]}]) for a, b in zip(cells, values, strict=True)]
    assert_all(routes.in_python(mixed), expected)

    typed = pd.DataFrame(values).fillna({"km": -200, "share": -999.9})
    typed["day"] = pd.to_datetime(typed.day, unit="s")
    typed["town"] = [row["town"] for row in cells]
    at = pd.to_datetime(typed["at"], unit="s", utc=True)
    for times in (at.dt.tz_convert("Asia/Tokyo"), at.dt.tz_convert(ZONE).dt.tz_localize(None)):
        for library in (pd.DataFrame, pl.from_pandas):
            assert_all(routes.in_python(library(typed.assign(at=times))), expected)

    marked = [replace(c, values=np.nan_to_num(c.values, nan=-200)) for c in plain.columns[:-1]]
    table = Table((*marked, text_column("town", typed.town)))
    assert_all({"C": run_c(trained, table, routes.folder)}, expected)


def test_the_one_answer_is_the_right_one(trained):
    row = {"km": "1.360", "share": "12%", "day": "03/04/2024", "at": "2031-07-01T10:30Z"}
    table = Table(tuple(text_column(n, [cell]) for n, cell in (row | {"town": "KÖLN"}).items()))
    names = [feature.name for feature in trained.encoding.features]
    features = dict(zip(names, trained.encoding.encode(table)[:, 0], strict=True))
    right = {"km": 1360, "share": 0.12, "day_month": 4, "at_hour": 12.5, "town_is_Köln": 1}
    assert {name: features[name] for name in right} == right
    legend = trained.export("text")
    assert f"of 'at', in {ZONE}" in legend
    assert "missing includes '-200', 'gone'" in legend


def test_periods_intervals_and_codes_are_known_from_every_library(routes):
    steps = np.arange(60)
    frame = pd.DataFrame(
        {
            "month": pd.period_range("2015-01", periods=60, freq="M"),
            "band": pd.cut(np.where(steps % 10, steps, np.nan), [0, 20, 40, 60]),
            "code": pd.Categorical(np.array(["007", "020", "9"])[steps % 3]),
        }
    )
    table = as_table(frame.assign(y=steps))
    encoding = Encoding.learn(table, steps, target="y")
    program = weighted_sum(encoding.encode(table))
    routes.serve(model_on(encoding, Programs.of([program])))
    expected, numbered = routes.model.predict(table), frame.astype({"code": int})
    kin = (pa.table(frame), pl.from_pandas(frame), frame.to_dict("records"))
    for data in (frame, numbered, *kin):
        assert_all(routes.in_python(data), expected)
    assert_all(routes.as_texts(list(csv.DictReader(io.StringIO(frame.to_csv())))), expected)
    numbered.astype({"band": str}).to_parquet(path := routes.folder / "rows")
    answers = routes.flashctl("predict", routes.name, path, rows=[{}])
    assert_all({"Parquet": [row["prediction"] for row in answers]}, expected)


def test_what_training_does_not_settle_is_refused(routes):
    routes.serve(model_of(variable(0), names=["x"]))
    assert_all(routes.in_python({"x": ["1,5", "1,360"]}), [1.5, 1.36])
    for predict in (routes.estimator.predict, python_predict(routes.model)):
        with pytest.raises(ValueError, match="'1,360', which is ambiguous"):
            predict({"x": "1,360"})
    with pytest.raises(InvalidInput, match=r"column 'x'.*ambiguous"):
        routes.client.predict(routes.name, {"x": "1,360"})


@pytest.mark.parametrize("marker", [-200, -999.9, 99999999, 1e20])
def test_a_number_that_means_missing_does_so_in_a_matrix(routes, marker):
    model = model_of(variable(0) + 1, names=["x"])
    routes.serve(replace(model, encoding=replace(model.encoding, missing=(str(marker),))))
    for dtype, datatype in ((np.float64, "FP64"), (np.float32, "FP32")):
        matrix = np.array([[marker], [2]], dtype)
        assert_all(routes.in_python(matrix) | routes.in_python({"x": matrix[:, 0]}), [1, 3])
        contents = {f"{datatype.lower()}_contents": matrix[:, 0].tolist()}
        tensor = {"name": "input", "datatype": datatype, "shape": [2, 1], "contents": contents}
        assert routes.open_inference([tensor]) == {"prediction": [1, 3]}
    assert routes.estimator.predict(np.array([[1e8]])) == 1e8 + 1


def test_an_upload_is_read_as_a_file_is(routes):
    columns = [
        {"name": "town", "texts": [" a", "a ", "b", "NA", "gone"] * 20},
        {"name": "y", "numbers": [1, 1, 2, 3, -200] * 20},
    ]
    request = dataset_pb2.UploadDatasetRequest(
        missing=["-200", "gone"], batch={"columns": columns}, last=True
    )
    raw = FlashStub(routes.channel).UploadDataset(iter([request]))
    clean = {"town": ["a", "a", "b", None, None] * 20, "y": [1, 1, 2, 3, None] * 20}
    worded = clean | {"y": [1, 1, 2, 3, "gone"] * 20}
    assert raw.digest == routes.client.add_dataset(clean).digest
    assert raw.digest == routes.client.add_dataset(worded, missing="gone").digest


def test_the_same_instants_in_two_zones_give_two_models(client):
    times = pd.Series(pd.date_range("2024-01-01", periods=500, freq="h", tz="UTC"))
    y = 1.0 * (times.dt.hour >= 12)
    for zone in ("UTC", "Asia/Tokyo"):
        frame = pd.DataFrame({"t": times.dt.tz_convert(zone), "y": y})
        job = client.train(frame, "y", max_instances=6)
        assert client.model(job.name).inputs[0].reading.zone == zone
        assert np.abs(client.predict(job.name, frame).values - y).mean() < 0.1


def test_a_file_of_version_1_applies_its_missing_cells_and_forgives_no_case(routes):
    file = json.loads(VERSION_1.read_text()) | {"missing": ["-200"]}
    routes.serve(Model.from_json(json.dumps(file).encode()))
    expected = routes.estimator.predict({"a": [np.nan], "b": [1], "kind": ["unseen"]})
    assert_all(routes.as_texts([{"a": "-200", "b": "1", "kind": "RED"}]), expected)


@pytest.mark.parametrize(("never_negative", "lower"), [(True, [-1, 0, 3]), (False, [-3, -1, 3])])
def test_an_interval_stops_at_zero_if_the_target_did(routes, never_negative, lower):
    model = model_of(variable(0), names=["x"], errors=[2.0] * 20)
    routes.serve(with_output(model, never_negative=never_negative))
    rows, bounds = [{"x": x} for x in (-1, 1, 5)], np.c_[lower, [1, 3, 7]]
    answer = routes.client.predict(routes.name, rows, interval=0.9)
    shown = routes.flashctl("predict", routes.name, "-", "--interval=0.9", rows=rows)
    tensor = {"name": "x", "datatype": "FP64", "shape": [3]}
    tensor["contents"] = {"fp64_contents": [-1, 1, 5]}
    interval = protocol.InferParameter(string_param="0.9")
    outputs = routes.open_inference([tensor], parameters={"interval": interval})
    answers = {
        "estimator": routes.estimator.predict_interval(rows),
        "client": np.c_[answer.lower, answer.upper],
        "flashctl": [(row["lower"], row["upper"]) for row in shown],
        "Open Inference": np.c_[outputs["lower"], outputs["upper"]],
    }
    assert_all(answers, bounds)
