"""What a block is made of, so that a later one can take the cells that they share."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from flashd.backends.frame import Frame

ABSENT = -1
_SAMPLED_ROWS = 256


class Makeup(NamedTuple):
    """Two blocks agree in a cell if they agree in its row's name and its column's recipe."""

    rows: np.ndarray  # their names. Only those in ascending order are found
    recipes: Callable[[], Sequence[Hashable]]  # of the first columns. Any others are its own

    def places_in(self, other: Makeup) -> tuple[np.ndarray, np.ndarray]:
        """Where its rows lie in the other, and then its columns. Some may be ABSENT."""
        rows = np.minimum(other.rows.searchsorted(self.rows), len(other.rows) - 1)
        places = {recipe: at for at, recipe in enumerate(other.recipes())}
        columns = np.array([places.get(recipe, ABSENT) for recipe in self.recipes()], np.int64)
        return np.where(other.rows[rows] == self.rows, rows, ABSENT), columns

    def share_in(self, other: Makeup) -> float:
        """About what share of its cells the other has, from a sample of its rows."""
        sample = self._replace(rows=self.rows[:: 1 + len(self.rows) // _SAMPLED_ROWS])
        rows, columns = sample.places_in(other)
        return float(np.mean(rows != ABSENT) * np.mean(columns != ABSENT))


class Descent(NamedTuple):
    """How a block follows from those of a table that had fewer rows."""

    makeup: Makeup
    forebears: tuple[str, ...]  # the starts of those blocks' keys
    # The cells at some of the block's rows, of some of the columns with a recipe and all the rest.
    cells: Callable[[np.ndarray, np.ndarray], np.ndarray]

    def taken_from(self, frame: Frame, held: Makeup) -> Frame:
        """The block, on that frame's device. Only what the frame lacks is made and uploaded."""
        rows, columns = self.makeup.places_in(held)
        changed, new = np.flatnonzero(columns == ABSENT), np.flatnonzero(rows == ABSENT)
        lines = self.cells(np.arange(len(rows)), changed)
        block = frame.take(rows.clip(0), columns.clip(0), spare=len(lines) - len(changed))
        with ExitStack() as on_failure:
            on_failure.enter_context(block)
            for column, line in zip(changed.tolist(), lines, strict=False):
                block.write(column, line)
            block.write(len(columns), lines[len(changed) :])
            block.write_rows(new, self.cells(new, np.arange(len(columns))))
            on_failure.pop_all()
        return block
