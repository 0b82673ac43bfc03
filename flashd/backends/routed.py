"""A float64 frame that leaves small calls to the CPU, since a call to a GPU would cost more."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from flashd.backends.code import Code
from flashd.backends.faults import DeviceFault, DeviceFull
from flashd.backends.precise import PreciseFrame, Routines

if TYPE_CHECKING:
    from flashd.backends.cuda.backend import CudaBackend


class RoutedFrame(PreciseFrame):
    """`gpus_for(instructions, rows)` lists those worth trying. Rows go to one once, if at all."""

    def __init__(
        self,
        values: np.ndarray,
        on_host: PreciseFrame,
        gpus_for: Callable[[int, int], Iterable[CudaBackend]],
    ) -> None:
        self.columns, self.rows = values.shape
        self._values, self._on_host, self._gpus_for = values, on_host, gpus_for
        self._copies: dict[CudaBackend, PreciseFrame] = {}
        self._loading = threading.Lock()

    def outputs(self, code: Code, read: np.ndarray, more: np.ndarray) -> np.ndarray:
        return self._run(len(code.words), self.rows, lambda frame: frame.outputs(code, read, more))

    def grams(self, routines: Routines, trials: np.ndarray, values: np.ndarray) -> np.ndarray:
        return self._run(
            len(routines.code.words) // max(len(routines.results), 1) + 1,
            len(trials) * self.rows,
            lambda frame: frame.grams(routines, trials, values),
        )

    def _run(
        self, instructions: int, rows: int, work: Callable[[PreciseFrame], np.ndarray]
    ) -> np.ndarray:
        for gpu in self._gpus_for(instructions, rows):
            with suppress(DeviceFault, DeviceFull):
                with self._loading:
                    if gpu not in self._copies:
                        self._copies[gpu] = gpu.load_precise(self._values)
                return work(self._copies[gpu])
        return work(self._on_host)
