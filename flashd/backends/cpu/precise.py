"""Float64 frames in the host's memory."""

import numpy as np

from flashd.backends.code import Code
from flashd.backends.cpu.crew import Crew, spans
from flashd.backends.cpu.grams import add_grams
from flashd.backends.cpu.prediction import predict_rows
from flashd.backends.precise import PreciseFrame, Routines

_FLOAT64_COST = 4  # of an instruction on a row, in a crew's units of work


class CpuPreciseFrame(PreciseFrame):
    """It shares the array that it is given."""

    def __init__(self, crew: Crew, values: np.ndarray) -> None:
        self.columns, self.rows = values.shape
        self._crew, self._values = crew, np.require(values, np.float64, ["C", "W"])

    def outputs(self, code: Code, read: np.ndarray, more: np.ndarray) -> np.ndarray:
        out = np.empty(self.rows)

        def run(rows: tuple[int, int]) -> None:
            predict_rows(code, self._values, read, more, *rows, out)

        with self._crew.reserve(_FLOAT64_COST * len(code.words) * self.rows) as cores:
            length = self.rows if cores == 1 else self.rows // (4 * cores)
            self._crew.share(cores, run, spans(0, self.rows, length + 256))
        return out

    def grams(self, routines: Routines, trials: np.ndarray, values: np.ndarray) -> np.ndarray:
        most = routines.results.max(initial=0)
        grams = np.zeros((len(trials), most, most))

        def run(part: tuple[int, int]) -> None:
            own = slice(*part)
            add_grams(routines, trials[own], values[own], self._values, grams[own])

        instructions = len(routines.code.words) * len(trials) // max(len(routines.results), 1)
        with self._crew.reserve(_FLOAT64_COST * instructions * self.rows) as cores:
            self._crew.share(cores, run, spans(0, len(trials), len(trials) // cores + 1))
        return grams
