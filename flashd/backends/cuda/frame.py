"""Frames in a GPU's memory, stored as tiles of [column][row]."""

import weakref
from collections.abc import Sequence

import numpy as np

from flashd.backends.code import assemble
from flashd.backends.cuda.call import MAX_GRID_HEIGHT, WARP, call_on, sendable
from flashd.backends.cuda.compiler import PATCH, PATCH_THREADS, TILE
from flashd.backends.cuda.gpu import Gpu
from flashd.backends.frame import Frame, Moments
from flashd.programs.program import Program, Programs, variables

_TILE_BYTES = 4 * TILE  # of one column
_UPLOAD_BYTES = 16 << 20
_FIRST_OUTPUT_WARPS = 4
_PRODUCTS_PER_INSTRUCTION = 16  # in the time of a slow primitive, as each is one multiply-add


def _runs(first: int, last: int, length: int) -> list[tuple[int, int]]:
    """Tiles `first:last` as (first, count) pairs, each of which fits one launch."""
    length = min(max(length, 1), MAX_GRID_HEIGHT)
    return [(at, min(length, last - at)) for at in range(first, last, length)]


class CudaFrame(Frame):
    def __init__(self, gpu: Gpu, rows: int, columns: int) -> None:
        self.rows, self.columns = rows, columns
        self._gpu = gpu
        self._tiles = -(-rows // TILE)
        buffer = gpu.memory.take(self._tiles * columns * _TILE_BYTES)
        self._address = int(buffer.memory)
        self._give_back = weakref.finalize(self, gpu.memory.give, buffer)

    def upload(self, values: np.ndarray) -> None:
        """Overwrite the frame with `values[column, row]`."""
        tile_bytes = self.columns * _TILE_BYTES
        for first, count in _runs(0, self._tiles, _UPLOAD_BYTES // tile_bytes):
            part = values[:, first * TILE : (first + count) * TILE]
            whole, rest = divmod(part.shape[1], TILE)
            with call_on(self._gpu) as call:
                staged = call.staging(count * tile_bytes)
                tiles = staged.view(np.float32).reshape(count, self.columns, TILE).swapaxes(0, 1)
                tiles[:, :whole] = part[:, : whole * TILE].reshape(self.columns, whole, TILE)
                tiles[:, whole:] = 0
                tiles[:, whole:, :rest] = part[:, None, whole * TILE :]
                call.upload(self._address + first * tile_bytes, staged)

    def take(self, rows: np.ndarray, columns: np.ndarray | None = None, spare: int = 0) -> Frame:
        chosen = np.array(range(self.columns) if columns is None else columns, np.int32)
        taken = CudaFrame(self._gpu, len(rows), len(chosen) + spare)
        if blocks := taken._tiles * taken.columns:
            with call_on(self._gpu) as call:
                addresses = call.send(np.array(rows, np.int32), chosen)
                sizes = (self.columns, len(rows), len(chosen), taken.columns)
                call.launch(
                    "gather", (blocks,), TILE, *addresses, self._address, taken._address, *sizes
                )
        return taken

    def _output(self, programs: Programs, into: CudaFrame, column: int) -> None:
        at_once, count = self._gpu.tiles_per_launch(len(programs.ops) * TILE), programs.number
        with call_on(self._gpu) as call:
            batch = (*call.send(*sendable(assemble(programs))), self._address, into._address)
            for first, tiles in _runs(0, self._tiles, at_once):
                source = (self.columns, count, first, 0, self.rows, -1)
                call.launch_batch(
                    "outputs", count, tiles, *batch, *source, into.columns, column, first
                )

    def assign(self, column: int, program: Program) -> None:
        self._output(Programs.of([program]), self, column)

    def write(self, column: int, values: np.ndarray) -> None:
        values = np.atleast_2d(values)
        with CudaFrame(self._gpu, self.rows, len(values)) as apart:
            apart.upload(values)
            apart._output(variables(range(len(values))), self, column)

    def write_rows(self, rows: np.ndarray, values: np.ndarray) -> None:
        if not len(rows):
            return
        with CudaFrame(self._gpu, len(rows), self.columns) as apart:
            apart.upload(values)
            with call_on(self._gpu) as call:
                addresses = (*call.send(np.array(rows, np.int32)), apart._address, self._address)
                blocks = apart._tiles * self.columns
                call.launch("scatter", (blocks,), TILE, *addresses, self.columns, len(rows))

    def read(self, column: int) -> np.ndarray:
        with CudaFrame(self._gpu, self.rows, 1) as alone:
            self._output(variables([column]), alone, 0)
            with call_on(self._gpu) as call:
                return call.receive(alone._address, self.rows, np.float32)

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
        count, maxima = programs.number, 2 * extremes
        fields = maxima + absolute + 2 + len(targets)
        results = np.empty(0)
        if count:
            windows = np.array((0, self.rows) if window is None else window, np.int32).reshape(
                -1, 2
            )
            tiles = int(((windows[:, 1] - 1) // TILE - windows[:, 0] // TILE).max()) + 1
            fitting = self._gpu.scratch_bytes // (4 * fields * count)
            brief = self._gpu.tiles_per_launch((len(programs.ops) + fields * count) * TILE)
            runs = _runs(0, tiles, min(fitting, brief))
            code = sendable(assemble(programs))
            with call_on(self._gpu) as call:
                *batch, against = call.send(*code, windows, np.array(targets, np.int32))
                shifts = call.scratch(8 * (1 + fields) * count)  # the totals follow them
                partials = call.scratch(4 * fields * count * runs[0][1])
                inputs = (*batch, self._address, shifts)
                sizes = (self.columns, count, len(windows) > 1)
                wanted = (len(targets), -1 if weight is None else weight, absolute, extremes)
                blocks = -(-count // _FIRST_OUTPUT_WARPS)
                call.launch("first_outputs", (blocks,), WARP * _FIRST_OUTPUT_WARPS, *inputs, *sizes)
                for first, length in runs:
                    arguments = (*inputs, against, partials, *sizes, first, *wanted)
                    call.launch_batch("moments", count, length, *arguments)
                    entries = (fields * count, maxima * count)
                    call.accumulate(partials, shifts + 8 * count, *entries, length, first == 0)
                results = call.receive(shifts, (1 + fields) * count, np.float64)
        table = results.reshape(1 + fields, count)
        shift, sums = table[0], table[1 + maxima + absolute :]
        low, high = (-table[1], table[2]) if extremes else (shift, shift)
        errors = table[1 + maxima] if absolute else np.zeros(count)
        return Moments(shift, sums[0], sums[1], low, high, errors, np.ascontiguousarray(sums[2:].T))

    def products(
        self,
        left: Programs,
        right: Programs | None = None,
        weight: int | None = None,
        window: tuple[int, int] | None = None,
    ) -> np.ndarray:
        lefts, rights = left.number, left.number if right is None else right.number
        if not lefts * rights:
            return np.zeros((lefts, rights))
        both = left if right is None else Programs.joined([left, right])
        start, stop = map(int, window or (0, self.rows))
        output_bytes, partial_bytes = both.number * _TILE_BYTES, 4 * lefts * rights  # of a tile
        fitting = self._gpu.scratch_bytes // (output_bytes + partial_bytes)
        instructions = max(len(both.ops), lefts * rights // _PRODUCTS_PER_INSTRUCTION)
        brief = self._gpu.tiles_per_launch(instructions * TILE)
        runs = _runs(start // TILE, -(-stop // TILE), min(fitting, brief))
        with call_on(self._gpu) as call:
            code = call.send(*sendable(assemble(both)))
            outputs = call.scratch(output_bytes * runs[0][1])
            partials = call.scratch(partial_bytes * runs[0][1])
            totals = call.scratch(8 * lefts * rights)
            source = (*code, self._address, outputs, self.columns, both.number)
            rows = (start, stop, -1 if weight is None else weight)
            for first, count in runs:
                call.launch_batch(
                    "outputs", both.number, count, *source, first, *rows, both.number, 0, 0
                )
                patches = (-(-rights // PATCH), -(-lefts // PATCH), count)
                call.launch(
                    "products",
                    patches,
                    PATCH_THREADS,
                    outputs,
                    partials,
                    both.number,
                    lefts,
                    rights,
                )
                call.accumulate(partials, totals, lefts * rights, 0, count, first == runs[0][0])
            return call.receive(totals, lefts * rights, np.float64).reshape(lefts, rights)

    def close(self) -> None:
        self._give_back()
