"""Makes work wait while too much memory is in use."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Allowance:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._taken = 0
        self._returned = threading.Condition()

    @contextmanager
    def take(self, size: int) -> Iterator[Callable[[int], None]]:
        """Hold `size` bytes; a lone taker gets any amount. Yields a way to correct the size."""

        def correct(actual: int) -> None:
            nonlocal size
            with self._returned:
                self._taken += actual - size
                size = actual
                self._returned.notify_all()

        with self._returned:
            self._returned.wait_for(lambda: not self._taken or self._taken + size <= self._capacity)
            self._taken += size
        try:
            yield correct
        finally:
            correct(0)
