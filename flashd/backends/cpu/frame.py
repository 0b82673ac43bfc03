"""Frames in the host's memory."""

from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np

from flashd.backends.code import assemble
from flashd.backends.cpu import kernels
from flashd.backends.cpu.crew import Crew, spans
from flashd.backends.cpu.interpreter import TILE
from flashd.backends.cpu.kernels import BLOCK, CROSS, PRODUCT_STRIDE, Request
from flashd.backends.cpu.lanes import aligned
from flashd.backends.cpu.reductions import PATCH_ROWS
from flashd.backends.cpu.sharing import with_shared_steps
from flashd.backends.frame import Frame, Moments
from flashd.programs.program import Program, Programs

_WORTH_SHARING = 2048  # rows, for which finding equal subtrees costs less than it saves
_PART_NODES = 50_000  # bounds the memory that one part's shared subtrees take
_MIN_SEGMENT = 16_384
_MAX_SEGMENTS = 16


def _segment(rows: int) -> int:
    """Rows that are summed apart. The number of threads plays no part, so neither in the sums."""
    return max(_MIN_SEGMENT, -(-rows // (_MAX_SEGMENTS * BLOCK)) * BLOCK)


def _part(programs: Programs, first: int, last: int) -> Programs:
    start, stop = programs.starts[first], programs.starts[last]
    starts = programs.starts[first : last + 1] - start
    return Programs(programs.ops[start:stop], programs.args[start:stop], starts)


class CpuFrame(Frame):
    def __init__(self, crew: Crew, rows: int, columns: int) -> None:
        self.rows, self.columns = rows, columns
        self._crew, self._gives_way = crew, crew.background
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
            scratch = aligned(BLOCK, np.float32)
            kernels.overwrite(
                code, self._data, self._stride, int(column), rows, scratch, self._gives_way
            )

        with self._crew.reserve(len(program) * self.rows) as cores:
            self._crew.share(cores, run, spans(0, self.rows, _segment(self.rows)))

    def write(self, column: int, values: np.ndarray) -> None:
        whole = self.rows // TILE
        for at, line in enumerate(np.atleast_2d(values), column):
            tiles = self._column(at)
            tiles[:whole] = line[: whole * TILE].reshape(whole, TILE)
            tiles[whole:, : self.rows % TILE] = line[whole * TILE :]

    def write_rows(self, rows: np.ndarray, values: np.ndarray) -> None:
        self._data.reshape(-1, self.columns, TILE)[rows // TILE, :, rows % TILE] = values.T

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
        windows = np.array((0, self.rows) if window is None else window, np.int64).reshape(-1, 2)
        start, stop = map(int, window) if isinstance(window, tuple) else (0, self.rows)
        length, count = _segment(self.rows), programs.number
        segments = spans(start - start % length, stop, length)
        sums = np.zeros((len(segments), count, CROSS + len(targets)))
        columns = np.array([*targets, *([] if weight is None else [weight])], np.int64)

        @cache
        def request(first: int, last: int) -> Request:
            batch, read, at = _part(programs, first, last), columns[:0], columns
            if len(windows) == 1 and stop - start >= _WORTH_SHARING:
                shared, its_columns = with_shared_steps(batch, self.columns, columns)
                if len(shared.ops) + 4 * len(its_columns) < 0.6 * len(batch.ops):
                    batch, read, at = shared, its_columns, np.arange(len(columns))
            own = windows[first:last] if len(windows) > 1 else windows
            by = -1 if weight is None else int(at[-1])
            return Request(
                assemble(batch),
                read,
                own,
                at[: len(targets)],
                by,
                extremes,
                absolute,
                self._gives_way,
            )

        def run(task: tuple[tuple[int, int], int]) -> None:
            (first, last), segment = task
            rows, into = segments[segment], sums[segment, first:last]
            kernels.score(request(first, last), rows, self._data, self._stride, into)

        work = len(programs.ops) * (windows[0, 1] - windows[0, 0]) if count else 0
        with self._crew.reserve(work) as cores:
            parts = max(cores if len(segments) < 2 * cores else 1, len(programs.ops) // _PART_NODES)
            batches = spans(0, count, max(1, -(-count // parts)))
            self._crew.share(cores, run, list(product(batches, range(len(segments)))))
        return kernels.merged(sums)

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
            kernels.multiply(code, shape[0], *where, by, scratch, sums[segment], self._gives_way)

        with self._crew.reserve((len(both.ops) + shape[0] * shape[1]) * (stop - start)) as cores:
            self._crew.share(cores, run, range(len(segments)))
        with np.errstate(invalid="ignore"):
            total = sums[:, : shape[0], : shape[1]].sum(axis=0)
        return np.where(np.tri(shape[0], dtype=bool), total, total.T) if right is None else total

    def close(self) -> None:
        self._data = self._data[:0].copy()
