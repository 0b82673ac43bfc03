"""Puts work on the least loaded device, and moves it on when that device fails or is full."""

import logging
import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Self
from weakref import WeakValueDictionary

import numpy as np
import psutil
from joblib import cpu_count

from flashctl.errors import InvalidInput, WrongState
from flashd.backends import cpu
from flashd.backends.allowance import Allowance
from flashd.backends.code import Code
from flashd.backends.cuda import find_gpus
from flashd.backends.cuda.split import SplitFrame
from flashd.backends.faults import DeviceFault, DeviceFull
from flashd.backends.frame import Frame
from flashd.backends.makeup import Descent
from flashd.backends.memory import host_memory_limit
from flashd.backends.precise import PreciseFrame
from flashd.backends.residency import Residency, Resident
from flashd.backends.routed import RoutedFrame

if TYPE_CHECKING:
    from flashd.backends.cuda.backend import CudaBackend

log = logging.getLogger(__name__)

SLOTS_PER_GPU = 4  # while one instance's kernel runs, the others breed
# A batch of predictions takes a GPU when it reaches both. `benchmarks.gpu` finds the crossing.
GPU_PREDICTION_ROWS = 2048
GPU_PREDICTION_WORK = 20_000_000  # instructions times rows, with float64 at half speed
_CORE_LANES = 8  # a GPU's float64 lanes that match one core: 4 in a vector, at twice the clock

# Memory is counted in blocks of this share. The number of threads plays no part in a block's
# size, or it would play one in the model; with many threads, large instances wait instead.
_BLOCKS = 16
_ON_HOST, _ON_GPU = 3, 8  # blocks that stay resident
_AT_WORK = 4  # blocks that one device's running work may copy
_RETRIES = 2 * SLOTS_PER_GPU  # on a full GPU, or instances that never fit could take turns forever


