"""Float64 frames in a GPU's memory, stored as [column][row] with the rows padded to whole tiles."""

import weakref

import numpy as np

from flashd.backends.code import Code
from flashd.backends.cuda.call import MAX_GRID_HEIGHT, MAX_INSTRUCTIONS, WARP, call_on, sendable
from flashd.backends.cuda.compiler import PREDICT_TILE
from flashd.backends.cuda.gpu import Gpu
from flashd.backends.faults import DeviceFull
from flashd.backends.precise import PreciseFrame, Routines

_STAGED_BYTES = 32 << 20  # at a time
_TILE_BYTES = 8 * PREDICT_TILE  # of one column
_ACCUMULATING_THREADS = 64


class CudaPreciseFrame(PreciseFrame):
    def __init__(self, gpu: Gpu, values: np.ndarray) -> None:
        self.columns, self.rows = values.shape
        self._gpu, self._tiles = gpu, -(-self.rows // PREDICT_TILE)
        self._pitch = self._tiles * _TILE_BYTES
        buffer = gpu.memory.take(self.columns * self._pitch)
        self._address = int(buffer.memory)
        weakref.finalize(self, gpu.memory.give, buffer)
        at_once = max(1, _STAGED_BYTES // self._pitch)
        for first in range(0, self.columns, at_once):
            part = values[first : first + at_once]
            with call_on(gpu) as call:
                staged = call.staging(len(part) * self._pitch)
                _pad(part, staged.view(np.float64).reshape(len(part), -1))
                call.upload(self._address + first * self._pitch, staged)

    def outputs(self, code: Code, read: np.ndarray, more: np.ndarray) -> np.ndarray:
        inputs, steps = len(read) + len(more), len(code.starts) - 1
        tiles = min(
            self._tiles_at_once(len(code.words), (inputs + steps) * _TILE_BYTES),
            max(1, _STAGED_BYTES // ((len(more) + 1) * _TILE_BYTES)),
        )
        length, predictions = tiles * PREDICT_TILE, np.empty(self.rows)
        with call_on(self._gpu) as call:
            model = call.send(*sendable(code), code.constants)
            # One transfer holds the address of each feature, then the columns of `more`.
            head = (inputs // 2 + 1) * 16
            staged = call.staging(head + 8 * len(more) * length)
            sent, out = call.scratch(len(staged)), call.scratch(8 * length)
            variables = call.scratch(8 * (inputs + steps) * length)
            addresses = staged[: 8 * inputs].view(np.int64)
            addresses[len(read) :] = sent + head + 8 * length * np.arange(len(more))
            for start in range(0, self.rows, length):
                rows = min(length, self.rows - start)
                addresses[: len(read)] = self._address + self._pitch * read + 8 * start
                if len(more):
                    padded = staged[head:].view(np.float64).reshape(len(more), length)
                    _pad(more[:, start : start + rows], padded)
                call.upload(sent, staged)
                grid = (-(-rows // PREDICT_TILE),)
                call.launch("predict", grid, WARP, *model, sent, variables, out, inputs, steps)
                predictions[start : start + rows] = call.receive(out, rows, np.float64)
        return predictions

    def grams(self, routines: Routines, trials: np.ndarray, values: np.ndarray) -> np.ndarray:
        code, firsts, parameters, results = routines
        most_results = int(results.max(initial=0))
        grams = np.zeros((len(trials), most_results, most_results))
        if not grams.size:
            return grams
        most_variables = self.columns + int((parameters + np.diff(firsts)).max())
        instructions = int(np.diff(code.starts[firsts]).max()) + most_results**2
        block_bytes = most_variables * _TILE_BYTES + 8 * most_results**2
        blocks = self._tiles_at_once(instructions, block_bytes, len(trials) * self._tiles)
        at_once = min(len(trials), blocks)
        tiles = min(blocks // at_once, MAX_GRID_HEIGHT)
        described = np.column_stack([firsts[:-1], firsts[1:], parameters, results]).astype(np.int32)
        sizes = (values.shape[1], most_variables, most_results)
        for first in range(0, len(trials), at_once):
            own = slice(first, first + at_once)
            count, entries = len(trials[own]), grams[own].size
            with call_on(self._gpu) as call:
                batch = call.send(
                    *sendable(code), code.constants, described[trials[own]], values[own]
                )
                variables = call.scratch(count * tiles * most_variables * _TILE_BYTES)
                partials, totals = call.scratch(8 * entries * tiles), call.scratch(8 * entries)
                frame = (self._address, variables, partials, self.columns, self._pitch // 8)
                for tile in range(0, self._tiles, tiles):
                    grid = (count, min(tiles, self._tiles - tile))
                    call.launch("grams", grid, WARP, *batch, *frame, self.rows, tile, *sizes)
                    call.launch(
                        "accumulate_grams",
                        (-(-entries // _ACCUMULATING_THREADS),),
                        _ACCUMULATING_THREADS,
                        *(partials, totals, entries, grid[1], tile == 0),
                    )
                grams[own] = call.receive(totals, entries, np.float64).reshape(grams[own].shape)
        return grams

    def _tiles_at_once(self, instructions: int, tile_bytes: int, wanted: int | None = None) -> int:
        """As many as fit the scratch memory, and make a launch that ends soon."""
        gpu = self._gpu
        if instructions * gpu.float64_slowdown > MAX_INSTRUCTIONS:
            raise DeviceFull(f"the model is too long for {gpu.name}")
        brief = gpu.tiles_per_launch(instructions * gpu.float64_slowdown * PREDICT_TILE)
        return max(1, min(gpu.scratch_bytes // tile_bytes, brief, wanted or self._tiles))


def _pad(values: np.ndarray, into: np.ndarray) -> None:
    into[:, : values.shape[1]], into[:, values.shape[1] :] = values, 0
