import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from flashctl import AsyncClient, limits
from flashctl.errors import AlreadyExists, FlashError, InvalidInput, NotFound, WrongState


def names(things):
    return {thing.name for thing in things}


def until(client, name, condition):
    return next(job for job in client.watch(name) if condition(job))


def test_a_job_from_start_to_deletion(client, numeric):
    table = {**numeric, "own": numeric["a"] + 1}
    started = client.start(table, "y", "whole", max_instances=3, exclude="own")
    assert (started.state, started.rows, started.details.test_rows) == ("running", 400, 80)
    assert started.details.options["exclude"] == ("own",)
    *_, job = client.watch("whole")
    assert (job.state, job.stop_reason, job.instances) == ("finished", "max_instances", 3)
    assert job.devices == ("cpu",)
    assert job.test_rmse < numeric["y"].std() / 2
    assert job.details.history[-1].instances == 3
    assert client.status("whole") == job == client.stop("whole")
    assert client.versions("whole")[-1].version == job.model_version
    assert job.dataset in client.daemon().devices[-1].resident
    client.delete("whole")
    assert "whole" not in names(client.jobs())
    assert job.dataset not in names(client.datasets())
    assert job.dataset not in client.daemon().devices[-1].resident


@pytest.mark.parametrize(
    ("rows", "target", "options", "cause"),
    [
        (400, "absent", {}, "absent"),
        (400, "y", {"group": "absent"}, "absent"),
        (3, "y", {}, "rows"),
        (400, "y", {"preset": "best"}, "best"),
        (400, "y", {"sampling": "best"}, "best"),
        (400, "y", {"population": 10**9}, "limit"),
        (400, "y", {"population": 2.5}, "population"),
        (400, "y", {"colour": 1}, "colour"),
        (400, "y", {"start_from": ["__import__('os')"]}, "__import__|formula"),
    ],
)
def test_a_refused_start_leaves_no_job(client, numeric, rows, target, options, cause):
    table = {name: values[:rows] for name, values in numeric.items()}
    with pytest.raises(ValueError, match=cause):
        client.start(table, target, "refused", **options)
    assert "refused" not in names(client.jobs())


def test_names(client, numeric, quick):
    dataset = client.add_dataset({"x": numeric["a"], "odd name!": numeric["y"]})
    chosen = [client.train(dataset, "odd name!", **quick).name for _ in range(2)]
    assert chosen == ["odd-name", "odd-name-2"]
    for name in ("../up", "a/b", "x'; DROP TABLE jobs; --", "a\n", "n" * 200):
        with pytest.raises(InvalidInput, match="cannot name a job"):
            client.start(dataset, "x", name)
        with pytest.raises(InvalidInput, match="cannot name a dataset"):
            client.add_dataset(numeric, name)

    def start(_):
        try:
            return client.start(dataset, "x", "contested", **quick).name
        except AlreadyExists:
            return None

    with ThreadPoolExecutor(4) as pool:
        assert list(filter(None, pool.map(start, range(4)))) == ["contested"]


def test_datasets_are_stored_by_content(client, numeric, quick):
    table = {"x": numeric["c"].astype(np.float32), "y": numeric["y"]}
    first = client.add_dataset(table, "first")
    assert (first.rows, first.size_bytes) == (400, 400 * 12)
    assert client.add_dataset(table, "first").digest == client.add_dataset(table, "two").digest
    with pytest.raises(AlreadyExists):
        client.add_dataset(numeric, "first")
    client.remove_dataset("first")
    client.train("two", "y", "of-two", **quick)
    client.remove_dataset("two")
    assert len(client.predict("of-two", table)) == 400
    with pytest.raises(WrongState, match="add it again"):
        client.resume("of-two")
    with pytest.raises(NotFound, match="two"):
        client.start("two", "y")


