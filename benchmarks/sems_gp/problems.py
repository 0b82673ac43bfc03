"""The paper's Table 1: eleven generated problems and six from the UCI repository."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy import cos, exp, log, sin, tan, tanh

from benchmarks.study import find_table

Inputs = Callable[[np.random.Generator, int], np.ndarray]  # [feature, row]


def uniform(low: float | list[float], high: float, features: int) -> Inputs:
    return lambda rng, rows: rng.uniform(low, high, (rows, features)).T


def _vladislavleva_5_grid(rng: np.random.Generator, rows: int) -> np.ndarray:
    outer, middle = np.linspace(-0.05, 2.05, 15), np.linspace(0.95, 2.05, 12)
    return np.reshape(np.meshgrid(outer, middle, outer), (3, -1))


_KORNS_INPUTS = uniform(-50, 50, 5)


@dataclass(frozen=True)
class Generated:
    name: str
    law: Callable[[np.ndarray], np.ndarray]
    train_inputs: Inputs = _KORNS_INPUTS
    test_inputs: Inputs | None = None
    train_rows: int = 1000
    test_rows: int = 1000

    def available(self, folder: Path | None) -> bool:
        return True

    def draw(self, folder: Path | None, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The training and test sets, each [column, row] with the target last."""
        train = self.train_inputs(rng, self.train_rows)
        test = (self.test_inputs or self.train_inputs)(rng, self.test_rows)
        return np.vstack([train, self.law(train)]), np.vstack([test, self.law(test)])


@dataclass(frozen=True)
class Measured:
    name: str  # of a CSV file with a header, and the target last
    features: int
    train_rows: int
    test_rows: int

    def available(self, folder: Path | None) -> bool:
        return find_table(folder, self.name) is not None

    def draw(self, folder: Path | None, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        table = _read(find_table(folder, self.name))[[*range(self.features), -1]]
        rows = rng.permutation(table.shape[1])[: self.train_rows + self.test_rows]
        return table[:, rows[: self.train_rows]], table[:, rows[self.train_rows :]]


@cache
def _read(path: Path) -> np.ndarray:
    return pd.read_csv(path).to_numpy(np.float64).T


PROBLEMS: dict[str, Generated | Measured] = {
    "F1": Generated(
        "vladislavleva-4",
        lambda x: 10 / (5 + ((x - 3) ** 2).sum(axis=0)),
        *(uniform(0.05, 6.05, 5), uniform(-0.25, 6.35, 5), 500, 500),
    ),
    "F2": Generated(
        "vladislavleva-5",
        lambda x: 30 * (x[0] - 1) * (x[2] - 1) / (x[1] ** 2 * (x[0] - 10)),
        *(uniform([0.05, 1, 0.05], 2, 3), _vladislavleva_5_grid, 300, 2700),
    ),
    "F3": Generated(
        "vladislavleva-7",
        lambda x: (x[0] - 3) * (x[1] - 3) + 2 * sin((x[0] - 4) * (x[1] - 4)),
        *(uniform(0.05, 6.05, 2), uniform(-0.25, 6.35, 2), 300, 1000),
    ),
    "F4": Generated("korns-1", lambda x: 1.57 + 24.3 * x[3]),
    "F5": Generated("korns-2", lambda x: 0.23 + 14.2 * (x[3] + x[1]) / (3 * x[4])),
    "F6": Generated("korns-3", lambda x: -5.41 + 4.9 * (x[3] - x[0] + x[1] / x[4]) / (3 * x[4])),
    "F7": Generated("korns-4", lambda x: -2.3 + 0.13 * sin(x[2])),
    "F8": Generated("korns-11", lambda x: 6.87 + 11 * cos(7.23 * x[0] ** 3)),
    "F9": Generated("korns-12", lambda x: 2 - 2.1 * cos(9.8 * x[0]) * sin(1.3 * x[4])),
    "F10": Generated(
        "korns-14", lambda x: 22 - 4.2 * (cos(x[0]) - tan(x[1])) * tanh(x[2]) / sin(x[3])
    ),
    "F11": Generated(
        "korns-15",
        lambda x: 12 - 6 * tan(x[0]) / exp(x[1]) * (log(x[2]) - tan(x[3])),
        uniform([-50, -50, 0, -50, -50], 50, 5),
    ),
    "F12": Measured("airfoil_self_noise", 5, 800, 703),
    "F13": Measured("ccpp", 4, 1000, 1000),
    "F14": Measured("3d_spatial_network", 3, 750, 750),
    "F15": Measured("protein_casp", 9, 1000, 1000),
    "F16": Measured("concrete", 8, 500, 530),
    "F17": Measured("appliances_energy", 26, 10_500, 9235),
}
