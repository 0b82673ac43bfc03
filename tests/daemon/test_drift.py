"""Unfamiliar rows, and drift."""

import numpy as np
import pytest

from flashctl.frames import as_table
from flashd.model.drift import Recent
from flashd.model.model import Model

ODDS = 1 / np.arange(1, 301)


def bookings(rows, seed):
    rng = np.random.default_rng(seed)
    table = {
        "price": rng.lognormal(4, 0.6, rows).round(1),
        "lead": rng.normal(50, 10, rows),
        "share": rng.uniform(0, 1, rows),
        "adults": rng.choice([1, 2, 3], rows, p=[0.2, 0.7, 0.1]) * 1.0,
        "pet": (rng.random(rows) < 0.1) * 0.7,
        "agent": np.array([f"a{each}" for each in rng.choice(300, rows, p=ODDS / ODDS.sum())]),
    }
    table["lead"][rng.random(rows) < 0.05] = np.nan
    return table | {"y": np.log(table["price"]) * table["adults"] + rng.normal(0, 0.2, rows)}


@pytest.fixture(scope="module")
def model(client):
    client.train(bookings(4000, 0), "y", "bookings", max_instances=6)
    return Model.from_json(client.export_model("bookings"))


def test_a_prediction_names_its_unfamiliar_rows(client, model):
    table = bookings(4000, 0)
    assert not client.predict("bookings", table).unfamiliar
    assert not client.predict("bookings", table | {"price": table["price"].astype("f4")}).unfamiliar
    table = {name: np.resize(cells, 130_000) for name, cells in table.items()}
    table["price"][[3, 129_000]], table["adults"][3], table["share"][4] = 1e6, -5, np.nan
    table["agent"][5:8] = "new", table["agent"][6].upper(), ""
    assert client.predict("bookings", table).unfamiliar == {
        3: ("price", "adults"),
        5: ("agent",),
        129_000: ("price",),
    }


def alarms_after(model, *tables):
    recent = Recent(model)
    for table in tables:
        for rows in np.array_split(np.arange(len(table["y"])), 10):
            recent.add(model.surveyed(as_table(table).take(rows)).sighting)
    return {each.name for each in recent.shifts() if each.alarm}


def test_new_rows_of_the_same_kind_raise_no_alarm(model):
    for seed in range(1, 40):
        assert not alarms_after(model, bookings([40, 300, 3000][seed % 3], seed))


@pytest.mark.parametrize("name", ["price", "lead", "share", "adults", "pet"])
@pytest.mark.parametrize("way", [-0.5, 0.5])
def test_half_a_deviation_is_caught_within_a_thousand_rows(model, name, way):
    for seed in range(1, 4):
        table = bookings(1000, seed)
        table[name] += way * np.nanstd(table[name])
        assert alarms_after(model, bookings(5000, 99), table) - {"y"} == {name}


def test_the_daemon_reports_it(client, model):
    table = bookings(150_000, 1)
    order = np.argsort(table["share"])
    client.predict("bookings", {name: cells[order] for name, cells in table.items()})
    client.evaluate("bookings", bookings(1000, 2) | {"price": np.ones(1000)})
    calm = client.drift("bookings")
    assert (calm.alarm, len(calm.columns)) == (False, 7)
    assert calm.rows >= 1000

    table = bookings(1000, 3)
    table["agent"][::2], table["adults"][:] = "a7", 3
    for at in range(0, 1000, 50):
        client.predict("bookings", {name: cells[at : at + 50] for name, cells in table.items()})
    found = client.drift("bookings")
    alarms = {(each.name, each.is_prediction): each for each in found.columns if each.alarm}
    assert set(alarms) == {("agent", False), ("adults", False), ("y", True)}
    assert alarms["agent", False].part == "'a7'"
    assert found.served_rows == calm.served_rows + 1000
