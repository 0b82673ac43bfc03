"""On a real Ray cluster of several nodes. `test_cluster.py` runs them in order, in a namespace."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.process import Daemon
from benchmarks.ray_cluster import ADDRESS, HOST, Node, is_isolated
from flashctl.errors import Unavailable, WrongState
from flashd import FlashRegressor

pytestmark = pytest.mark.skipif(not is_isolated(), reason="test_cluster.py runs these")

SMALL = {"population": 60, "generations": 6, "width": 4}
ENDLESS = {"preset": "corr", "population": 200, "generations": 100_000}
ROOT = Path(__file__).parents[2]
USEFUL = 0.6  # the mean's error is 2.9, and the noise is 0.1


def shops(rows=1200):
    rng = np.random.default_rng(0)
    a, b = rng.uniform(1, 3, (2, rows))
    town, day = rng.choice(["north", "süd", "east"], rows), np.arange(rows, dtype=float)
    y = a * b + 5 * (town == "süd") + day / rows + rng.normal(0, 0.1, rows)
    return pd.DataFrame({"a": a, "b": b, "town": town, "day": day, "y": y})


def until(condition):
    deadline = time.monotonic() + 180
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def ready(client):
    return {each.name for each in client.daemon().workers if each.memory_total}


@pytest.fixture(scope="module")
def nodes():
    """Those that offer cores."""
    with Node(head=True):
        started = [Node(cores=2), Node(cores=1)]
        yield started
        for node in started:
            node.kill()


@pytest.fixture(scope="module")
def driver(nodes, tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("driver"), "--cluster", ADDRESS) as daemon:
        until(lambda: len(ready(daemon.client)) == 2)
        yield daemon


@pytest.mark.parametrize(
    ("address", "cause"), [(f"{HOST}:1", "refused"), ("auto", "Could not find any running Ray")]
)
def test_a_cluster_that_is_not_there_is_named(address, cause):
    with pytest.raises(Unavailable, match=f"cannot join the Ray cluster at {address}: .*{cause}"):
        FlashRegressor(cluster=address).fit(shops()[["a"]], shops()["y"])


@pytest.mark.parametrize(
    "options",
    [
        {"max_instances": 30},
        {"max_instances": 24, "split_by": "day"},
        {"max_instances": 6, "preset": "mixed", "population": 200, "generations": 15},
        {"max_instances": 12, "loss": "gamma", "increasing": "a"},
    ],
    ids=["auto", "forecast", "paper", "gamma"],
)
def test_the_model_is_the_local_one(driver, client, options):
    remote, local = (
        each.train(shops(), "y", **SMALL | options) for each in (driver.client, client)
    )
    assert driver.client.export_model(remote.name) == client.export_model(local.name)
    assert remote.test_rmse == local.test_rmse < 2 * USEFUL
    assert remote.generations == local.generations
    assert set(remote.devices) == ready(driver.client)


def test_classes_are_the_local_ones(driver, client):
    table = shops().assign(y=lambda each: each.y // 4)
    remote, local = (
        each.train(table, "y", classify=True, max_instances=12, **SMALL)
        for each in (driver.client, client)
    )
    assert driver.client.export_model(remote.name) == client.export_model(local.name)
    assert remote.test_loss < remote.details.measures[0].baseline / 2


def test_a_resumed_job_is_the_local_one_too(driver, client):
    for each in (driver.client, client):
        each.train(shops(), "y", "resumed", max_instances=7, **SMALL)
        each.resume("resumed", max_instances=14)
        assert each.wait("resumed").test_rmse < USEFUL
    assert driver.client.export_model("resumed") == client.export_model("resumed")


def test_status_shows_the_workers_and_their_resident_data(driver):
    def holders():
        return [each for each in driver.client.daemon().workers if "kept" in each.resident]

    driver.client.add_dataset(shops(500), "kept")
    # The first worker to be ready could finish a short job alone.
    name = driver.client.start("kept", "y", **ENDLESS).name
    until(lambda: len(holders()) == 2)
    job = driver.client.stop(name)
    assert len(holders()) == 2
    command = [sys.executable, "-m", "flashctl", "daemon", "status"]
    shown = subprocess.check_output(command, env=driver.env, text=True)
    assert f"2 CPU workers of the Ray cluster at {ADDRESS}" in shown
    assert all(name in shown for name in job.devices)
    driver.client.delete(job.name)
    until(lambda: not holders())


def test_a_time_budget_and_a_stop_reach_the_workers(driver):
    client = driver.client
    assert client.train(shops(), "y", time_budget=0.5, **ENDLESS).stop_reason == "time_budget"
    name = client.start(shops(), "y", **ENDLESS).name
    until(lambda: client.status(name).generations > 60)
    job = client.stop(name)
    assert job.stop_reason == "stopped"
    assert job.validation_rmse < 2 * USEFUL  # which an instance's best so far has brought back

    name = client.start(shops(), "y", **ENDLESS).name
    until(lambda: any(each.running for each in client.daemon().workers))
    client.delete(name)
    until(lambda: not any(each.running for each in client.daemon().workers))


def test_the_estimator_joins_the_running_cluster(driver, nodes):
    import ray

    X, y = shops().drop(columns="y"), shops()["y"]
    remote, local = (
        FlashRegressor(cluster=cluster, device="cpu", max_instances=12, **SMALL).fit(X, y)
        for cluster in ("auto", None)
    )
    assert remote.model_.to_json() == local.model_.to_json()
    assert remote.score(X, y) > 0.95
    assert set(remote.summary_.devices) <= ready(driver.client)
    assert not ray.is_initialized()
    until(lambda: [len(node.workers()) for node in nodes] == [1, 1])  # the daemon's

    with pytest.raises(WrongState, match="no node of the cluster offers a GPU"):
        FlashRegressor(cluster=ADDRESS, device="gpu").fit(X, y)


def test_deaths_cost_only_time_and_a_new_node_is_used(driver, client, nodes):
    remote, before = driver.client, ready(driver.client)
    options = {"preset": "corr", "population": 200, "generations": 60, "max_instances": 16}
    local = client.train(shops(), "y", width=4, **options)
    name = remote.start(shops(), "y", width=4, **options).name
    until(lambda: remote.status(name).instances)
    for node in nodes:
        node.kill()
    assert not remote.status(name).ended
    nodes[:] = [Node(cores=8)]
    job = remote.wait(name)
    assert "was lost with" in driver.log.read_text()
    assert set(job.devices) - before
    assert remote.export_model(name) == client.export_model(local.name)
    assert job.test_rmse < 2 * USEFUL


def test_a_worker_that_dies_has_a_successor(driver, nodes):
    until(lambda: driver.client.daemon().device.startswith("1 CPU worker"))  # Ray saw the deaths
    nodes[0].workers()[0].kill()
    until(lambda: not ready(driver.client))
    job = driver.client.train(shops(), "y", max_instances=6, population=60, generations=6)
    assert job.test_rmse < USEFUL
    assert job.details.options["width"] == 8  # for eight cores


def test_the_workers_end_with_the_daemon(driver, nodes):
    assert nodes[0].workers()
    assert driver.stop() == 0
    until(lambda: not nodes[0].workers())


def test_a_worker_with_another_flash_is_refused(nodes, tmp_path):
    shutil.copytree(ROOT / "clients/flashctl", tmp_path / "flashctl")
    (tmp_path / "flashctl/newer.py").write_text("NEWER = True")
    driver = Daemon(tmp_path, "--cluster", ADDRESS)
    driver.env["PYTHONPATH"] = os.pathsep.join([str(tmp_path), str(ROOT)])
    with pytest.raises(AssertionError, match=r"no worker can start; .* copy of Flash differs"):
        driver.start()


def test_each_gpu_has_a_worker_and_the_model_is_the_local_one(nodes, new_daemon):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    # The simulator does not heed the GPU that Ray assigns, so it shows each process one.
    env = {**os.environ, "PATH": path, "CUDASIM_DEVICES": "1"}
    ask = [ROOT / "tests/cudasim/run", "printenv", "PATH", "LD_LIBRARY_PATH"]
    simulator = subprocess.run(ask, env=env, capture_output=True, text=True)
    if simulator.returncode:
        pytest.skip("the GPU simulator is not installed")
    env["PATH"], env["LD_LIBRARY_PATH"] = simulator.stdout.splitlines()
    remote, local = new_daemon("--device=auto", "--cluster=auto"), new_daemon("--device=gpu")
    with Node(cores=2, gpus=2, env=env):
        for daemon in (remote, local):
            daemon.env = {**env, "FLASHD_HOME": str(daemon.home)}
            daemon.start()
        until(lambda: len(ready(remote.client)) == 2)
        assert not nodes[0].workers()  # which has no GPU
        for daemon in (remote, local):
            options = {"max_instances": 6, "population": 48, "generations": 4}
            job = daemon.client.train(shops(300), "y", "gpu", **options)
            assert job.details.options["width"] == 16
            assert job.test_rmse < USEFUL
        assert set(remote.client.status("gpu").devices) == ready(remote.client)
        assert all("CPU" not in each.model for each in remote.client.daemon().workers)
    assert remote.client.export_model("gpu") == local.client.export_model("gpu")
