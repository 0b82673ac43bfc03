"""How the noise grows with the target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flashd.laws.observations import Observations


class Noise(NamedTuple):
    """The spread at a value v is in proportion to hypot(v, floor) ** power."""

    power: float = 0.0
    floor: float = 0.0
    cost: float = 0.0  # in nats, for choosing it
    most_scatter: float = 0.4  # as a share of the values, up to which it is considered

    def spreads(self, values: np.ndarray) -> np.ndarray:
        return np.hypot(values, self.floor) ** self.power

    @property
    def in_words(self) -> str:
        return {0: "even", 0.5: "grows as the root of the target"}.get(
            self.power, "grows with the target"
        )


EVEN = Noise()


def plausible_noises(target: np.ndarray) -> list[Noise]:
    """Even; in proportion; in proportion above a floor; and as in counts."""
    sizes = np.abs(target[target != 0])
    if not len(sizes):
        return [EVEN]
    least, usual = float(sizes.min()) / 2, float(np.median(sizes))
    floors = (usual * share for share in (0.1, 1) if usual * share > 4 * least)
    return [
        EVEN,
        Noise(1, least, 0.5),
        *(Noise(1, floor, 2.5) for floor in floors),
        Noise(0.5, least, 2.5),
    ]


def likeliest(noises: Sequence[Noise], observations: Observations, levels: np.ndarray) -> Noise:
    """For a curve with those values. One that is far off in proportion has its errors taken evenly,
    or the small targets would decide its fit to the large ones."""
    squares = (
        np.hypot(observations.target - levels, observations.rounding) / observations.unit
    ) ** 2
    levels = levels / observations.unit

    def nats(noise: Noise) -> float:
        variances = levels**2 + (noise.floor / observations.unit) ** 2
        if not noise.power:
            variances = np.ones(1)
        elif not np.mean(squares / variances) < noise.most_scatter**2:
            return np.inf
        variances = variances**noise.power
        scatter = np.average(squares / variances, weights=observations.weights)
        total = observations.count / 2 * (np.log(scatter) + np.log(variances).mean()) + noise.cost
        return total if total < np.inf else np.inf

    return min(noises, key=nats)
