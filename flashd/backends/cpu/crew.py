"""Lends idle cores to whichever call has enough work for them."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

# Node-rows, or their like: about a third of a millisecond, well above the cost of a hand-over.
_WORTH_A_THREAD = 20_000_000


def yield_to_predictions() -> None:
    """Lower the calling thread's priority. Only on Linux has a thread its own."""
    if sys.platform == "linux":
        lowered = min(os.getpriority(os.PRIO_PROCESS, os.getpid()) + 10, 19)
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), lowered)
        with contextlib.suppress(OSError):  # Such a thread takes no core from another as it wakes.
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


class Crew:
    def __init__(self, threads: int, background: bool) -> None:
        self._threads, self.background = threads, background
        self._busy = 0
        self._lock = threading.Lock()
        start = yield_to_predictions if background else None
        self._pool = ThreadPoolExecutor(threads, "flash-cpu", start)

    @contextlib.contextmanager
    def reserve(self, work: float, counts_caller: bool = True) -> Iterator[int]:
        """Reserve the calling thread and as many idle cores as the work can use."""
        with self._lock:
            cores = max(1, min(self._threads - self._busy, int(work // _WORTH_A_THREAD)))
            taken = cores - (not counts_caller)
            self._busy += taken
        try:
            yield cores
        finally:
            with self._lock:
                self._busy -= taken

    def share[T](self, cores: int, run: Callable[[T], None], tasks: Sequence[T]) -> None:
        """The caller works too, so it never waits for a core that turns out to be taken."""
        remaining = iter(tasks)

        def drain() -> None:
            for task in remaining:
                run(task)

        helpers = [self._pool.submit(drain) for _ in range(min(cores, len(tasks)) - 1)]
        try:
            drain()
        finally:
            for helper in helpers:
                if not helper.cancel():
                    helper.result()

    def side_by_side[T](self, calls: Sequence[Callable[[], T]]) -> list[T]:
        """Their results, from as many cores as are idle."""
        results: dict[int, T] = {}

        def run(at: int) -> None:
            results[at] = calls[at]()

        # The calls reserve their own thread, whenever they have work to share.
        with self.reserve(len(calls) * _WORTH_A_THREAD, counts_caller=False) as cores:
            self.share(cores, run, range(len(calls)))
        return [results[at] for at in range(len(calls))]

    def close(self) -> None:
        self._pool.shutdown()


def spans(start: int, stop: int, length: int) -> list[tuple[int, int]]:
    return [(at, min(at + length, stop)) for at in range(start, stop, length)]
