"""One request to a GPU: a transfer in, some launches and a transfer out, on a stream of its own."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from flashd.backends.code import Code
from flashd.backends.cuda.compiler import BATCH_WARPS, MAX_SLOTS
from flashd.backends.cuda.gpu import Gpu
from flashd.backends.cuda.stream import Stream
from flashd.backends.faults import DeviceFull

WARP = 32
MAX_GRID_HEIGHT = 65_535
_ALIGNMENT = 16
# Programs that a block runs on its tile: enough to repay bringing the tile into the L1 cache.
_GROUP = 256
# One warp runs a whole program, or a whole model, so its length bounds the time of a launch.
MAX_INSTRUCTIONS = 1_000_000


def sendable(code: Code) -> tuple[np.ndarray, np.ndarray]:
    """The words and starts, as the kernels read them."""
    if code.slots > MAX_SLOTS:
        raise DeviceFull(f"a program needs {code.slots} stack slots, and a GPU has {MAX_SLOTS}")
    if len(code.words) > MAX_INSTRUCTIONS and np.diff(code.starts).max() > MAX_INSTRUCTIONS:
        raise DeviceFull("a program is too long for a GPU")
    return code.words, code.starts.astype(np.int32)


class Call:
    """Device memory is passed around as plain addresses, which are good until the call ends."""

    def __init__(self, gpu: Gpu, stream: Stream, held: ExitStack) -> None:
        self._gpu, self._stream, self._held = gpu, stream, held
        self.upload, self.launch = stream.upload, stream.launch

    def scratch(self, size: int) -> int:
        return int(self._held.enter_context(self._gpu.memory.borrow(size)))

    def staging(self, size: int) -> np.ndarray:
        """Pinned bytes, which the GPU copies to and from by itself."""
        return self._held.enter_context(self._gpu.pinned.borrow(size))[:size]

    def send(self, *arrays: np.ndarray) -> list[int]:
        """Copy C-ordered arrays to the GPU in one transfer, and give their addresses."""
        offsets, size = [], 0
        for array in arrays:
            offsets.append(size)
            size += -(-array.nbytes // _ALIGNMENT) * _ALIGNMENT
        staged, address = self.staging(size), self.scratch(size)
        for array, offset in zip(arrays, offsets, strict=True):
            staged[offset : offset + array.nbytes] = array.reshape(-1).view(np.uint8)
        self.upload(address, staged)
        return [address + offset for offset in offsets]

    def receive(self, address: int, count: int, dtype: type[np.generic]) -> np.ndarray:
        """Wait for all that was queued, and give a copy of the values at an address."""
        size = count * np.dtype(dtype).itemsize
        with self._gpu.pinned.borrow(size) as staged:
            self._stream.download(staged[:size], address)
            self._stream.wait()
            return staged[:size].view(dtype).copy()

    def launch_batch(self, kernel: str, programs: int, tiles: int, *arguments: Any) -> None:
        """Launch a kernel of batch.cuh. Small batches get small groups, to fill the GPU."""
        to_fill = min(-(-2 * self._gpu.multiprocessors // tiles), -(-programs // BATCH_WARPS))
        groups = max(-(-programs // _GROUP), to_fill)
        self.launch(kernel, (groups, tiles), WARP * min(programs, BATCH_WARPS), *arguments)

    def accumulate(
        self, partials: int, totals: int, entries: int, maxima: int, tiles: int, fresh: bool
    ) -> None:
        arguments = (partials, totals, entries, maxima, tiles, fresh)
        self.launch("accumulate", (-(-entries // 64),), 64, *arguments)


@contextmanager
def call_on(gpu: Gpu) -> Iterator[Call]:
    # In this order, the stream has finished before its buffers go back to the pools.
    with ExitStack() as held, gpu.stream() as stream:
        yield Call(gpu, stream, held)
