"""One GPU's context, kernels and memory.

One owner thread makes and frees everything, as PyCUDA requires. Any other thread may borrow the
context to queue work on a stream and wait for it, which spares each call two hand-overs. No thread
keeps the context while it is idle, since one that ended with it would abort the process.
"""

import ctypes
import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, Self

import numpy as np
from pycuda import driver

from flashd.backends.cuda.compiler import load_kernels
from flashd.backends.cuda.pool import Pool
from flashd.backends.cuda.stream import Stream, sleeping_event
from flashd.backends.faults import DeviceFault, DeviceFull

# The kernels' parameters, in the letters of the `struct` module.
SIGNATURES = {
    "accumulate": "PPqqii",
    "accumulate_grams": "PPqii",
    "first_outputs": "P" * 5 + "i" * 3,
    "gather": "P" * 4 + "i" * 4,
    "grams": "P" * 8 + "i" * 7,
    "moments": "P" * 7 + "i" * 8,
    "outputs": "P" * 4 + "i" * 9,
    "predict": "P" * 6 + "i" * 2,
    "products": "P" * 2 + "i" * 3,
    "scatter": "P" * 3 + "i" * 2,
}
_SCRATCH_BYTES = 256 << 20
_IDLE_PINNED_BYTES = 256 << 20
# Instruction-rows of one launch, for each multiprocessor. By instruction counts that is 10 ms, or
# 0.2 s of the slowest primitives. A card that drives a display ends a kernel after a few seconds.
_LAUNCH_WORK = 200_000_000
_OVERLONG_LAUNCHES = 4  # one tile cannot be cut, so it may take this many launches' work
_FLOAT32_LANES = 128  # of a multiprocessor

_log = logging.getLogger(__name__)


class Gpu:
    """Costs nothing on the device until it is opened."""

    def __init__(self, index: int, of_process: Sequence[Gpu]) -> None:
        self._device = device = driver.Device(index)
        self._of_process = of_process
        self.name, self.model = f"cuda:{index}", device.name()
        self.memory_total: int = device.total_memory()
        self.multiprocessors: int = device.multiprocessor_count
        # 2 on a data centre's card, and 32 or 64 on a consumer's.
        self.float64_slowdown: int = max(2, device.single_to_double_precision_perf_ratio)
        self.float64_lanes = self.multiprocessors * _FLOAT32_LANES // self.float64_slowdown
        self.scratch_bytes = min(_SCRATCH_BYTES, self.memory_total // 64)  # what a call aims to use
        self.launch_work = _LAUNCH_WORK * self.multiprocessors
        self.fault = ""
        self.memory = Pool(self._allocate, self._free, self.memory_total // 8)
        self.pinned = Pool(self._pin, lambda array: self._free(array.base), _IDLE_PINNED_BYTES)
        self._owner = ThreadPoolExecutor(1, f"flash-{self.name}")
        self._context: Any = None
        self._drained: Any = None  # an event
        self._launching = threading.Lock()
        self._kernels: dict[str, Any] = {}
        self._idle_streams: list[Stream] = []
        self._remains: list[Any] = []  # what a failed GPU cannot free
        # Never destroyed: at exit the driver frees everything, and PyCUDA's own attempt, from the
        # wrong thread, would only print a warning for each object.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        os.register_at_fork(after_in_child=lambda: setattr(self, "fault", "the process has forked"))

    @classmethod
    def all(cls) -> tuple[Self, ...]:
        gpus: list[Self] = []
        gpus.extend(cls(index, gpus) for index in range(driver.Device.count()))
        return tuple(gpus)

    def open(self, announce: Callable[[str], None]) -> None:
        """Make the context and load the kernels, or raise DeviceFault."""
        if not self._kernels:
            major, minor = self._device.compute_capability()
            self._kernels = load_kernels(f"sm_{major}{minor}", announce, self._load)

    def retire(self, cause: str) -> None:
        if not self.fault:
            self.fault = cause
            _log.warning("%s has failed, and takes no more work: %s", self.name, cause)

    def tiles_per_launch(self, tile_work: int) -> int:
        """How many tiles of so many instruction-rows make a launch that ends soon."""
        if tile_work > _OVERLONG_LAUNCHES * self.launch_work:
            raise DeviceFull(f"one launch would hold {self.name} for too long")
        return max(1, self.launch_work // max(1, tile_work))

    @contextmanager
    def stream(self) -> Iterator[Stream]:
        """Lends the context and a stream. On leaving, waits for what was queued."""
        try:
            stream = self._idle_streams.pop()
        except IndexError:
            stream = self._owned(lambda: Stream(self._kernels, self._launching))
        try:
            with self._current():
                try:
                    yield stream
                finally:
                    stream.wait()
        finally:
            self._idle_streams.append(stream)

    def trim(self) -> None:
        """Give idle buffers back to the driver."""
        self.memory.trim()
        self.pinned.trim()

    def _load(self, image: bytes) -> dict[str, Any]:
        """No kernel has run yet, so a failure here spoils no other GPU."""

        def load() -> dict[str, Any]:
            self._context = self._context or self._device.retain_primary_context()
            with _pushed(self._context):
                self._drained = self._drained or sleeping_event()
                kernel = driver.module_from_buffer(image).get_function
                return {name: kernel(name).prepare(types) for name, types in SIGNATURES.items()}

        try:
            return self._owner.submit(load).result()
        except driver.Error as error:
            raise DeviceFault(f"the kernels could not be loaded: {error}") from error

    @contextmanager
    def _watching(self) -> Iterator[None]:
        """Any error but a lack of memory retires every GPU.

        A kernel's error is sticky for the whole process, and PyCUDA gives no code to tell it by.
        """
        if self.fault:
            raise DeviceFault(self.fault)
        try:
            yield
        except driver.MemoryError as error:
            raise DeviceFull(f"{self.name} is out of memory") from error
        except driver.Error as error:
            for gpu in self._of_process:
                gpu.retire(f"on {self.name}, {error}")
            raise DeviceFault(self.fault) from error

    @contextmanager
    def _current(self) -> Iterator[None]:
        with self._watching(), _pushed(self._context):
            yield

    def _owned[T](self, call: Callable[[], T]) -> T:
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
        """The driver frees only once all kernels have ended, and PyCUDA holds the GIL meanwhile.

        So the waiting is done first, without it. An event of the default stream follows all others.
        """

        def free_when_idle() -> None:
            with self._launching:
                self._drained.record().synchronize()
                allocation.free()

        try:
            self._owned(free_when_idle)
        except DeviceFault:
            self._remains.append(allocation)


@contextmanager
def _pushed(context: Any) -> Iterator[None]:
    context.push()
    try:
        yield
    finally:
        context.pop()
