import asyncio

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from flashctl import Client
from flashctl.errors import DeadlineExceeded, InvalidInput, NotFound, WrongState
from flashctl.frames import as_table
from flashd.daemon import versions
from flashd.daemon.database import Database
from flashd.daemon.records import Record, StoredJob, StoredState
from flashd.daemon.roster import Roster
from flashd.model.model import Choice, Model

pytestmark = pytest.mark.usefixtures("models")


def matrix_of(numeric):
    return np.column_stack([numeric[name] for name in "abc"])


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_are_matched_by_name_in_any_table(client, mixed, frame):
    expected = Model.from_json(client.export_model("mixed")).predict(as_table(mixed))
    shuffled = {"TOWN ": mixed["town"], "extra": mixed["y"], "a": mixed["a"]}
    np.testing.assert_array_equal(client.predict("mixed", frame(shuffled)), expected)


@pytest.mark.parametrize("rows", [0, 1, 400, 200_000])
def test_any_number_of_rows_gives_the_same_bits(client, numeric, rows):
    expected = np.resize(client.predict("numeric", numeric).values, rows)
    matrix = np.resize(matrix_of(numeric), (rows, 3))
    np.testing.assert_array_equal(client.predict("numeric", matrix), expected)
    named = client.predict("numeric", matrix[:, ::-1], names=["c", "b", "a"])
    np.testing.assert_array_equal(named, expected)


def test_intervals_and_smaller_formulas(client, numeric):
    model = Model.from_json(client.export_model("numeric"))
    front = client.formulas("numeric")
    assert [each.size for each in front] == sorted(each.size for each in model.outputs[0].front)
    size = front[len(front) // 2].size
    assert client.formula("numeric", max_size=size).text == model.export("text", Choice(size))
    assert client.formula("numeric", format="c").text == model.export("c")
    served = client.predict("numeric", numeric, max_size=size, interval=0.9)
    np.testing.assert_array_equal(served, model.predict(as_table(numeric), Choice(size)))
    assert served.half_width == model.half_width(0.9, Choice(size))
    assert 0.8 < np.mean((served.lower <= numeric["y"]) & (numeric["y"] <= served.upper)) < 1


def test_refusals_name_the_cause(client, numeric):
    with pytest.raises(InvalidInput, match="no column named 'c'"):
        client.predict("numeric", {"a": [1.0], "b": [1.0]})
    with pytest.raises(InvalidInput, match="3 columns"):
        client.predict("numeric", np.ones((2, 4)))
    with pytest.raises(NotFound, match="version 999"):
        client.predict("numeric", numeric, version=999)
    with pytest.raises(InvalidInput, match="fortran"):
        client.formula("numeric", format="fortran")
    with pytest.raises(InvalidInput, match="model file"):
        client.import_model(b"{}", "empty")


def test_an_exported_model_serves_the_same_elsewhere(client, guarded, mixed):
    np.testing.assert_array_equal(
        guarded.client.predict("mixed", mixed), client.predict("mixed", mixed)
    )
    assert guarded.client.model("mixed").inputs == client.model("mixed").inputs
    with pytest.raises(WrongState, match="no training to resume"):
        guarded.client.resume("mixed")


def test_no_request_fails_or_mixes_versions_during_training(client, numeric):
    client.start(numeric, "y", "live", max_instances=1000)
    next(job for job in client.watch("live") if job.model_version)
    seen = {}

    def batches():
        """The second is sent only when a newer version is out."""
        yield numeric
        before = client.status("live").model_version
        next(job for job in client.watch("live") if job.model_version > before or job.ended)
        yield numeric

    while len(seen) < 2:
        prediction = client.predict("live", batches())
        seen[prediction.model_version] = prediction.values
    client.stop("live")
    for version, values in seen.items():
        again = client.predict("live", numeric, version=version)
        np.testing.assert_array_equal(values, np.tile(again, 2))


def test_a_deadline_ends_an_endless_prediction(daemon, numeric):
    endless = iter(lambda: as_table(numeric), None)
    with Client(daemon.address, timeout=0.2) as hasty, pytest.raises(DeadlineExceeded):
        hasty.predict("numeric", endless)


async def test_pruning_keeps_the_newest_the_final_and_the_young(tmp_path, monkeypatch):
    database = Database(tmp_path / "state.db")
    roster = Roster(database)
    stored = versions.Versions(database, roster, asyncio.Event())
    for number in range(1, 31):
        state = StoredState.STOPPED if number == 5 else StoredState.QUEUED
        job = StoredJob("job", state, "y", 0.0, model_version=number)
        if number == 1:
            await roster.add(Record(job), None)
        await database.write(*versions.insertions(Record(job), b""))
    await stored.prune()
    assert len(await stored.list("job")) == 30
    monkeypatch.setattr(versions, "KEPT_SECONDS", -1)
    await stored.prune()
    assert [each.version for each in await stored.list("job")] == [5, *range(21, 31)]
    await database.close()


def test_the_interval_of_a_probability_lies_between_0_and_1(client, numeric):
    table = numeric | {"y": (numeric["y"] > 4) * 1.0, "size": numeric["y"]}
    name = client.train(table, ["y", "size"], max_instances=2).name
    answer = client.predict(name, table, interval=0.95)
    assert (answer.lower[:, 0].min(), answer.upper[:, 0].max()) == (0, 1)
    assert answer.upper[:, 1].max() > 5
