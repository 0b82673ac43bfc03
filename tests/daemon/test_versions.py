"""Promoting, rolling back and replacing, while calls go on."""

import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from flashctl.errors import AlreadyExists, InvalidInput, NotFound

ROW = np.ones((1, 3))


def served(client, name):
    return client.predict(name, ROW).model_version


def test_no_call_fails_in_a_swap_and_no_number_repeats(client, models, numeric, quick):
    doubled, done, answers = numeric | {"y": 2 * numeric["y"]}, threading.Event(), []
    client.train(numeric, "y", "swapped", max_instances=3)
    first = served(client, "swapped")

    def call():
        while not done.is_set():
            answer = client.predict("swapped", ROW)
            answers.append((answer.model_version, answer.values[0]))

    with ThreadPoolExecutor(2) as pool:
        callers = [pool.submit(call) for _ in range(2)]
        try:
            with pytest.raises(AlreadyExists):
                client.train(doubled, "y", "swapped", **quick)
            with pytest.raises(InvalidInput):
                client.train(doubled, "absent", "swapped", replace=True)
            second = client.train(
                doubled, "y", "swapped", replace=True, max_instances=6
            ).model_version
            assert served(client, "swapped") == second
            third = client.import_model(
                client.export_model("numeric"), "swapped", replace=True
            ).model_version
            assert served(client, "swapped") == third
            assert client.promote("swapped", second).served_version == second
            time.sleep(0.05)
        finally:
            done.set()
        for each in callers:
            each.result()
    assert first < second < third
    values = dict(answers)
    assert len(set(answers)) == len(values)  # one answer a version
    assert {first, second} <= set(values) <= {first, second, third}  # none that was half trained
    assert values[second] > 1.5 * values[first]
    finals = [each for each in client.versions("swapped") if each.final]
    assert [(each.origin, each.served) for each in finals] == [
        ("train", False),
        ("replace", True),
        ("import", False),
    ]
    assert finals[2].test_rmse == client.status("numeric").test_rmse

    # The rows of the job are not those of the version that was rolled back to.
    job = client.update(
        "swapped", {name: cells[:100] + 0.01 for name, cells in doubled.items()}, max_instances=2
    )
    assert (job.rows, job.served_version, job.update.against_version) == (100, second, second)
    client.delete("swapped")
    assert (
        client.import_model(client.export_model("numeric"), "swapped").model_version
        == job.model_version + 1
    )


def test_a_replacement_that_is_stopped_does_not_take_over(client, numeric, quick, endless):
    old = client.train(numeric, "y", "hasty", **quick).model_version
    client.start(numeric, "y", "hasty", replace=True, **endless)
    next(job for job in client.watch("hasty") if job.generations)
    assert client.stop("hasty").model_version > old == served(client, "hasty")
    client.resume("hasty", time_budget=0.05)
    assert client.wait("hasty").model_version == served(client, "hasty")


def test_a_promotion_outlasts_restarts_and_pruning(new_daemon, client, models, numeric, quick):
    daemon = new_daemon().start()
    first = daemon.client.train(numeric, "y", "pinned", **quick).model_version
    expected = daemon.client.predict("pinned", numeric).values
    with pytest.raises(NotFound):
        daemon.client.promote("pinned", first + 1)
    daemon.client.promote("pinned", first)
    for instances in range(3, 16):
        daemon.client.resume("pinned", max_instances=instances)
        daemon.client.wait("pinned")
    daemon.kill()
    with closing(sqlite3.connect(daemon.home / "state.db")) as database, database:
        database.execute("UPDATE versions SET created = 0")
    own = daemon.start().client
    while len(kept := own.versions("pinned")) > 21 or sum(each.final for each in kept) > 11:
        time.sleep(0.01)
    assert (kept[0].version, kept[0].served) == (first, True)
    np.testing.assert_array_equal(own.predict("pinned", numeric), expected)
    assert own.promote("pinned", 0).served_version == served(own, "pinned") == kept[-1].version