def prediction_rows(gpu: CudaBackend, instructions: int, threads: int) -> float:
    """The fewest rows for which that GPU is chosen over so many threads. It may be infinite."""
    if gpu.float64_lanes <= _CORE_LANES * threads:
        return math.inf
    work = GPU_PREDICTION_WORK * gpu.float64_slowdown // 2
    return max(GPU_PREDICTION_ROWS, -(-work // instructions))


@dataclass(frozen=True)
class DeviceStatus:
    name: str
    model: str
    memory_total: int
    memory_used: int
    resident: tuple[str, ...]
    running: int
    fault: str


@dataclass(eq=False)
class _Place:
    name: str
    residency: Residency
    running: int = 0
    turn: int = 0  # when it was last chosen


class Devices:
    """Every method may be called on any thread."""

    def __init__(
        self, device: str = "auto", threads: int | None = None, serving: bool = False
    ) -> None:
        """When `serving`, training runs at a lower priority than predictions."""
        if device not in ("auto", "cpu", "gpu"):
            raise InvalidInput(f"unknown device {device!r}: choose from auto, cpu, gpu")
        gpus, self._why_none = ((), "as asked") if device == "cpu" else find_gpus()
        self._needs_gpu, self._prepared = device == "gpu", False
        self.threads = threads or cpu_count()
        self._host_memory = host_memory_limit()
        self.serving = serving
        self._cpu = cpu.CpuBackend(self.threads, serving)
        share = self._host_memory // _BLOCKS
        self._host = _Place("cpu", Residency(self._cpu.load, _ON_HOST * share))
        self._gpus = {
            _Place(gpu.name, Residency(gpu.load, gpu.memory_total // _BLOCKS * _ON_GPU)): gpu
            for gpu in gpus
        }
        self.block_bytes = min([share, *(gpu.memory_total // _BLOCKS for gpu in gpus)])
        self._allowance = Allowance(_AT_WORK * max(1, len(gpus)) * self.block_bytes)
        self._changed = threading.Condition()
        self._building: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._turns = 0
        self._insist_on_a_gpu()

    @property
    def slots(self) -> int:
        return SLOTS_PER_GPU * len(self._working()) or self.threads

    @property
    def description(self) -> str:
        """What work runs on now."""
        gpus = ", ".join(f"{place.name} ({self._gpus[place].model})" for place in self._working())
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        return gpus or f"the CPU, {threads} ({self._why_no_gpu()})"

    def prepare(self, announce: Callable[[str], None]) -> None:
        """Open and check the GPUs, announcing any compilation. Raises if "gpu" has none left."""
        if not self._prepared:
            for gpu in self._gpus.values():
                gpu.prepare(announce)
            self._insist_on_a_gpu()
            self._prepared = True

    def run[T](
        self,
        key: str,
        build: Callable[[], np.ndarray],
        work: Callable[[Frame], T],
        *,
        alone: bool = False,
        descent: Callable[[], Descent | None] = lambda: None,
    ) -> T:
        """Call `work` on block `key`. If it is not resident, `descent` or else `build` makes it.

        With `alone`, batches are split over all GPUs. `work` may be called more than once.
        """
        self.prepare(log.info)
        sizes = {place: place.residency.sizes().get(key) for place in (self._host, *self._gpus)}
        size = next(filter(None, sizes.values()), self.block_bytes)
        # A block that only the host holds has already proved too large for the GPUs.
        declined = set(self._gpus) if [*filter(sizes.get, sizes)] == [self._host] else set()
        values, refusals = cache(build), Counter[_Place]()
        with self._allowance.take(size) as correct:
            while True:
                with self._choose(declined, alone) as places:
                    try:
                        with self._hold(key, values, cache(descent), places) as blocks:
                            values.cache_clear()
                            correct(blocks[0].size)
                            frames = [block.frame for block in blocks]
                            return work(frames[0] if len(frames) == 1 else SplitFrame(frames))
                    except DeviceFault:
                        continue
                    except DeviceFull:
                        alone = False
                if len(places) == 1:
                    refusals[places[0]] += 1
                    if refusals[places[0]] > _RETRIES or not self._make_room(places[0], key):
                        declined.add(places[0])

    def precise(self, columns: np.ndarray) -> PreciseFrame:
        """A frame of float64 `columns[column, row]`, which the caller must leave as they are."""
        on_host = self._cpu.load_precise(columns)
        return RoutedFrame(columns, on_host, self._gpus_for) if self._gpus else on_host

    def predict(self, code: Code, features: np.ndarray) -> np.ndarray:
        rows = features.shape[1]
        for gpu in self._gpus_for(len(code.words), rows):
            with suppress(DeviceFault, DeviceFull):
                return gpu.predict(code, features)
        if rows < 256:
            return cpu.predict(code, features)
        return self._cpu.predict(code, features)

    def side_by_side[T](self, calls: Sequence[Callable[[], T]]) -> list[T]:
        """Work of the host's, on its idle cores."""
        return self._cpu.side_by_side(calls)

    def holding(self, key_prefix: str) -> list[str]:
        return [
            place.name
            for place in (*self._working(), self._host)
            if any(key.startswith(key_prefix) for key in place.residency.sizes())
        ]

    def drop(self, key_prefix: str) -> None:
        for place in (*self._gpus, self._host):
            place.residency.drop(key_prefix)
        for gpu in self._gpus.values():
            gpu.trim()

    def status(self) -> list[DeviceStatus]:
        """The GPUs, then the CPU, which is always there to fall back on."""

        def describe(place: _Place, model: str, total: int, used: int, fault: str) -> DeviceStatus:
            resident = () if fault else tuple(place.residency.sizes())
            return DeviceStatus(place.name, model, total, used, resident, place.running, fault)

        used = psutil.Process().memory_info().rss
        return [
            *(
                describe(place, gpu.model, gpu.memory_total, gpu.memory_used, gpu.fault)
                for place, gpu in self._gpus.items()
            ),
            describe(self._host, f"{self.threads}-thread CPU", self._host_memory, used, ""),
        ]

    def close(self) -> None:
        self.drop("")
        self._cpu.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _working(self) -> list[_Place]:
        return [place for place, gpu in self._gpus.items() if not gpu.fault]

    def _gpus_for(self, instructions: int, rows: int) -> Iterator[CudaBackend]:
        """For float64 work. Those that are open come first: a context takes much memory."""
        for _, gpu in sorted(self._gpus.items(), key=lambda at: (not at[1].checked, at[0].running)):
            if rows >= prediction_rows(gpu, instructions, self.threads):
                gpu.prepare(log.info)
                yield gpu

    def _why_no_gpu(self) -> str:
        faults = dict.fromkeys(gpu.fault for gpu in self._gpus.values())
        return self._why_none or "; ".join(faults)

    def _insist_on_a_gpu(self) -> None:
        if self._needs_gpu and not self._working():
            raise WrongState(f"there is no GPU to use: {self._why_no_gpu()}")

    @contextmanager
    def _choose(self, declined: set[_Place], alone: bool) -> Iterator[list[_Place]]:
        with self._changed:
            places = [place for place in self._working() if place not in declined] or [self._host]
            if not alone:
                places = [min(places, key=lambda place: (place.running, place.turn))]
            self._turns += 1
            for place in places:
                place.running, place.turn = place.running + 1, self._turns
        try:
            yield places
        finally:
            with self._changed:
                for place in places:
                    place.running -= 1
                self._changed.notify_all()

    @contextmanager
    def _hold(
        self,
        key: str,
        values: Callable[[], np.ndarray],
        descent: Callable[[], Descent | None],
        places: list[_Place],
    ) -> Iterator[list[Resident]]:
        with self._changed:
            building = self._building.setdefault(key, threading.Lock())
        with ExitStack() as held:
            blocks = []
            with building:
                missing = any(key not in place.residency.sizes() for place in places)
                for place in places:
                    blocks.append(
                        place.residency.acquire(key) or place.residency.add(key, values, descent())
                    )
                    held.callback(place.residency.release, blocks[-1])
                if missing and self._host not in places:
                    self._spread(key, values, descent())
            yield blocks

    def _spread(self, key: str, values: Callable[[], np.ndarray], descent: Descent | None) -> None:
        """Copy a block that was just built to the other GPUs, so that it is built once."""
        for place in self._working():
            if key not in place.residency.sizes():
                with suppress(DeviceFault, DeviceFull):
                    place.residency.release(place.residency.add(key, values, descent))

    def _make_room(self, place: _Place, key: str) -> bool:
        """Evict the other blocks, or else wait for other work to end. Says whether to try again."""
        if place.residency.shrink(0, keep=key):
            return True
        with self._changed:
            others = place.running
            return others > 0 and self._changed.wait_for(lambda: place.running != others)
