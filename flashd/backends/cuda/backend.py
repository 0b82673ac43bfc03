"""What `Devices` asks of a GPU."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from flashd.backends.code import Code
from flashd.backends.cuda.check import disagreements, small_batch
from flashd.backends.cuda.frame import CudaFrame
from flashd.backends.cuda.gpu import Gpu
from flashd.backends.cuda.precise import CudaPreciseFrame
from flashd.backends.faults import DeviceFault, DeviceFull
from flashd.backends.frame import Frame
from flashd.backends.precise import PreciseFrame


class CudaBackend(Gpu):
    """`prepare` it before any work."""

    def __init__(self, index: int, of_process: Sequence[Gpu]) -> None:
        super().__init__(index, of_process)
        self.checked = False
        self._preparing = threading.Lock()

    def prepare(self, announce: Callable[[str], None]) -> None:
        """Open the GPU and check it against the CPU, once. One that fails is retired."""
        if self.checked or self.fault:
            return
        with self._preparing:
            if self.checked or self.fault:
                return
            try:
                self.open(announce)
                if wrong := disagreements(self, *small_batch()):
                    raise DeviceFault(f"{self.name} disagrees with the CPU in {', '.join(wrong)}")
                self.checked = True
            except (DeviceFault, DeviceFull) as error:
                self.retire(str(error))
            finally:
                self.trim()

    @property
    def memory_used(self) -> int:
        """By Flash's own buffers."""
        return 0 if self.fault else self.memory.size

    def load(self, columns: np.ndarray) -> Frame:
        """A frame that holds a copy of float32 `columns[column, row]`."""
        frame = CudaFrame(self, columns.shape[1], len(columns))
        frame.upload(columns)
        return frame

    def load_precise(self, columns: np.ndarray) -> PreciseFrame:
        return CudaPreciseFrame(self, columns)

    def predict(self, code: Code, features: np.ndarray) -> np.ndarray:
        """The last step's output on float64 `features[feature, row]`, sent in parts."""
        return self.load_precise(features[:0]).outputs(code, np.arange(0), features)
