"""Explanations, effects, features and exports through the daemon's interfaces."""

import asyncio

import numpy as np
import pytest
from test_http import RECORD, ask

import flashctl
from flashctl.errors import InvalidInput

pytestmark = pytest.mark.usefixtures("models")


def test_a_stream_of_many_rows_adds_up_in_order(client):
    rows = np.random.default_rng(1).uniform(1, 3, (5000, 3))
    found = client.explain("numeric", rows, reasons=1)
    totals = found.base + found.contributions.sum(axis=1)
    np.testing.assert_allclose(totals, client.predict("numeric", rows).values, atol=1e-4)
    assert np.corrcoef(found["c"], np.sin(3 * rows[:, 2]))[0, 1] > 0.95
    assert len(found.reasons) == 5000
    assert client.explain("numeric", rows[:0]).contributions.shape == (0, 3)
    with pytest.raises(InvalidInput, match="'b'"):
        client.explain("numeric", {"a": [1.0], "c": [1.0]})


def test_the_async_client_and_http_agree_with_the_client(guarded, daemon, client):
    async def explain():
        async with flashctl.AsyncClient(daemon.address) as other:
            return await other.explain("numeric", RECORD, reasons=2)

    expected = client.explain("numeric", RECORD, reasons=2)
    np.testing.assert_array_equal(asyncio.run(explain()).contributions, expected.contributions)
    status, answer = ask(guarded.http, "/v1/models/numeric/explain?reasons=2", RECORD)
    assert (status, answer["base"]) == (200, pytest.approx(expected.base))
    assert answer["contributions"] == pytest.approx({name: expected[name][0] for name in "abc"})
    assert answer["reasons"] == [*expected.reasons[0]]
    _, (by_class,) = ask(guarded.http, "/v1/models/towns/explain", [{"a": 2, "y": 9}])
    assert by_class["contributions"]["süd"]["y"] > 1


def test_effects_and_features_speak_of_the_users_columns(client):
    town = next(each for each in client.effects("mixed").effects if each.name == "town")
    levels = dict(zip(town.levels, town.effects, strict=True))
    assert levels["süd"] - levels["east"] == pytest.approx(5, abs=0.5)
    features = client.features("mixed", {"a": [1, 2], "town": ["süd", "east"]}, best=True)
    assert features["a"].tolist() == [1, 2]
    assert features.get("town_is_süd", features.get("town_mean")).argmax() == 0


def test_a_file_comes_as_content(client):
    onnxruntime = pytest.importorskip("onnxruntime")
    session = onnxruntime.InferenceSession(client.formula("numeric", format="onnx").content)
    (found,) = session.run(None, {name: np.array([value], float) for name, value in RECORD.items()})
    assert found == pytest.approx(client.predict("numeric", RECORD).values, abs=1e-4)