def test_stop_keeps_the_best_so_far(client, numeric, endless):
    client.start(client.add_dataset(numeric, "busy"), "y", "stopped", **endless)
    until(client, "stopped", lambda job: job.generations)
    with pytest.raises(WrongState, match="no model yet"):
        client.predict("stopped", numeric)
    with pytest.raises(WrongState, match="stop it first"):
        client.remove_dataset("busy")
    with pytest.raises(WrongState, match="already running"):
        client.resume("stopped")
    job = client.stop("stopped")
    assert (job.state, job.stop_reason) == ("stopped", "stopped")
    assert np.isfinite(client.predict("stopped", numeric).values).all()


def test_resume_loses_no_progress(client, numeric, quick):
    first = client.train(numeric, "y", "resumed", **quick)
    with pytest.raises(InvalidInput, match="above the 2"):
        client.resume("resumed", max_instances=2)
    client.resume("resumed")
    second = client.wait("resumed")
    assert (second.instances, second.details.history[0]) == (4, first.details.history[0])
    assert client.resume("resumed", time_budget=0.2).max_instances is None
    assert client.wait("resumed").instances > 4
    assert client.predict("resumed", numeric, version=first.model_version).model_version
    assert sum(version.final for version in client.versions("resumed")) == 3


def test_jobs_share_the_devices_and_the_rest_wait(client, numeric, endless, quick):
    dataset = client.add_dataset(numeric)
    running = [client.start(dataset, "y", **endless).name for _ in range(limits.RUNNING_JOBS)]
    try:
        waiting = [client.start(dataset, "y", **quick) for _ in range(2)]
        assert [job.state for job in waiting] == ["queued", "queued"]
        assert client.daemon().queued_jobs == 2
        for name in running:
            until(client, name, lambda job: job.generations)
        assert client.stop(waiting[0].name).state == "stopped"
        watching = client.watch(running[0])
        next(watching)
        client.delete(running.pop(0))
        with pytest.raises(NotFound, match="deleted"):
            list(watching)
        assert client.wait(waiting[1].name).state == "finished"
    finally:
        for name in running:
            client.delete(name)
    client.resume(waiting[0].name)
    assert client.wait(waiting[0].name).instances == 2


def test_an_error_in_the_users_own_iterator_stores_nothing(client, daemon, numeric):
    def batches():
        yield numeric
        raise OSError("the file went away")

    with pytest.raises(OSError, match="went away"):
        client.add_dataset(batches(), "broken")
    assert "broken" not in names(client.datasets())
    deadline = time.monotonic() + 30
    while list(daemon.home.glob("tables/draft-*")):
        assert time.monotonic() < deadline


async def test_the_async_client(daemon, numeric, quick):
    async with AsyncClient(daemon.address) as client:
        await client.start(iter([numeric, numeric]), "y", "async", **quick)
        job = [job async for job in client.watch("async")][-1]
        assert (job.state, job.rows) == ("finished", 800)
        whole = await client.predict("async", numeric)
        pieces = [each async for each in client.predict_batches("async", iter([numeric] * 2))]
        np.testing.assert_array_equal(np.concatenate(pieces), np.tile(whole, 2))
        with pytest.raises(FlashError, match="absent"):
            await client.predict("absent", iter([numeric]))
        with pytest.raises(ZeroDivisionError):
            await client.add_dataset({"x": [1 / n]} for n in (1, 0))
        await client.delete("async")


async def test_a_start_that_races_a_removal_keeps_its_data_or_is_refused(daemon, client, endless):
    rng = np.random.default_rng(0)
    table = {f"x{number}": rng.normal(size=50_000) for number in range(20)}

    async def remove_after(seconds):
        await asyncio.sleep(seconds)
        await racer.remove_dataset("raced")

    async with AsyncClient(daemon.address) as racer:
        for seconds in (0, 0.002, 0.01, 0.03):
            client.add_dataset(table, "raced")
            starting = racer.start("raced", "x0", "racer", **endless)
            job, removal = await asyncio.gather(
                starting, remove_after(seconds), return_exceptions=True
            )
            if isinstance(job, NotFound):
                assert removal is None
            else:
                assert isinstance(removal, WrongState)
                client.delete("racer")
    client.add_dataset(table, "raced")
    client.remove_dataset("raced")  # no pin is left behind
