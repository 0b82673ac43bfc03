"""Turns a sketch's program into formulas fit to serve."""

import numpy as np

from flashd.learners.formulas.constants import fitted, snapped
from flashd.learners.formulas.guards import guarded
from flashd.learners.formulas.search import LAWLIKE, NEAR_EXACT
from flashd.programs.lowering import shortened
from flashd.programs.primitives import ADD, CONSTANT, MUL, SUB, VARIABLE
from flashd.programs.program import Program
from flashd.programs.reference import evaluate
from flashd.staging.job_data import JobData, Rows

_LEAST_CLAMPED_NODES = 16  # a clamp would double a smaller formula


def finished(program: Program, rows: Rows, data: JobData, rescale: bool) -> list[Program]:
    """Fitted on all the rows, rounded and guarded; none if it has a doubtful pole."""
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
    program = snapped(program, rows.take(slice(1024))) if lawlike else program
    bare, has_pole = guarded(program, rows.features, 0.1 if lawlike else 0.5)
    # The better a formula fits, the further it is trusted beyond the targets that were seen.
    margin = (data.high - data.low) * min(5, 0.02 / (error + 1e-300))
    if error < NEAR_EXACT:
        forms = [bare.clamped(data.low - margin, data.high + margin) if has_pole else bare]
    elif has_pole:
        return []
    else:
        low, high = data.low, data.high
        if lawlike:
            low, high = max(low - margin, 0 if low >= 0 else -np.inf), high + margin
        held = bare if lawlike else _within(program, rows, low, high)
        short = len(program) < _LEAST_CLAMPED_NODES or _is_linear(program)
        forms = [held.clamped(low, high), *[bare] * short]
        if data.options.split_by:  # A trend leaves the range seen, and the later rows will tell.
            forms.append(bare.clamped(2 * low - high, 2 * high - low))
    tolerance = data.spread * max(0.02 * error, 1e-9)
    return [shortened(form, rows.features[:, :1024], tolerance) for form in forms]


def _within(program: Program, rows: Rows, low: float, high: float) -> Program:
    """Fitted again to make use of its clamp, unless that moves a pole in among the rows."""
    refitted, has_pole = guarded(fitted(program, rows, 6, (low, high)), rows.features, 0.5)
    return guarded(program, rows.features, 0.5)[0] if has_pole else refitted


def _is_linear(program: Program) -> bool:
    def degree(op: int, *operands: int) -> int:
        return max(operands) if op in (ADD, SUB) else sum(operands) if op == MUL else 2

    return program.fold(lambda op, _: {VARIABLE: 1, CONSTANT: 0}[op], degree) <= 1
