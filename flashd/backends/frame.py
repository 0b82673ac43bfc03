"""The contract between learning and a device. tests/backends holds every backend to it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from flashd.programs.program import Program, Programs

MAX_TARGETS = 32


class Moments(NamedTuple):
    """Weighted sums over rows, one entry a program, of its output v and of u = v - shift.

    `shift` is the output on the first row scored. Without it a float32 sum of squares would
    cancel whenever a program's mean dwarfs its spread. Where an output is not finite, neither
    is `square`.
    """

    shift: np.ndarray
    total: np.ndarray  # sum of w u
    square: np.ndarray  # sum of w u u
    low: np.ndarray  # least v, with `extremes`
    high: np.ndarray  # greatest v, with `extremes`
    absolute: np.ndarray  # sum of w |v - first target|, with `absolute`
    cross: np.ndarray  # [program, target]: sum of w u target


class Frame(ABC):
    """Float32 columns on a device. A program's variable i reads column i.

    Results depend on the arguments and the kind of device alone: never on the thread count,
    the load, or the other programs of a batch. Several threads may read one frame; only the
    thread that made a frame with `take` changes or closes it.

    A `window` is a pair (start, stop) of rows, never empty; None means every row. `weight` is
    the column of row weights; None means ones.
    """

    rows: int
    columns: int

    @abstractmethod
    def take(self, rows: np.ndarray, columns: np.ndarray | None = None, spare: int = 0) -> Frame:
        """A new frame of those rows (repeats allowed) and columns, then `spare` zero columns."""

    @abstractmethod
    def assign(self, column: int, program: Program) -> None:
        """Overwrite a column with a program's output. The program may read that column."""

    @abstractmethod
    def write(self, column: int, values: np.ndarray) -> None:
        """Overwrite a column with `values[row]`, or several in a row with `values[column, row]`."""

    @abstractmethod
    def write_rows(self, rows: np.ndarray, values: np.ndarray) -> None:
        """Overwrite those rows, which all differ, with float32 `values[column, row]`."""

    @abstractmethod
    def read(self, column: int) -> np.ndarray:
        """A copy of a column on the host."""

    @abstractmethod
    def moments(
        self,
        programs: Programs,
        targets: Sequence[int],
        weight: int | None = None,
        window: tuple[int, int] | np.ndarray | None = None,
        *,
        extremes: bool = False,
        absolute: bool = False,
    ) -> Moments:
        """Score a batch (it may be empty) against 1 to `MAX_TARGETS` columns.

        `window` may also be an int64 array [program, 2]: a window for each program.
        """

    @abstractmethod
    def products(
        self,
        left: Programs,
        right: Programs | None = None,
        weight: int | None = None,
        window: tuple[int, int] | None = None,
    ) -> np.ndarray:
        """Float64 [left, right]: sums over rows of w l r. Without `right`, left with itself."""

    @abstractmethod
    def close(self) -> None:
        """Give the memory back."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
