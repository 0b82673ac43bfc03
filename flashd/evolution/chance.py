"""Random numbers for compiled code: SplitMix64, with its state in a one-element array."""

import numpy as np

from flashd.jit import helper


def new_state(rng: np.random.Generator) -> np.ndarray:
    return rng.integers(0, 2**64, 1, np.uint64)


@helper
def scramble(z: np.uint64) -> np.uint64:
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@helper
def uniform(state: np.ndarray) -> float:
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    return np.int64(scramble(state[0]) >> np.uint64(11)) * 2.0**-53  # type: ignore[return-value]


@helper
def below(state: np.ndarray, count: int) -> int:
    return int(uniform(state) * count)
