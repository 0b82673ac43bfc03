"""Fits formulas' constants to some rows, and rounds them as far as the data allows."""

from collections.abc import Sequence

import numpy as np

from flashd.backends.devices import Devices
from flashd.fitting.least_squares import solved
from flashd.fitting.marquardt import Fits, Residuals
from flashd.programs.primitives import CONSTANT, VARIABLE
from flashd.programs.program import Program, Programs, variable
from flashd.staging.rows import Rows

Bounds = tuple[float, float]

WITHIN_ERROR = 0.3  # how far rounding may move a formula, in standard errors
_INSIGNIFICANT = 2  # standard errors, within which a law's constant is taken for nothing
_LEAST_GAIN = 3e-4  # of the squared error, for another step to be worth its time


class Curves:
    """Programs' weighted residuals on some rows, as functions of their constants.

    `within` is the range that the programs will be clamped to.
    """

    def __init__(
        self,
        programs: Sequence[Program],
        rows: Rows,
        devices: Devices,
        within: Bounds | None = None,
    ) -> None:
        self._programs, self.rows = programs, rows
        read = np.unique(np.concatenate([each.columns() for each in programs]))
        places, first = np.searchsorted(read, np.arange(len(rows.features))), len(read) + 2
        counts = np.array([np.count_nonzero(each.ops == CONSTANT) for each in programs], np.int64)
        self.constants, residuals = np.zeros((len(programs), counts.max())), []
        for program, values, count in zip(programs, self.constants, counts, strict=True):
            is_constant, args = program.ops == CONSTANT, program.renumbered(places).args
            values[:count], args[is_constant] = args[is_constant], first + np.arange(count)
            free = Program(np.where(is_constant, np.uint8(VARIABLE), program.ops), args)
            free = free.clamped(*within) if within else free
            residuals.append((free - variable(first - 2)) * variable(first - 1))
        frame = devices.precise(
            np.vstack([rows.features[read], rows.target, np.sqrt(rows.weights)])
        )
        self._residuals = Residuals(Programs.of(residuals), counts, frame)

    def at(self, values: np.ndarray, which: int = 0) -> Fits:
        """Of one program, for each of `values[trial, constant]`."""
        return self._residuals.at(np.full(len(values), which), values)

    def fitted(self, iterations: int) -> list[Program]:
        trials = np.arange(len(self._programs))
        start = self._residuals.at(trials, self.constants)
        fits = self._residuals.fitted(trials, start, iterations, _LEAST_GAIN)
        return list(map(with_constants, self._programs, fits.values))


def with_constants(program: Program, values: np.ndarray) -> Program:
    args, nodes = program.args.copy(), np.flatnonzero(program.ops == CONSTANT)
    args[nodes] = values[: len(nodes)]
    return Program(program.ops, args)


def fitted(
    program: Program, rows: Rows, devices: Devices, iterations: int, within: Bounds | None = None
) -> Program:
    return Curves([program], rows, devices, within).fitted(iterations)[0]


def snapped(program: Program, rows: Rows, devices: Devices, rounding: np.ndarray) -> Program:
    """Each constant becomes nothing, or a round number, where the rows cannot tell the difference.

    `rounding` is the error in each row that counts as none.
    """
    curve = Curves([program], rows, devices)
    best = curve.at(curve.constants)
    least = best.losses[0]
    noise, floor = least / len(rows.target), rows.weights @ rounding**2
    constants = _without_idle(curve, best, least + floor + noise * _INSIGNIFICANT**2)
    allowed = max(least, curve.at(constants[None]).losses[0]) + floor + noise * WITHIN_ERROR**2
    for index, value in enumerate(constants):
        trials = np.tile(constants, (2, 1))
        trials[:, index] = float(f"{value:.1g}"), float(f"{value:.2g}")
        constants = next(iter(trials[curve.at(trials).losses <= allowed]), constants)
    return with_constants(program, constants)


def _without_idle(curve: Curves, best: Fits, allowed_loss: float) -> np.ndarray:
    """Zero for each constant that the formula can do without, once the others make up for it."""
    constants, products = best.values[0], best.grams[0, 1:, 1:]
    norms = np.sqrt(products.diagonal()) + 1e-150
    hessian = np.nan_to_num(products / norms / norms[:, None], posinf=0, neginf=0)
    for index in np.flatnonzero(constants):
        trials = np.tile(constants, (2, 1))
        trials[:, index] = 0
        free = np.flatnonzero(trials[0])
        lost = hessian[free, index] * norms[index] * constants[index]
        trials[1, free] += solved(hessian[np.ix_(free, free)], lost, 1e-10) / norms[free]
        constants = next(iter(trials[curve.at(trials).losses <= allowed_loss]), constants)
    return constants


def rounded(
    program: Program, rows: Rows, devices: Devices, within: Bounds | None = None
) -> Program:
    """Each constant cut to the digits that the rows support. One that they do not feel stays."""
    curve = Curves([program], rows, devices, within)
    constants, norms = curve.constants[0], np.sqrt(curve.at(curve.constants).grams[0].diagonal())
    errors = norms[0] / np.sqrt(len(rows.target)) / np.where(norms[1:], norms[1:], np.inf)
    slack = np.minimum(WITHIN_ERROR * errors / np.sqrt(len(constants)), np.abs(constants) / 10)
    return with_constants(program, np.array(list(map(plainest, constants, slack))))


def plainest(value: float, slack: float) -> float:
    """The number with the fewest digits that is no further from the value."""
    shorter = (0.0, *(float(f"{value:.{digits}g}") for digits in range(1, 16)))
    return next((each for each in shorter if abs(each - value) <= slack), float(value))
