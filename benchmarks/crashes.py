"""Kill the daemon at random moments, and check what it has when it starts again.

    python -m benchmarks.crashes --kills 200

Lanes of work go round side by side: upload, start, train, delete the job, remove the dataset.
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


class Lane:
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
                getattr(self, STEPS[self.step])(client)
                self.step = (self.step + 1) % len(STEPS)

    def check(self, client):
        datasets = {dataset.name: dataset for dataset in client.datasets()}
        found = (self.name in datasets, self.name in {job.name for job in client.jobs()})
        if found != BEFORE[self.step]:
            self.step = (self.step + 1) % len(STEPS)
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
    ]
    rng, tally, daemon = random.Random(seed), Counter(), Daemon(folder)
    with ThreadPoolExecutor(len(lanes)) as pool:
        try:
            for kill in range(kills + 1):
                daemon.arguments = ["--threads", str(rng.randint(1, 3))]
                client = daemon.start().client
                stored = {path.name for path in (daemon.home / "tables").iterdir()}
                assert stored == {dataset.digest for dataset in client.datasets()}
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
                tally.update(STEPS[lane.step] for lane in lanes)
                progress(kill + 1)
        finally:
            daemon.kill()
    return {**tally, "models": sum(lane.models for lane in lanes)}


def _await_moment(rng, client, lanes, working):
    """Aim at a step at random, since training would otherwise take nearly every kill."""
    step, lane = rng.choice([*STEPS, "train", "train", "warming up"]), rng.choice(lanes)
    while step in STEPS and not any(future.done() for future in working):
        if STEPS[lane.step] == step:
            with suppress(NotFound):
                if step != "train" or client.status(lane.name).running_instances:
                    break
        time.sleep(0.0005)
    time.sleep(rng.uniform(0, 0.3 if step in ("train", "warming up") else 0.01) * rng.random())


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
    print("Steps interrupted:", ", ".join(f"{step} {tally.get(step, 0)}" for step in STEPS))


if __name__ == "__main__":
    main()
