"""Which blocks of data a device keeps: the most recently used ones that fit its budget."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from flashd.backends.frame import Frame
from flashd.backends.makeup import Descent, Makeup

_WORTH_COPYING = 0.25  # of a block's cells


@dataclass(eq=False)
class Resident:
    frame: Frame
    size: int
    makeup: Makeup | None
    users: int = 1
    evicted: bool = False


class Residency:
    """Safe on any thread. A block in use is never closed, even if that breaks the budget."""

    def __init__(self, load: Callable[[np.ndarray], Frame], budget: int) -> None:
        self._load = load
        self._budget = budget
        self._lock = threading.RLock()
        self._blocks: dict[str, Resident] = {}  # least recently used first

    def sizes(self) -> dict[str, int]:
        with self._lock:
            return {key: block.size for key, block in self._blocks.items()}

    def acquire(self, key: str) -> Resident | None:
        """The block, if it is here. `release` it afterwards."""
        with self._lock:
            if block := self._blocks.pop(key, None):
                self._blocks[key] = block
                block.users += 1
            return block

    def add(
        self, key: str, values: Callable[[], np.ndarray], descent: Descent | None = None
    ) -> Resident:
        """Make and acquire a block that is not here, from an earlier one if that saves work."""
        if descent and (forebear := self._acquire_forebear(descent)):
            try:
                assert forebear.makeup
                self.shrink(self._budget - 4 * len(descent.makeup.rows) * forebear.frame.columns)
                frame = descent.taken_from(forebear.frame, forebear.makeup)
            finally:
                self.release(forebear)
        else:
            self.shrink(self._budget - values().nbytes)
            frame = self._load(values())
        block = Resident(frame, 4 * frame.rows * frame.columns, descent and descent.makeup)
        with self._lock:
            self._blocks[key] = block
        return block

    def release(self, block: Resident) -> None:
        with self._lock:
            block.users -= 1
            unwanted = block.evicted and not block.users
        if unwanted:
            block.frame.close()

    def shrink(self, size: int, keep: str | None = None) -> bool:
        """Evict idle blocks until at most `size` bytes are left. Says whether any went."""
        with self._lock:
            excess = sum(self.sizes().values()) - size
            evicted = []
            for key, block in list(self._blocks.items()):
                if excess > 0 and not block.users and key != keep:
                    excess -= block.size
                    evicted.append(self._evict(key))
        for block in evicted:
            self.release(block)
        return bool(evicted)

    def drop(self, key_prefix: str) -> None:
        """Evict those blocks. One that is in use is closed when its last user is done."""
        with self._lock:
            evicted = [self._evict(key) for key in list(self._blocks) if key.startswith(key_prefix)]
        for block in evicted:
            self.release(block)

    def _acquire_forebear(self, descent: Descent) -> Resident | None:
        """The one that shares the most cells, if they are worth copying."""
        with self._lock:
            held = {key: block.makeup for key, block in self._blocks.items()}
        shares = {
            key: descent.makeup.share_in(makeup)
            for key, makeup in held.items()
            if makeup and key.startswith(descent.forebears)
        }
        best = max(shares, key=shares.__getitem__, default=None)
        return self.acquire(best) if best and shares[best] >= _WORTH_COPYING else None

    def _evict(self, key: str) -> Resident:
        """Acquired, so that the caller closes it outside the lock, by releasing it."""
        block = self._blocks.pop(key)
        block.evicted = True
        block.users += 1
        return block
