"""A queue of work for one GPU."""

import threading
from typing import Any

import numpy as np
from pycuda import driver


class Stream:
    """For one thread at a time, which must hold the GPU's context."""

    def __init__(self, kernels: dict[str, Any], launching: threading.Lock) -> None:
        self._kernels, self._launching = kernels, launching
        self._stream, self._done = driver.Stream(), sleeping_event()
        self._busy = False

    def upload(self, address: int, staged: np.ndarray) -> None:
        self._busy = True
        driver.memcpy_htod_async(address, staged, self._stream)

    def download(self, staged: np.ndarray, address: int) -> None:
        self._busy = True
        driver.memcpy_dtoh_async(staged, address, self._stream)

    def launch(self, kernel: str, grid: tuple[int, ...], threads: int, *arguments: Any) -> None:
        self._busy = True
        shape = tuple(map(int, (*grid, 1, 1)[:3]))
        with self._launching:
            self._kernels[kernel].prepared_async_call(
                shape, (threads, 1, 1), self._stream, *map(int, arguments)
            )

    def wait(self) -> None:
        if self._busy:
            self._busy = False
            self._done.record(self._stream).synchronize()


def sleeping_event() -> Any:
    """An event whose waiter sleeps. One that waits on a stream or a context spins a core."""
    return driver.Event(driver.event_flags.BLOCKING_SYNC | driver.event_flags.DISABLE_TIMING)
