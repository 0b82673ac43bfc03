"""Turns a sketch's program into formulas fit to serve."""

from typing import NamedTuple

import numpy as np

from flashd.backends.devices import Devices
from flashd.learners.formulas.constants import WITHIN_ERROR, Bounds, fitted, rounded, snapped
from flashd.learners.formulas.guards import guarded
from flashd.learners.formulas.search import LAWLIKE, NEAR_EXACT
from flashd.programs.lowering import shortened
from flashd.programs.primitives import ADD, CONSTANT, MAX, MUL, SUB, VARIABLE
from flashd.programs.program import Program, call
from flashd.programs.reference import evaluate
from flashd.staging.precision import EXACT, row_scales, spans_decades, strict_error
from flashd.staging.rows import Rows

_LEAST_CLAMPED_NODES = 16  # a clamp would double a smaller formula
# Levenberg-Marquardt steps. A sketch from logs has yet to be fitted to the target itself.
_STEPS, _STEPS_FROM_LOGS, _STEPS_WITHIN_CLAMP = 3, 12, 9
# A divisor's floor, as a share of its least size in training. A law is trusted nearer its pole.
_LAW_FLOOR, _FLOOR = 0.1, 0.5
# A formula with an error of 2% may leave the targets' range by its width; a better one, further.
_TRUSTED_ERROR, _WIDEST_MARGIN = 0.02, 5
_PROPORTIONAL = 0.1  # a relative error below which noise is taken to grow with the target
_CHECKED_ROWS = 1024  # that show what rounding a constant does


class Span(NamedTuple):
    """The targets that a formula is fitted to."""

    low: float
    high: float
    spread: float
    goes_on: bool  # a trend is expected to leave that range


class Finisher:
    def __init__(self, rows: Rows, span: Span, devices: Devices) -> None:
        self._rows, self._span, self._devices = rows, span, devices
        self._scales = row_scales(rows.target)
        self._spans_decades = spans_decades(rows.target)

    def finished(self, program: Program, from_logs: bool) -> list[Program]:
        """Fitted on all the rows, rounded and guarded; none if it has a doubtful pole."""
        rows = self._rows
        outputs = evaluate(program, rows.features)
        if not np.isfinite(outputs @ outputs):
            return []
        if from_logs:
            sign = np.sign(rows.weights * outputs @ rows.target)
            program, outputs = program * sign + 0.0, outputs * sign
        rows = weighted_for(outputs, rows) if self._spans_decades else rows
        program = fitted(program, rows, self._devices, _STEPS_FROM_LOGS if from_logs else _STEPS)
        residuals = evaluate(program, rows.features) - rows.target
        rmse = np.sqrt(np.average((residuals / self._span.spread) ** 2, weights=self._rows.weights))
        if not np.isfinite(rmse):
            return []
        error = strict_error(rmse, residuals / self._scales)
        if error < LAWLIKE:
            program = snapped(program, rows, self._devices, EXACT / 1000 * self._scales)
        noise = np.sqrt(np.mean(rows.weights * residuals**2) / rows.weights)
        tolerances = np.maximum(
            WITHIN_ERROR * noise / np.sqrt(len(noise)), EXACT / 1e4 * self._scales
        )
        checked = slice(_CHECKED_ROWS)
        return [
            shortened(form, rows.features[:, checked], tolerances[checked])
            for form in self._safe_forms(program, rows, error)
        ]

    def _safe_forms(self, program: Program, rows: Rows, error: float) -> list[Program]:
        low, high, _, goes_on = self._span
        lawlike = error < LAWLIKE
        bare, has_pole = guarded(program, rows.features, _LAW_FLOOR if lawlike else _FLOOR)
        widths = min(_WIDEST_MARGIN, _TRUSTED_ERROR / (error + 1e-300)) if lawlike else 0
        margin = (high - low) * max(widths, goes_on)
        if error < NEAR_EXACT:
            return [bare.clamped(low - margin, high + margin) if has_pole else bare]
        if has_pole:
            return []
        held = bare if margin else _within(program, rows, self._devices, low, high)
        short = len(program) < _LEAST_CLAMPED_NODES or _is_linear(program)
        return [held.clamped(low - margin, high + margin), *[bare] * short]


def weighted_for(outputs: np.ndarray, rows: Rows) -> Rows:
    """Where a formula is near every target in proportion, small targets count as large ones do."""
    scales = row_scales(outputs)
    if not np.sqrt(np.mean(((outputs - rows.target) / scales) ** 2)) < _PROPORTIONAL:
        return rows
    return rows._replace(weights=rows.weights * ((scales.min() / scales) ** 2 + 1e-200))


def refitted(program: Program, rows: Rows, devices: Devices) -> Program:
    """A finished formula, with its constants fitted to other rows. A floor at zero stays."""
    if program.ops[-2:].tolist() == [CONSTANT, MAX] and program.args[-2] == 0:
        bare = Program(program.ops[:-2], program.args[:-2])
        return call(MAX, _refitted(bare, rows, devices, (0, np.inf)), 0.0)
    return _refitted(program, rows, devices, None)


def _refitted(program: Program, rows: Rows, devices: Devices, within: Bounds | None) -> Program:
    if spans_decades(rows.target):
        rows = weighted_for(evaluate(program, rows.features), rows)
    return rounded(fitted(program, rows, devices, _STEPS, within), rows, devices, within)


def _within(program: Program, rows: Rows, devices: Devices, low: float, high: float) -> Program:
    """Fitted again to make use of its clamp, unless that moves a pole in among the rows."""
    moved = fitted(program, rows, devices, _STEPS_WITHIN_CLAMP, (low, high))
    held, has_pole = guarded(moved, rows.features, _FLOOR)
    return guarded(program, rows.features, _FLOOR)[0] if has_pole else held


def _is_linear(program: Program) -> bool:
    def degree(op: int, *operands: int) -> int:
        return max(operands) if op in (ADD, SUB) else sum(operands) if op == MUL else 2

    return program.fold(lambda op, _: {VARIABLE: 1, CONSTANT: 0}[op], degree) <= 1
