"""Fits a formula's constants by Levenberg-Marquardt, and rounds them as far as the data allows."""

import numpy as np

from flashd.backends.code import FROM_CONSTANT, assemble
from flashd.backends.cpu.prediction import predict_rows
from flashd.programs.primitives import CONSTANT
from flashd.programs.program import Program, Programs
from flashd.staging.rows import Rows

Bounds = tuple[float, float]

WITHIN_ERROR = 0.3  # how far rounding may move a formula, in standard errors
_INSIGNIFICANT = 2  # standard errors, within which a law's constant is taken for nothing


class Curve:
    """A program's weighted residuals on some rows, as a function of its constants."""

    def __init__(self, program: Program, rows: Rows, within: Bounds | None = None) -> None:
        self._within = within
        self._program, self._nodes = program, np.flatnonzero(program.ops == CONSTANT)
        self.constants = program.args[self._nodes]
        read = program.columns()
        self._features, self._target = rows.features[read], rows.target
        self._roots = np.sqrt(rows.weights)
        # Numbering the constants shows which instruction each of them went to.
        numbered = self.program(np.arange(len(self._nodes)))
        compact = numbered.renumbered(np.searchsorted(read, np.arange(len(rows.features))))
        self._code = assemble(Programs.of([compact]))
        holders = np.flatnonzero(self._code.words[:, 0] & FROM_CONSTANT)
        self._holders = holders[self._code.constants[holders].argsort()]

    def program(self, constants: np.ndarray) -> Program:
        args = self._program.args.copy()
        args[self._nodes] = constants
        return Program(self._program.ops, args)

    def residuals(self, trials: np.ndarray) -> np.ndarray:
        """[trial, row], for `trials[trial, constant]`."""
        outputs, code = np.empty((len(trials), len(self._target))), self._code
        for constants, out in zip(trials, outputs, strict=True):
            code.constants[self._holders] = constants
            predict_rows(code, self._features, 0, len(out), out)
        if self._within:
            outputs.clip(*self._within, out=outputs)
        outputs -= self._target
        outputs *= self._roots
        return outputs

    def differences(self, constants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A small step for each constant; and the residuals, then their change with each step."""
        steps = 1e-7 * np.abs(constants) + 1e-13
        trials = self.residuals(np.vstack([constants, constants + np.diag(steps)]))
        trials[1:] -= trials[0]
        return steps, trials

    def loss(self, constants: np.ndarray) -> float:
        (residuals,) = self.residuals(constants[np.newaxis])
        loss = residuals @ residuals
        return loss if loss < np.inf else np.inf


def fitted(program: Program, rows: Rows, iterations: int, within: Bounds | None = None) -> Program:
    """`within` is the range that the program will be clamped to."""
    curve = Curve(program, rows, within)
    constants, damping = curve.constants, 1e-4
    for _ in range(iterations if len(constants) else 0):
        steps, trials = curve.differences(constants)
        products = trials @ trials.T
        if not np.isfinite(products).all():
            break
        loss, norms = products[0, 0], np.sqrt(products.diagonal()[1:]) + 1e-150
        hessian, gradient = products[1:, 1:] / np.outer(norms, norms), products[0, 1:] / norms
        for _ in range(6):
            move = np.linalg.solve(hessian + damping * np.eye(len(steps)), gradient)
            moved = constants - move / norms * steps
            if (reached := curve.loss(moved)) < loss:
                constants, damping = moved, max(damping / 10, 1e-12)
                break
            damping *= 12
        if not reached < loss * (1 - 3e-4):
            break
    return curve.program(constants)


def snapped(program: Program, rows: Rows, rounding: np.ndarray) -> Program:
    """Each constant becomes nothing, or a round number, where the rows cannot tell the difference.

    `rounding` is the error in each row that counts as none.
    """
    curve = Curve(program, rows)
    least = curve.loss(curve.constants)
    noise, floor = least / len(rows.target), rows.weights @ rounding**2
    constants = _without_idle(curve, least + floor + noise * _INSIGNIFICANT**2)
    allowed = max(least, curve.loss(constants)) + floor + noise * WITHIN_ERROR**2
    for index, value in enumerate(constants):
        for simpler in (float(f"{value:.1g}"), float(f"{value:.2g}")):
            trial = constants.copy()
            trial[index] = simpler
            if simpler == value or curve.loss(trial) <= allowed:
                constants = trial
                break
    return curve.program(constants)


def _without_idle(curve: Curve, allowed_loss: float) -> np.ndarray:
    """Zero for each constant that the formula can do without, once the others make up for it."""
    constants = curve.constants
    steps, trials = curve.differences(constants)
    products = trials[1:] @ trials[1:].T
    for index in np.flatnonzero(constants):
        trial = constants.copy()
        trial[index] = 0
        if curve.loss(trial) > allowed_loss and np.isfinite(products).all():
            free = np.flatnonzero(trial)
            norms = np.sqrt(products.diagonal()[free]) + 1e-150
            hessian = products[np.ix_(free, free)] / np.outer(norms, norms)
            lost = products[free, index] / norms * constants[index] / steps[index]
            trial[free] += np.linalg.lstsq(hessian, lost, rcond=1e-10)[0] / norms * steps[free]
        if curve.loss(trial) <= allowed_loss:
            constants = trial
    return constants


def rounded(program: Program, rows: Rows, within: Bounds | None = None) -> Program:
    """Each constant cut to the digits that the rows support. One that they do not feel stays."""
    curve = Curve(program, rows, within)
    steps, trials = curve.differences(curve.constants)
    norms = np.sqrt(np.einsum("ij,ij->i", trials, trials))
    errors = norms[0] / np.sqrt(len(rows.target)) * steps / np.where(norms[1:], norms[1:], np.inf)
    slack = np.minimum(WITHIN_ERROR * errors / np.sqrt(len(steps)), np.abs(curve.constants) / 10)
    return curve.program(np.array(list(map(plainest, curve.constants, slack))))


def plainest(value: float, slack: float) -> float:
    """The number with the fewest digits that is no further from the value."""
    shorter = (0.0, *(float(f"{value:.{digits}g}") for digits in range(1, 16)))
    return next((each for each in shorter if abs(each - value) <= slack), float(value))
