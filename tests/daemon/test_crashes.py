import os
import queue
import resource
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import grpc
import numpy as np
import pytest

from benchmarks import crashes
from benchmarks.process import FLASHD
from flashctl import Client, local
from flashctl.errors import AlreadyExists, Damaged, LimitExceeded, Unavailable, WrongState
from flashctl.v1.dataset_pb2 import UploadDatasetRequest
from flashctl.v1.flash_pb2_grpc import FlashStub
from flashd.daemon.folder import FORMAT


def refusal(daemon):
    """What a daemon says on that folder, which it must leave as it was."""

    def contents():
        paths = [daemon.home, *daemon.home.rglob("*")]
        return {path: (path.stat().st_mtime_ns, path.stat().st_mode) for path in paths}

    before = contents()
    ended = subprocess.run(FLASHD, env=daemon.env, capture_output=True, text=True, timeout=60)
    assert ended.returncode
    assert contents() == before
    (line,) = ended.stderr.splitlines()
    return line


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_kills_at_seeded_moments(tmp_path, client):
    assert crashes.stress(tmp_path, client, kills=2, seed=0)["models"] >= 3


def test_sigterm_ends_watches_and_the_job_goes_on(new_daemon, numeric, endless):
    daemon = new_daemon().start()
    daemon.client.start(numeric, "y", "long", **endless)
    watch = daemon.client.watch("long")
    next(job for job in watch if job.generations)
    assert daemon.stop() == 0
    with pytest.raises(Unavailable, match="shutting down"):
        list(watch)
    assert daemon.start().client.status("long").state == "running"
    assert "another daemon is already running" in refusal(daemon)
    assert daemon.client.stop("long").model_version


def test_a_client_that_vanishes_mid_upload(daemon, client):
    requests = queue.Queue()
    requests.put(
        UploadDatasetRequest(name="cut", batch={"columns": [{"name": "x", "numbers": [1]}]})
    )
    with grpc.insecure_channel(daemon.address) as channel:
        upload = FlashStub(channel).UploadDataset.future(iter(requests.get, None))
        eventually(lambda: list(daemon.home.glob("tables/draft-*/*")))
    requests.put(None)
    eventually(lambda: not list(daemon.home.glob("tables/draft-*")))
    assert upload.done()
    assert "cut" not in [dataset.name for dataset in client.datasets()]


def test_a_full_disk_and_damaged_files_lose_nothing_else(new_daemon, numeric, mixed, quick):
    daemon = new_daemon().start()
    client = daemon.client
    digest = client.add_dataset(mixed, "spoilt").digest
    client.add_dataset(numeric, "sound")
    for name in ("kept", "bad-model", "bad-record"):
        client.train("sound", "y", name, **quick)
    expected = client.predict("kept", numeric)

    # A cap on the size of files fails writes as a full disk does, and needs no privileges.
    client.start("sound", "y", "starved", **quick | {"generations": 100_000, "max_instances": 1})
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    with pytest.raises(LimitExceeded, match="disk is full"):
        client.add_dataset(np.ones((10_000, 2)), "large")
    with pytest.raises(LimitExceeded, match="disk is full"):
        client.start("sound", "y", "late", **quick)
    failed = client.stop("starved")
    assert (failed.state, "disk is full" in failed.error) == ("failed", True)
    np.testing.assert_array_equal(client.predict("kept", numeric), expected)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    client.resume("starved", time_budget=0.05)
    assert client.wait("starved").state == "finished"
    daemon.kill()

    os.truncate(daemon.home / "tables" / digest / "0.pack", 100)
    with closing(sqlite3.connect(daemon.home / "state.db")) as database, database:
        database.execute("UPDATE versions SET model = substr(model, 2) WHERE job = 'bad-model'")
        database.execute("UPDATE jobs SET record = x'00' WHERE name = 'bad-record'")
    client = daemon.start().client
    assert {dataset.name for dataset in client.datasets()} == {"spoilt", "sound"}
    np.testing.assert_array_equal(client.predict("kept", numeric), expected)
    with pytest.raises(Damaged, match="'bad-model' is damaged"):
        client.predict("bad-model", numeric)
    assert "damaged" in client.status("bad-record").error
    client.delete("bad-record")
    with pytest.raises(Damaged, match="'spoilt' is damaged"):
        client.start("spoilt", "y", **quick)
    client.add_dataset(mixed, "spoilt")
    assert client.train("spoilt", "y", **quick).state == "finished"


def test_a_newer_or_broken_folder_is_refused_untouched(new_daemon):
    daemon = new_daemon()
    (daemon.home / "tables" / ("0" * 64)).mkdir(parents=True)
    assert "missing or empty" in refusal(daemon)
    with closing(sqlite3.connect(daemon.home / "state.db")) as database:
        database.execute(f"PRAGMA user_version = {FORMAT + 1}")
    assert "newer Flash" in refusal(daemon)
    (daemon.home / "state.db").write_bytes(b"not a database")
    assert "damaged" in refusal(daemon)


def test_the_local_daemon_in_a_folder_with_a_long_odd_path(tmp_path, monkeypatch):
    monkeypatch.setenv("FLASHD_HOME", str(tmp_path / ("a b?#%41" * 15)))
    assert not local.stop()
    with Client() as client, pytest.raises(Unavailable, match="no daemon answers"):
        client.jobs()
    with pytest.raises(WrongState, match="needs a token"):
        local.start(["--listen", "127.0.0.1:0"])
    pid = local.start(["--device", "cpu"]).pid
    try:
        local.ensure(pytest.fail)
        with pytest.raises(AlreadyExists):
            local.start()
        assert local.stop()
    except BaseException:
        os.kill(pid, signal.SIGKILL)
        raise
    assert not local.is_running()
    assert "shutting down" in local.log_path().read_text()
