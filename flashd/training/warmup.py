"""Compiles, or loads from the cache, all the code that a job needs, so that no clock counts it."""

import asyncio
import threading
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numba.core import event

from flashctl.frames import as_table
from flashd.backends.devices import Devices
from flashd.staging.options import TrainingOptions
from flashd.training.runner import Snapshot, Training

_lock, _warm = threading.Lock(), threading.Event()


class _FirstCompilation(event.Listener):
    def __init__(self, announce: Callable[[str], None]) -> None:
        self._unsaid = [announce]

    def on_start(self, _: event.Event) -> None:
        while self._unsaid:
            self._unsaid.pop()(
                "compiling for this processor, which takes under a minute and is then cached"
            )

    def on_end(self, _: event.Event) -> None:
        pass


def warm_up(devices: Devices, announce: Callable[[str], None]) -> None:
    """Blocks, so not on an event loop's thread. Calls `announce` only if it must compile."""
    with _lock:
        if not _warm.is_set():
            with event.install_listener("numba:compile", _FirstCompilation(announce)):
                _rehearse()
            _warm.set()
    devices.prepare(announce)


def _rehearse() -> None:
    async def serve(snapshot: Snapshot) -> None:
        snapshot.model.surveyed(table.take(slice(1)))

    numbers = np.random.default_rng(0).random((3000, 3))
    numbers[:, 0] = numbers[:, 2] // 0.1 * 7 % 10  # a column of codes with effects
    table = as_table(numbers)
    with Devices("cpu", threads=1) as cpu:
        usual = TrainingOptions("x2", max_instances=1, population=8, generations=2)
        for rows, options in (
            (3000, replace(usual, max_instances=2)),
            (8, usual),
            (3000, replace(usual, preset="corr")),
            (100, replace(usual, increasing=("x1",))),
        ):
            asyncio.run(Training(table.take(slice(rows)), options, cpu).run(serve))
