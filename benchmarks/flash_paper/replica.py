"""One ensemble, with its instances one after another, and past the point where it would halt."""

import time
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.flash_paper.data import ORDER, TARGET, load
from flashd.backends.devices import Devices
from flashd.learners.instance import Clock
from flashd.staging.options import TrainingOptions
from flashd.staging.table_key import TableKey
from flashd.training.ensemble import Ensemble
from flashd.training.executor import run_task
from flashd.training.setup import Setup
from flashd.training.warmup import warm_up

CONFIGURATIONS = ("mse", "mse-f", "corr", "corr-f", "mse-corr", "mse-corr-f")


@cache
def _devices(device: str) -> Devices:
    devices = Devices(device, threads=1)
    warm_up(devices, print)
    return devices


def run_replica(
    paths: dict[str, Path | None],
    table: str,
    rows: int | None,
    preset: str,
    seed: int,
    instances: int,
    population: int,
    generations: int,
    device: str,
) -> dict[str, Any]:
    devices, source = _devices(device), load(table, paths[table], rows)
    options = TrainingOptions(
        TARGET,
        preset,
        population=population,
        generations=generations,
        seed=seed,
        exclude=(ORDER,),
        split_by=ORDER,
        test_fraction=source.test_fraction,
        racing=False,
    )
    ensemble = Ensemble(Setup(source.table, options, devices, TableKey(table), None))
    seconds = 0.0
    halted = None
    for index in range(instances):
        started = time.perf_counter()
        outcome = run_task(ensemble.learners, ensemble.task(index, alone=True), Clock())
        seconds += time.perf_counter() - started
        ensemble.absorb(outcome, seconds)
        halted = halted or (index + 1 if ensemble.has_halted else None)
    devices.drop(table)
    return {
        "curve": [fusion.test_rmse**2 for fusion in ensemble.summary.history],
        "seconds": seconds / instances,
        "halted": halted,
        "train_rows": ensemble.summary.train_rows,
        "devices": devices.description,
    }
