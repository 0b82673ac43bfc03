"""One frame on several GPUs, so that a lone instance uses them all."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from flashd.backends.frame import Frame, Moments
from flashd.programs.program import Program, Programs

# Node-rows, or their like, below which handing work to another thread costs more than it saves.
WORTH_SPLITTING = 1_000_000_000

_helpers = ThreadPoolExecutor(thread_name_prefix="flash-split")


class SplitFrame(Frame):
    """Every GPU holds all the rows and scores some of the programs, so the bits are one GPU's."""

    def __init__(self, copies: Sequence[Frame]) -> None:
        self._copies = copies
        self.rows, self.columns = copies[0].rows, copies[0].columns

    def _each[T](self, call: Callable[..., T], *arguments: Sequence) -> list[T]:
        """Call on the copies at once, and return only when none is still at work."""
        first, *rest = zip(self._copies, *arguments, strict=False)
        others = [_helpers.submit(call, *each) for each in rest]
        try:
            return [call(*first), *(other.result() for other in others)]
        finally:
            wait(others)

    def _shares(self, programs: Programs, work: int) -> list[np.ndarray]:
        """The programs' numbers, in runs of about equal length in nodes."""
        parts = len(self._copies) if work >= WORTH_SPLITTING else 1
        cuts = np.searchsorted(programs.starts, np.arange(1, parts) * len(programs.ops) / parts)
        return np.split(np.arange(programs.number), cuts)

    def take(self, rows: np.ndarray, columns: np.ndarray | None = None, spare: int = 0) -> Frame:
        return SplitFrame(self._each(lambda copy: copy.take(rows, columns, spare)))

    def assign(self, column: int, program: Program) -> None:
        self._each(lambda copy: copy.assign(column, program))

    def write(self, column: int, values: np.ndarray) -> None:
        self._each(lambda copy: copy.write(column, values))

    def write_rows(self, rows: np.ndarray, values: np.ndarray) -> None:
        self._each(lambda copy: copy.write_rows(rows, values))

    def read(self, column: int) -> np.ndarray:
        return self._copies[0].read(column)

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
        def score(copy: Frame, share: np.ndarray) -> Moments:
            own = window[share] if isinstance(window, np.ndarray) else window
            batch = programs.take(share)
            return copy.moments(batch, targets, weight, own, extremes=extremes, absolute=absolute)

        rows = int(np.diff((0, self.rows) if window is None else window).max(initial=0))
        parts = self._each(score, self._shares(programs, len(programs.ops) * rows))
        return Moments._make(map(np.concatenate, zip(*parts, strict=True)))

    def products(
        self,
        left: Programs,
        right: Programs | None = None,
        weight: int | None = None,
        window: tuple[int, int] | None = None,
    ) -> np.ndarray:
        other = left if right is None else right
        start, stop = window or (0, self.rows)
        shares = self._shares(other, left.number * other.number * int(stop - start))
        if len(shares) == 1:
            return self._copies[0].products(left, right, weight, window)
        return np.hstack(
            self._each(
                lambda copy, share: copy.products(left, other.take(share), weight, window), shares
            )
        )

    def close(self) -> None:
        for copy in self._copies:
            copy.close()
