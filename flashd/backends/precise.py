"""The contract for float64 work on resident rows: validation, least squares and fitting constants.

Evolution ranks programs, for which the float32 of `Frame` is enough. These decide what is served.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from flashd.backends.code import Code


class Routines(NamedTuple):
    """Runs of steps. Routine r is the programs `firsts[r]:firsts[r + 1]` of the code.

    Its variables are the frame's columns, then its parameters, then its own steps. Its results
    are its last steps.
    """

    code: Code
    firsts: np.ndarray  # int64
    parameters: np.ndarray  # int64: how many each routine has
    results: np.ndarray  # likewise


class PreciseFrame(ABC):
    """Float64 columns that never change. Any thread may use one; dropping it frees the memory."""

    rows: int
    columns: int

    @abstractmethod
    def outputs(self, code: Code, read: np.ndarray, more: np.ndarray) -> np.ndarray:
        """The last step's output. Its variables are the columns `read`, `more`, then the steps.

        `more[column, row]` comes from the host.
        """

    @abstractmethod
    def grams(self, routines: Routines, trials: np.ndarray, values: np.ndarray) -> np.ndarray:
        """[trial, result, result]: the sums over rows of the products of a routine's results.

        Trial t runs routine `trials[t]` with the parameters `values[t]`. Routines with fewer
        results than the most are padded with zeros.
        """
