"""Kill the daemon at random moments, and check what it has when it starts again.

    python -m benchmarks.crashes --kills 200

Lanes of work go round side by side: upload, start, train, delete the job, remove the dataset. One
also appends, updates, promotes and replaces.
After a kill each lane must be found just before or just after the step that it was on, a version
that was seen must be unchanged, and each job must end in the model of an undisturbed run.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.process import Daemon
from flashctl.errors import NotFound, Unavailable

STEPS = ("upload", "start", "train", "delete", "remove")
# Whether the dataset and the job exist, before each step.
BEFORE = ((False, False), (True, False), (True, True), (True, True), (True, False))
UPKEEP_STEPS = ("upload", "start", "append", "update", "promote", "replace", "delete", "remove")
# The dataset's rows, the job's origin, and whether a version is promoted, before each step.
UPKEEP_BEFORE = (
    *((0, None, False), (600, None, False), (600, "train", False), (690, "train", False)),
    *((760, "update", False), (760, "update", True), (760, "replace", False), (760, None, False)),
)


class Lane:
    steps = STEPS

    def __init__(self, name, rows, undisturbed, **options):
        rng = np.random.default_rng(rows)
        self.table = rng.normal(size=(rows, 6))
        a, b, c = self.table[:, 1:4].T
        self.table[:, 0] = a * b + np.abs(c) + rng.normal(0, 0.3, rows)
        self.name, self.options = name, options
        self.step, self.seen, self.models = 0, None, 0
        job = undisturbed.train(self.table, "x0", **options)
        self.dataset, self.expected = job.dataset, undisturbed.export_model(job.name)
        undisturbed.delete(job.name)

    def work(self, client, until_models=float("inf")):
        with suppress(Unavailable):
            while self.models < until_models:
                getattr(self, self.steps[self.step])(client)
                self.step = (self.step + 1) % len(self.steps)

    def check(self, client):
        datasets = {dataset.name: dataset for dataset in client.datasets()}
        found = (self.name in datasets, self.name in {job.name for job in client.jobs()})
        if found != BEFORE[self.step]:
            self.step = (self.step + 1) % len(self.steps)
        assert found == BEFORE[self.step], f"{self.name} lost an acknowledged step"
        assert not found[0] or datasets[self.name].digest.startswith(self.dataset)
        if found[1] and self.seen:
            version, content = self.seen
            assert client.status(self.name).model_version >= version
            assert client.export_model(self.name, version=version) == content

    def upload(self, client):
        self.seen = None
        client.add_dataset(self.table, self.name)

    def start(self, client):
        client.start(self.name, "x0", self.name, **self.options)

    def train(self, client):
        for job in client.watch(self.name):
            if version := job.model_version:
                self.seen = version, client.export_model(self.name, version=version)
        assert job.state == "finished", job.error
        assert self.seen[1] == self.expected, f"{self.name} ended in another model"
        self.models += 1

    def delete(self, client):
        client.delete(self.name)

    def remove(self, client):
        client.remove_dataset(self.name)


class Upkeep(Lane):
    """A model that is updated, rolled back and replaced, and must answer at every start."""

    name, steps = "kept", UPKEEP_STEPS

    def __init__(self, undisturbed, seed):
        rng = np.random.default_rng(seed)
        self.first, self.appended, self.new = (rng.normal(size=(rows, 3)) for rows in (600, 90, 70))
        for table in (self.first, self.appended, self.new):
            table[:, 0] = table[:, 0] / 3 + np.abs(table[:, 1]) * table[:, 2]
        self.step = self.models = 0
        self.expected, self.highest, self.spent = {}, 0, 0
        self.work(undisturbed, until_models=1)  # which learns the models to expect
        self.models = self.highest = self.spent = 0

    def check(self, client):
        """The step that it was on has happened wholly or not at all."""
        rows = next((each.rows for each in client.datasets() if each.name == self.name), 0)
        job = next((each for each in client.jobs() if each.name == self.name), None)
        found = (rows, job and job.origin, bool(job and job.promoted))
        if found != UPKEEP_BEFORE[self.step]:
            self.step = (self.step + 1) % len(self.steps)
            self.models += not self.step
        assert found == UPKEEP_BEFORE[self.step], f"{self.name} lost an acknowledged step"
        if job and (job.promoted or (job.held_version and not job.ended)):
            assert client.predict(self.name, self.new[:1, 1:]).model_version == job.held_version
            assert client.export_model(self.name) in self.expected.values()

    def upload(self, client):
        client.add_dataset(self.first, self.name)

    def start(self, client):
        client.start(self.name, "x0", self.name, max_instances=6)

    def append(self, client):
        self._ends_as_expected(client, "train")
        client.append_dataset(self.name, self.appended)

    def update(self, client):
        client.start_update(self.name, self.new)

    def promote(self, client):
        self._ends_as_expected(client, "update")
        client.promote(
            self.name, next(each.version for each in client.versions(self.name) if each.final)
        )

    def replace(self, client):
        client.start(self.name, "x0", self.name, replace=True, max_instances=5)

    def delete(self, client):
        job = self._ends_as_expected(client, "replace")
        assert job.served_version == job.model_version
        assert client.versions(self.name)[0].version > self.spent, "a version's number came again"
        self.highest = job.model_version
        client.delete(self.name)

    def remove(self, client):
        self.spent = self.highest
        client.remove_dataset(self.name)
        self.models += 1

    def _ends_as_expected(self, client, origin):
        job = client.wait(self.name)
        content = client.export_model(self.name, version=job.model_version)
        assert self.expected.setdefault(origin, content) == content, (
            f"the {origin} ended in another model"
        )
        return job


def stress(folder, undisturbed, kills, seed, progress=lambda kill: None):
    """`undisturbed` is the client of another daemon. Counts the steps that kills fell on."""
    small = {"population": 100, "generations": 10}
    lanes = [
        Lane("auto", 600, undisturbed, max_instances=12, seed=seed),
        Lane("mixed", 1000, undisturbed, preset="mixed", max_instances=12, seed=seed, **small),
        Lane(
            "large",
            200_000,
            undisturbed,
            preset="corr",
            max_instances=1,
            population=10,
            generations=1,
        ),
        Upkeep(undisturbed, seed),
    ]
    rng, tally, daemon = random.Random(seed), Counter(), Daemon(folder)
    with ThreadPoolExecutor(len(lanes)) as pool:
        try:
            for kill in range(kills + 1):
                daemon.arguments = ["--threads", str(rng.randint(1, 3))]
                client = daemon.start().client
                uploads = sum({690: 2, 760: 3}.get(each.rows, 1) for each in client.datasets())
                assert len([*(daemon.home / "tables").iterdir()]) == uploads
                for lane in lanes:
                    lane.check(client)
                if kill == kills:
                    list(pool.map(lambda each, c=client: each.work(c, each.models + 1), lanes))
                    break
                working = [pool.submit(lane.work, client) for lane in lanes]
                _await_moment(rng, client, lanes, working)
                daemon.kill()
                for future in working:
                    future.result()
                tally.update(lane.steps[lane.step] for lane in lanes)
                progress(kill + 1)
        finally:
            daemon.kill()
    return {**tally, "models": sum(lane.models for lane in lanes)}


def _await_moment(rng, client, lanes, working):
    """Aim at a step at random, since training would otherwise take nearly every kill."""
    lane = rng.choice([*lanes, lanes[-1]])
    step = rng.choice([*lane.steps, *lane.steps[2:3] * 2, "warming up"])
    while step in lane.steps and not any(future.done() for future in working):
        if lane.steps[lane.step] == step:
            with suppress(NotFound):
                if step != "train" or client.status(lane.name).running_instances:
                    break
        time.sleep(0.0005)
    time.sleep(
        rng.uniform(0, 0.3 if step in ("train", "promote", "warming up") else 0.01) * rng.random()
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as one,
        tempfile.TemporaryDirectory() as other,
        Daemon(Path(one)) as calm,
    ):
        count = partial(print, end="\r", file=sys.stderr)
        tally = stress(Path(other), calm.client, given.kills, given.seed, count)
    print(f"{given.kills} kills lost nothing; {tally.pop('models')} jobs ended in the exact model.")
    print("Steps interrupted:", ", ".join(f"{step} {count}" for step, count in tally.items()))


if __name__ == "__main__":
    main()
