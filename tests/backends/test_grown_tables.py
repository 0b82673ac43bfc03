"""When a table gains rows, a device keeps the cells that it holds, and is sent only the rest."""

import asyncio

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from flashctl.frames import as_table
from flashd.backends.devices import Devices
from flashd.data.shuffling import shuffle
from flashd.staging.blocks import BlockSource
from flashd.staging.options import TrainingOptions
from flashd.staging.table_key import TableKey
from flashd.training.runner import Training
from flashd.training.setup import Earlier, Setup

OLD, NEW = 3000, 300


def grown():
    """The new rows bring a wider range, a new category, and other mean targets."""
    rng, rows = np.random.default_rng(0), OLD + NEW
    table = pd.DataFrame(rng.integers(0, 7, (rows, 30)) / 2).add_prefix("x")
    table["gaps"] = np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows).clip(-2, 2))
    table["wider"] = rng.random(rows) * np.where(np.arange(rows) < OLD, 1, 2)
    table["shop"] = rng.choice(list("abc"), rows)
    table.loc[OLD + 200 :, "shop"] = "d"
    noise = rng.normal(0, 0.1, rows)
    return as_table(table.assign(y=table.x0 * table.wider + (table.shop == "d") + noise))


def first_job(on, options):
    """What an update of it starts from."""
    snapshots = []

    async def keep(snapshot):
        snapshots.append(snapshot)

    asyncio.run(Training(grown().take(slice(OLD)), options, on, key=TableKey("old")).run(keep))
    return Earlier(snapshots[-1].model, snapshots[-1].checkpoint(), NEW)


def blocks_of(data, inputs, most_rows):
    def read(frame):
        return [frame.read(column) for column in range(frame.columns)]

    turns = range(data.blocks(inputs.number, most_rows))
    return np.hstack([data.on_block("", inputs, at, read, most_rows=most_rows) for at in turns])


@pytest.fixture(params=["cpu", "gpus"])
def on(request, devices_on):
    if request.param == "cpu":
        return devices_on((), "cpu")
    return devices_on(request.getfixturevalue("gpus"))


@pytest.mark.parametrize("most_rows", [OLD, 800], ids=["one block", "several"])
@pytest.mark.parametrize(("preset", "view"), [("auto", "standard"), ("corr", "natural")])
def test_an_update_gets_the_same_blocks_from_few_new_cells(
    on, monkeypatch, preset, view, most_rows
):
    options = TrainingOptions("y", preset, max_instances=1, population=20, generations=2)
    earlier, made, cells = first_job(on, options), [], BlockSource.cells

    def blocks(table, devices, key, start):
        data = Setup(table, options, devices, key, start).outputs.searches[0].data
        return blocks_of(data, getattr(data.plan, view), most_rows)

    blocks(grown().take(slice(OLD)), on, TableKey("old"), None)
    with Devices("cpu", 1) as empty:
        afresh = blocks(grown(), empty, TableKey("new"), earlier)
    monkeypatch.setattr(BlockSource, "cells", lambda *each: made.append(cells(*each)) or made[-1])

    assert_array_equal(blocks(grown(), on, TableKey("new", ("old",)), earlier), afresh)
    copies = len(on.holding("new"))
    assert sum(each.size for each in made) < 0.5 * afresh.size * copies
    made.clear()
    assert_array_equal(blocks(grown(), on, TableKey("unrelated"), earlier), afresh)
    assert sum(each.size for each in made) == afresh.size


@pytest.mark.parametrize("kind", [np.int32, np.int64])
def test_shuffled_rows_keep_their_order_among_more(kind):
    few, more, other = (np.arange(rows, dtype=kind) for rows in (5000, 6000, 5000))
    for rows, seed in ((few, 1), (more, 1), (other, 2)):
        shuffle(rows, seed)
    assert_array_equal(more[more < 5000], few)
    assert_array_equal(np.sort(few), np.arange(5000))
    for unrelated in (np.arange(5000), other, np.roll(few, 1)):
        assert abs(np.corrcoef(few, unrelated)[0, 1]) < 0.05
