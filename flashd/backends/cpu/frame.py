"""Frames in the host's memory."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from flashd.backends.code import assemble
from flashd.backends.cpu import kernels
from flashd.backends.cpu.crew import Crew, spans
from flashd.backends.cpu.interpreter import TILE
from flashd.backends.cpu.kernels import BLOCK, CROSS, HIGH, LOW, PRODUCT_STRIDE, SHIFT
from flashd.backends.cpu.lanes import aligned
from flashd.backends.cpu.reductions import PATCH_ROWS
from flashd.backends.frame import Frame, Moments
from flashd.programs.program import Program, Programs

_MIN_SEGMENT = 8 * BLOCK
_MAX_SEGMENTS = 16


def _segment(rows: int) -> int:
    """Rows that are summed apart. The number of threads plays no part, so neither in the sums."""
    return max(_MIN_SEGMENT, -(-rows // (_MAX_SEGMENTS * BLOCK)) * BLOCK)


class CpuFrame(Frame):
    def __init__(self, crew: Crew, rows: int, columns: int) -> None:
        self.rows, self.columns = rows, columns
        self._crew = crew
        self._stride = columns * TILE
        self._data = aligned(-(-rows // TILE) * self._stride, np.float32)

    def _column(self, column: int) -> np.ndarray:
        return self._data.reshape(-1, self.columns, TILE)[:, column]

    def take(self, rows: np.ndarray, columns: np.ndarray | None = None, spare: int = 0) -> Frame:
        rows = np.ascontiguousarray(rows, np.int64)
        columns = np.arange(self.columns) if columns is None else np.array(columns, np.int64)
        taken = CpuFrame(self._crew, len(rows), len(columns) + spare)
        kernels.gather(self._data, self._stride, rows, columns, taken._data, taken._stride)
        return taken

    def assign(self, column: int, program: Program) -> None:
        code = assemble(Programs.of([program]))

        def run(rows: tuple[int, int]) -> None:
            kernels.overwrite(code, self._data, self._stride, int(column), rows)

        with self._crew.hands(len(program) * self.rows) as hands:
            self._crew.share(hands, run, spans(0, self.rows, _segment(self.rows)))

    def write(self, column: int, values: np.ndarray) -> None:
        tiles, whole = self._column(column), self.rows // TILE
        tiles[:whole] = values[: whole * TILE].reshape(whole, TILE)
        tiles[whole:, : self.rows % TILE] = values[whole * TILE :]

    def read(self, column: int) -> np.ndarray:
        return self._column(column).flatten()[: self.rows]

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
        code, count = assemble(programs), programs.number
        windows = np.array((0, self.rows) if window is None else window, np.int64).reshape(-1, 2)
        start, stop = window if isinstance(window, tuple) else (0, self.rows)
        length = _segment(self.rows)
        segments = spans(int(start) - int(start) % length, int(stop), length)
        sums = np.zeros((len(segments), count, CROSS + len(targets)))
        if len(segments) > 1:
            sums[:, :, [SHIFT, LOW, HIGH]] = np.nan  # stays so outside a program's own window
        against = (np.array(targets, np.int64), -1 if weight is None else int(weight))

        def run(task: tuple[int, tuple[int, int]]) -> None:
            segment, batch = task
            where = (windows, segments[segment], self._data, self._stride)
            scratch = aligned(2 * BLOCK, np.float32)
            kernels.score(
                code, batch, *where, *against, (extremes, absolute), scratch, sums[segment]
            )

        with self._crew.hands(len(programs.ops) * (stop - start)) as hands:
            parts = 1 if hands == 1 else -(-4 * hands // len(segments))
            batches = spans(0, count, max(1, -(-count // parts)))
            self._crew.share(hands, run, list(product(range(len(segments)), batches)))
        total = sums[0]
        for more in sums[1:]:
            shift = np.fmax(total[:, SHIFT], more[:, SHIFT])
            bounds = np.fmin(total[:, LOW], more[:, LOW]), np.fmax(total[:, HIGH], more[:, HIGH])
            with np.errstate(invalid="ignore"):
                total += more
            total[:, SHIFT], total[:, LOW], total[:, HIGH] = shift, *bounds
        return Moments._make((*total.T[:CROSS], total[:, CROSS:]))

    def products(
        self,
        left: Programs,
        right: Programs | None = None,
        weight: int | None = None,
        window: tuple[int, int] | None = None,
    ) -> np.ndarray:
        shape = (left.number, left.number if right is None else right.number)
        if 0 in shape:
            return np.zeros(shape)
        both = left if right is None else Programs.joined([left, right])
        code = assemble(both)
        start, stop = map(int, window or (0, self.rows))
        segments = spans(start, stop, 2 * _segment(stop - start))
        sums = np.zeros((len(segments), shape[0] + PATCH_ROWS, shape[1] + PATCH_ROWS))

        def run(segment: int) -> None:
            scratch = aligned((both.number + PATCH_ROWS + 1) * PRODUCT_STRIDE, np.float32)
            where = (segments[segment], self._data, self._stride)
            by = -1 if weight is None else int(weight)
            kernels.multiply(code, shape[0], *where, by, scratch, sums[segment])

        with self._crew.hands((len(both.ops) + shape[0] * shape[1]) * (stop - start)) as hands:
            self._crew.share(hands, run, range(len(segments)))
        with np.errstate(invalid="ignore"):
            total = sums[:, : shape[0], : shape[1]].sum(axis=0)
        return np.where(np.tri(shape[0], dtype=bool), total, total.T) if right is None else total

    def close(self) -> None:
        self._data = self._data[:0].copy()
