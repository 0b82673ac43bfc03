"""The CPU backend: a vectorised interpreter on all cores."""

import numpy as np

from flashd.backends.code import Code
from flashd.backends.cpu.crew import Crew
from flashd.backends.cpu.frame import CpuFrame
from flashd.backends.cpu.precise import CpuPreciseFrame
from flashd.backends.cpu.prediction import NO_COLUMNS, predict
from flashd.backends.frame import Frame
from flashd.backends.precise import PreciseFrame

__all__ = ["CpuBackend", "predict"]


class CpuBackend:
    def __init__(self, threads: int, serving: bool = False) -> None:
        self._training = Crew(threads, background=serving)
        self._serving = Crew(threads, background=False)
        self.side_by_side = self._training.side_by_side

    def load(self, columns: np.ndarray) -> Frame:
        """A frame that holds a copy of float32 `columns[column, row]`."""
        frame = CpuFrame(self._training, columns.shape[1], len(columns))
        frame.write(0, columns)
        return frame

    def load_precise(self, columns: np.ndarray) -> PreciseFrame:
        return CpuPreciseFrame(self._training, columns)

    def predict(self, code: Code, features: np.ndarray) -> np.ndarray:
        frame = CpuPreciseFrame(self._serving, features)
        return frame.outputs(code, np.arange(len(features)), NO_COLUMNS)

    def close(self) -> None:
        self._training.close()
        self._serving.close()
