"""What `Devices` asks of a GPU."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from flashd.backends.code import Code
from flashd.backends.cuda.call import MAX_INSTRUCTIONS, WARP, call_on, sendable
from flashd.backends.cuda.check import disagreements, small_batch
from flashd.backends.cuda.compiler import PREDICT_TILE
from flashd.backends.cuda.frame import CudaFrame
from flashd.backends.cuda.gpu import Gpu
from flashd.backends.faults import DeviceFault, DeviceFull
from flashd.backends.frame import Frame

_STAGED_BYTES = 32 << 20  # of features at a time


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

    def predict(self, code: Code, features: np.ndarray) -> np.ndarray:
        """The last step's output on float64 `features[feature, row]`."""
        inputs, steps = len(features), len(code.starts) - 1
        if len(code.words) * self.float64_slowdown > MAX_INSTRUCTIONS:
            raise DeviceFull(f"the model is too long for {self.name}")
        brief = self.tiles_per_launch(len(code.words) * self.float64_slowdown * PREDICT_TILE)
        fitting = min(
            self.scratch_bytes // (8 * (inputs + steps)), _STAGED_BYTES // (8 * inputs + 8)
        )
        tiles = max(1, min(min(fitting, features.shape[1] + PREDICT_TILE) // PREDICT_TILE, brief))
        length = tiles * PREDICT_TILE
        predictions = np.empty(features.shape[1])
        with call_on(self) as call:
            model = call.send(*sendable(code), code.constants)
            staged, sent = call.staging(8 * inputs * length), call.scratch(8 * inputs * length)
            variables = call.scratch(8 * (inputs + steps) * length)
            out = call.scratch(8 * length)
            padded = staged.view(np.float64).reshape(inputs, length)
            for start in range(0, len(predictions), length):
                rows = min(length, len(predictions) - start)
                padded[:, :rows], padded[:, rows:] = features[:, start : start + rows], 0
                call.upload(sent, staged)
                call.launch("predict", (tiles,), WARP, *model, sent, variables, out, inputs, steps)
                predictions[start : start + rows] = call.receive(out, rows, np.float64)
        return predictions
