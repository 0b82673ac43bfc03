"""Turns a sketch's program into formulas fit to serve."""

import numpy as np

from flashd.ensemble.formulas.constants import fitted, snapped
from flashd.ensemble.formulas.guards import guarded
from flashd.ensemble.formulas.search import LAWLIKE
from flashd.ensemble.job_data import JobData, Rows
from flashd.programs.lowering import shortened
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
    if error < LAWLIKE:
        program, has_pole = guarded(snapped(program, rows.take(slice(1024))), rows.features, 0.1)
        margin = 5 * (data.high - data.low)
        forms = [program.clamped(data.low - margin, data.high + margin) if has_pole else program]
    else:
        held = fitted(program, rows, 6, within=(data.low, data.high))
        forms = [guarded(held, rows.features, 0.5)[0].clamped(data.low, data.high)]
        bare, has_pole = guarded(program, rows.features, 0.5)
        if _is_linear(program) or (len(program) < _LEAST_CLAMPED_NODES and not has_pole):
            forms.append(bare)
    tolerance = data.spread * max(0.02 * error, 1e-9)
    return [shortened(form, rows.features[:, :1024], tolerance) for form in forms]


def _is_linear(program: Program) -> bool:
    def degree(op: int, *operands: int) -> int:
        return max(operands) if op in (ADD, SUB) else sum(operands) if op == MUL else 2

    return program.fold(lambda op, _: {VARIABLE: 1, CONSTANT: 0}[op], degree) <= 1
