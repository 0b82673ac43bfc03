"""A random order of rows in which any two keep their order when more are added."""

import numpy as np

from flashd.data.columns import chunks

_ROUNDS = 3
_MULTIPLIER = 0x9E3779B97F4A7C15  # odd, so that multiplying by it can be undone


def scrambled(rows: np.ndarray, seed: int) -> np.ndarray:
    """A different random number for each row number. `shuffle` sorts by these."""
    state, (keys, multiplier, half) = _unsigned(rows).copy(), _cipher(rows, seed)
    for key in keys:
        state ^= key
        state *= multiplier
        state ^= state >> half
    return state


def shuffle(rows: np.ndarray, seed: int) -> None:
    """In place, since there may be hundreds of millions."""
    state, (keys, multiplier, half) = _unsigned(rows), _cipher(rows, seed)
    for chunk in chunks(len(rows)):
        state[chunk] = scrambled(rows[chunk], seed)
    state.sort()
    inverse = pow(multiplier, -1, 1 << 2 * half)
    for part in (state[chunk] for chunk in chunks(len(rows))):
        for key in keys[::-1]:
            part ^= part >> half
            part *= inverse
            part ^= key


def _unsigned(rows: np.ndarray) -> np.ndarray:
    return rows.view(f"u{rows.itemsize}")


def _cipher(rows: np.ndarray, seed: int) -> tuple[np.ndarray, int, int]:
    """The key of each round, the multiplier, and half of a row number's bits."""
    bits, kind = 8 * rows.itemsize, _unsigned(rows).dtype
    keys = np.random.default_rng(seed).integers(1 << bits, size=_ROUNDS, dtype=kind)
    return keys, _MULTIPLIER % (1 << bits), bits // 2
