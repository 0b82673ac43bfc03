"""Whole jobs in this process, and tables to run them on."""

import asyncio

import numpy as np

from flashctl.frames import as_table
from flashd.backends.devices import Devices
from flashd.model.model import Choice
from flashd.staging.options import TrainingOptions
from flashd.staging.table_key import TableKey
from flashd.training.runner import Training
from flashd.training.setup import Setup, Stored

SMALL = {"population": 100, "generations": 8}


def table(law, rows=1500, noise=0.0, seed=0, low=1, high=5):
    rng = np.random.default_rng(seed)
    columns = dict(zip("abcd", rng.uniform(low, high, (4, rows)), strict=True))
    return columns | {"y": law(**columns) + noise * rng.normal(size=rows)}


def steps(a, b, c, d):
    return np.where(a > 3, b, -c) + np.sin(2 * d)


def train(columns, threads=2, checkpoint=None, block_bytes=None, **options):
    """Every snapshot of a job."""
    snapshots = []

    async def keep(snapshot):
        snapshots.append(snapshot)

    with Devices("cpu", threads) as devices:
        devices.block_bytes = block_bytes or devices.block_bytes
        options = TrainingOptions("y", **options)
        asyncio.run(
            Training(
                as_table(columns), options, devices, start=checkpoint and Stored(checkpoint)
            ).run(keep)
        )
    return snapshots


def searches_of(columns, **options):
    with Devices("cpu", 1) as devices:
        setup = Setup(
            as_table(columns), TrainingOptions("y", **options), devices, TableKey(""), None
        )
    return setup.outputs.searches


def splits_of(columns, **options):
    return searches_of(columns, **options)[0].data.splits


def predict(snapshot, columns, **options):
    return snapshot.model.predict(as_table(columns), Choice(**options))


def rmse(a, b):
    return float(np.sqrt(np.mean((np.asarray(a) - b) ** 2)))
