"""Turns a sketch's program into formulas fit to serve."""

import numpy as np

from flashd.ensemble.formulas.constants import fitted, rounded
from flashd.ensemble.formulas.guards import guarded
from flashd.ensemble.formulas.search import LAWLIKE
from flashd.ensemble.job_data import JobData, Rows
from flashd.programs.primitives import ADD, CONSTANT, MUL, SUB, VARIABLE
from flashd.programs.program import Program
from flashd.programs.reference import evaluate

_LEAST_CLAMPED_NODES = 12  # a clamp would double a smaller formula


def finished(program: Program, rows: Rows, data: JobData, rescale: bool) -> list[Program]:
    """Fitted on all the rows, rounded and guarded; none if it is not finite on them."""
    if rescale:
        outputs = evaluate(program, rows.features)
        if not np.isfinite(outputs @ outputs):
            return []
        program = program * np.sign(rows.weights * outputs @ rows.target) + 0.0
    program = fitted(program, rows, 8 if rescale else 2)
    residuals = (evaluate(program, rows.features) - rows.target) / data.spread
    error = np.sqrt(np.average(residuals**2, weights=rows.weights))
    if not np.isfinite(error):
        return []
    lawlike = error < LAWLIKE
    program = rounded(program, rows.take(slice(2048)), one_by_one=lawlike)
    program, has_pole = guarded(program, rows.features, 0.1 if lawlike else 0.5)
    if lawlike:
        margin = 5 * (data.high - data.low)
        return [program.clamped(data.low - margin, data.high + margin) if has_pole else program]
    held = program.clamped(data.low, data.high)
    if _is_linear(program):
        return [program, held]
    return [program, held] if len(program) < _LEAST_CLAMPED_NODES and not has_pole else [held]


def _is_linear(program: Program) -> bool:
    def degree(op: int, *operands: int) -> int:
        return max(operands) if op in (ADD, SUB) else sum(operands) if op == MUL else 2

    return program.fold(lambda op, _: {VARIABLE: 1, CONSTANT: 0}[op], degree) <= 1
