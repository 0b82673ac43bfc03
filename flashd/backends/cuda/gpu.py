"""One GPU's context, kernels and memory.

One owner thread makes and frees everything, as PyCUDA requires. Any other thread may borrow the
context to queue work on a stream and wait for it, which spares each call two hand-overs. No thread
keeps the context while it is idle, since one that ended with it would abort the process.
"""

import ctypes
import logging
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import numpy as np
from pycuda import driver

from flashd.backends.cuda.compiler import kernel_image
from flashd.backends.cuda.pool import Pool
from flashd.backends.faults import DeviceFault, DeviceFull

T = TypeVar("T")

# The kernels' parameters, in the letters of the `struct` module.
SIGNATURES = {
    "accumulate": "PPqqii",
    "first_outputs": "P" * 5 + "i" * 3,
    "gather": "P" * 4 + "i" * 4,
    "moments": "P" * 7 + "i" * 8,
    "outputs": "P" * 4 + "i" * 9,
    "predict": "P" * 6 + "i" * 2,
    "products": "P" * 2 + "i" * 3,
}
_SCRATCH_BYTES = 256 << 20
_IDLE_PINNED_BYTES = 256 << 20

_log = logging.getLogger(__name__)


class Gpu:
    def __init__(self, index: int) -> None:
        device = driver.Device(index)
        self.name, self.model = f"cuda:{index}", device.name()
        self.memory_total: int = device.total_memory()
        self.multiprocessors: int = device.multiprocessor_count
        self.scratch_bytes = min(_SCRATCH_BYTES, self.memory_total // 64)  # what a call aims to use
        self.fault = ""
        self.memory = Pool(self._allocate, self._free, self.memory_total // 8)
        self.pinned = Pool(self._pin, lambda array: self._free(array.base), _IDLE_PINNED_BYTES)
        self._architecture = "sm_{}{}".format(*device.compute_capability())
        self._owner = ThreadPoolExecutor(1, f"flash-{self.name}")
        self._context = self._owner.submit(device.retain_primary_context).result()
        self._loading = threading.Lock()
        self._kernels: dict[str, Any] = {}
        self._idle_streams: list[Any] = []
        self._remains: list[Any] = []  # what a failed GPU cannot free
        # Never destroyed: at exit the driver frees everything, and PyCUDA's own attempt, from the
        # wrong thread, would only print a warning for each object.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        os.register_at_fork(after_in_child=lambda: setattr(self, "fault", "the process has forked"))

    def prepare(self, announce: Callable[[str], None] = _log.info) -> None:
        with self._loading:
            if not self._kernels and not self.fault:
                with self._watching():
                    image = kernel_image(self._architecture, announce)
                self._kernels = self._owned(lambda: _load(image))

    @contextmanager
    def stream(self) -> Iterator[tuple[Any, dict[str, Any]]]:
        """Lends the context, a stream and the kernels. On leaving, waits for what was queued."""
        self.prepare()
        try:
            stream = self._idle_streams.pop()
        except IndexError:
            stream = self._owned(driver.Stream)
        try:
            with self._current():
                try:
                    yield stream, self._kernels
                finally:
                    stream.synchronize()
        finally:
            self._idle_streams.append(stream)

    def trim(self) -> None:
        """Give idle buffers back to the driver."""
        self.memory.trim()
        self.pinned.trim()

    @contextmanager
    def _watching(self) -> Iterator[None]:
        """Any error but a lack of memory retires the GPU. Most are sticky, and none is expected."""
        if self.fault:
            raise DeviceFault(self.fault)
        try:
            yield
        except driver.MemoryError as error:
            raise DeviceFull(f"{self.name} is out of memory") from error
        except (driver.Error, DeviceFault) as error:
            if not self.fault:
                self.fault = str(error)
                _log.warning("%s has failed, and its work moves on: %s", self.name, error)
            raise DeviceFault(self.fault) from error

    @contextmanager
    def _current(self) -> Iterator[None]:
        with self._watching():
            self._context.push()
            try:
                yield
            finally:
                self._context.pop()

    def _owned(self, call: Callable[[], T]) -> T:
        def run() -> T:
            with self._current():
                return call()

        with self._watching():
            return self._owner.submit(run).result()

    def _allocate(self, size: int) -> Any:
        with suppress(DeviceFull):
            return self._owned(lambda: driver.mem_alloc(size))
        self.memory.trim()
        return self._owned(lambda: driver.mem_alloc(size))

    def _pin(self, size: int) -> np.ndarray:
        return self._owned(lambda: driver.pagelocked_empty(size, np.uint8))

    def _free(self, allocation: Any) -> None:
        try:
            self._owned(allocation.free)
        except DeviceFault:
            self._remains.append(allocation)


def _load(image: bytes) -> dict[str, Any]:
    module = driver.module_from_buffer(image)
    return {name: module.get_function(name).prepare(types) for name, types in SIGNATURES.items()}
