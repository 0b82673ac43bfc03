"""What `Devices` asks of a GPU."""

import numpy as np

from flashd.backends.code import Code
from flashd.backends.cuda.call import WARP, call_on, sendable
from flashd.backends.cuda.compiler import PREDICT_TILE
from flashd.backends.cuda.frame import CudaFrame
from flashd.backends.cuda.gpu import Gpu
from flashd.backends.frame import Frame

_STAGED_BYTES = 32 << 20  # of features at a time


class CudaBackend(Gpu):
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
        fitting = min(
            self.scratch_bytes // (8 * (inputs + steps)), _STAGED_BYTES // (8 * inputs + 8)
        )
        tiles = max(1, min(fitting, features.shape[1] + PREDICT_TILE) // PREDICT_TILE)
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
