"""Whole jobs on both backends: with every sampling method, with a fault, and in little memory."""

import asyncio
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from flashctl.frames import as_table
from flashd.backends import devices
from flashd.backends.cuda import split
from flashd.backends.devices import Devices
from flashd.evolution.sampling.methods import METHODS
from flashd.staging.options import PRESETS, TrainingOptions
from flashd.training.runner import Training
from flashd.training.setup import Stored


def table(rows=400):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 3, (rows, 3))
    return as_table(np.column_stack([x, x[:, 0] * x[:, 1] + 0.05 * rng.normal(size=rows)]))


TABLE = table()
# Predicting the mean gives an error of 1.6, and the best single column 1.2. The noise is 0.05.
USEFUL = 0.35
AMPLE = {"population": 100, "generations": 12}  # for the weakest preset and sampling method


def train(on, preset, data=TABLE, checkpoint=None, **options):
    """The last snapshot."""
    options = {"max_instances": 3, "population": 48, "generations": 5} | options
    training = Training(
        data, TrainingOptions("x3", preset, **options), on, start=checkpoint and Stored(checkpoint)
    )
    snapshots = []

    async def keep(snapshot):
        snapshots.append(snapshot)

    asyncio.run(training.run(keep))
    return snapshots[-1]


@pytest.fixture(scope="module")
def cpu():
    with Devices("cpu", 2) as on:
        yield on


@pytest.mark.parametrize(
    "options",
    [{"classify": True}, {"loss": "poisson", "increasing": "x0"}, {"loss": "abs(y - p)**1.5"}],
)
def test_other_losses_learn_as_well_on_a_gpu(gpus, devices_on, cpu, options):
    numbers = np.column_stack([each.values for each in TABLE.columns])
    numbers[:, 3] = np.digitize(numbers[:, 3], [3, 5])
    on_gpu, on_cpu = (
        train(on, "auto", as_table(numbers), **options).summary for on in (devices_on(gpus), cpu)
    )
    assert on_gpu.devices[0].startswith("cuda")
    assert on_gpu.test_loss < min(1.5 * on_cpu.test_loss, on_gpu.measures[0].baseline / 2)


@pytest.mark.parametrize("preset", ["corr", "auto"])
def test_a_job_on_two_gpus_survives_a_fault(simulator, devices_on, monkeypatch, preset):
    on = devices_on(simulator.new_gpus())
    calm = train(on, preset)
    assert calm.summary.devices == ("cuda:0", "cuda:1")
    assert calm.summary.test_rmse < USEFUL

    monkeypatch.setattr(devices, "GPU_PREDICTION_WORK", 1)
    many, launches = table(3000), simulator.count("launches")
    assert_allclose(calm.model.predict(many, devices=on), calm.model.predict(many), 1e-10)
    assert simulator.count("launches") > launches

    simulator.fault_at_launch(30)
    last = train(on, preset)
    assert last.summary.devices == ("cpu",)
    assert last.summary.test_rmse < USEFUL


def test_a_lone_instance_split_over_gpus_gives_one_gpus_model(gpus, devices_on, monkeypatch):
    monkeypatch.setattr(split, "WORTH_SPLITTING", 1)
    one, both = (
        train(devices_on(each), "mse-corr", max_instances=1, **AMPLE) for each in (gpus[:1], gpus)
    )
    assert_array_equal(one.model.predict(TABLE), both.model.predict(TABLE))
    assert both.summary.test_rmse < USEFUL


@pytest.mark.parametrize("preset", ["corr", "auto"])
def test_a_table_larger_than_the_gpus_trains_on_them(simulator, devices_on, preset):
    large = table(80_000)
    on = devices_on(simulator.new_gpus(memory_mb=1))
    summary = train(on, preset, large, max_instances=2).summary
    assert summary.train_rows * 6 * 4 > on.status()[0].memory_total
    assert summary.devices[:2] == ("cuda:0", "cuda:1")
    assert summary.test_rmse < USEFUL


@pytest.mark.parametrize("method", METHODS)
def test_every_sampling_method_on_a_gpu_without_another_upload(
    gpus, devices_on, monkeypatch, method
):
    uploads, load = [], gpus[0].load
    monkeypatch.setattr(gpus[0], "load", lambda block: load(uploads.append(block) or block))
    summary = train(devices_on(gpus[:1]), "corr", sampling=method, max_instances=2, **AMPLE).summary
    assert (summary.devices, len(uploads)) == (("cuda:0",), 1)
    assert summary.test_rmse < USEFUL


@pytest.mark.parametrize("method", METHODS)
def test_every_sampling_method_with_every_preset(cpu, method):
    errors = {
        preset: train(cpu, preset, sampling=method, **AMPLE).summary.test_rmse for preset in PRESETS
    }
    assert max(errors.values()) < USEFUL, errors


@pytest.mark.parametrize("preset", ["auto", "corr-f"])
def test_boosting_is_exact_across_threads_and_checkpoints(cpu, preset):
    whole = train(cpu, preset, sampling="boosting", max_instances=5)
    with Devices("cpu", 1) as one:
        first = train(one, preset, sampling="boosting", max_instances=2)
        rest = train(one, preset, TABLE, first.checkpoint(), sampling="boosting", max_instances=5)
    errors = [[each.validation_rmse for each in job.summary.history] for job in (whole, rest)]
    assert errors[0] == errors[1]
    assert errors[0][-1] < USEFUL


def test_a_daemon_takes_the_gpus_reports_a_fault_and_exits_cleanly(simulator, tmp_path):
    np.savetxt(
        tmp_path / "t.csv",
        np.column_stack([TABLE.columns[number].values for number in (0, 1, 3)]),
        delimiter=",",
        header="a,b,y",
        comments="",
    )
    simulator.new_gpus()
    in_the_job = str(simulator.count("launches") + 9)  # past those that check the GPUs
    env = (
        os.environ
        | simulator.env
        | {"FLASHD_HOME": str(tmp_path / "home"), "CUDASIM_FAULT_AT_LAUNCH": in_the_job}
    )

    def flashctl(*arguments):
        command = [simulator.command, sys.executable, "-m", "flashctl", *arguments]
        done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    try:
        flashctl("daemon", "start", "--device", "gpu")
        small = [
            "--preset",
            "corr",
            "--population",
            "100",
            "--generations",
            "12",
            "--max-instances",
            "2",
        ]
        flashctl("train", "t.csv", "--target", "y", "--name", "job", *small)
        predictions = np.array(flashctl("predict", "job", "t.csv").split()[1:], float)
        assert np.sqrt(np.mean((predictions - TABLE.columns[3].values) ** 2)) < USEFUL
        assert re.search(r"cuda:0.*cuda:1", status := flashctl("daemon", "status"), re.DOTALL)
        assert re.search(r"Device +the CPU.*driver error 700", status)
    finally:
        flashctl("daemon", "stop")
    (log,) = (tmp_path / "home").glob("*.log")
    assert "has failed" in log.read_text()
    assert "PyCUDA" not in log.read_text()
