"""The CPU backend: a vectorised interpreter on all cores."""

import numpy as np

from flashd.backends.code import Code
from flashd.backends.cpu.crew import Crew, spans
from flashd.backends.cpu.frame import CpuFrame
from flashd.backends.cpu.prediction import predict, predict_rows
from flashd.backends.frame import Frame

__all__ = ["CpuBackend", "predict"]


class CpuBackend:
    def __init__(self, threads: int, serving: bool = False) -> None:
        self._training = Crew(threads, background=serving)
        self._serving = Crew(threads, background=False)

    def load(self, columns: np.ndarray) -> Frame:
        """A frame that holds a copy of float32 `columns[column, row]`."""
        frame = CpuFrame(self._training, columns.shape[1], len(columns))
        for column, values in enumerate(columns):
            frame.write(column, values)
        return frame

    def predict(self, code: Code, features: np.ndarray) -> np.ndarray:
        features, out = np.require(features, np.float64, ["C", "W"]), np.empty(features.shape[1])

        def run(rows: tuple[int, int]) -> None:
            predict_rows(code, features, *rows, out)

        with self._serving.reserve(4 * len(code.words) * len(out)) as cores:
            self._serving.share(cores, run, spans(0, len(out), len(out) // (4 * cores) + 256))
        return out

    def close(self) -> None:
        self._training.close()
        self._serving.close()
