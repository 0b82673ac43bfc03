"""A formula in the making: a short sum of terms, fitted to the target or to its log.

In logs, a product of powers is a sum too, so evolution need only find its factors.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import mul

import numpy as np

from flashd.backends.code import assemble
from flashd.backends.devices import Devices
from flashd.evolution.shape import subtrees
from flashd.fitting.least_squares import Standardised, solved, standardised
from flashd.learners.formulas.constants import fitted
from flashd.programs.primitives import CONSTANT, DIV, EXP, LOG, MUL, SQRT, SQUARE, VARIABLE
from flashd.programs.program import Program, Programs, call, constant, variable, weighted_sum
from flashd.staging.rows import Rows

_SNAP = 0.03  # an exponent this near to a multiple of a half is taken for it
# In products of terms with a norm of 1: a ridge against rounding, and the error that this hides.
_ROUNDING, _LEAST_ERROR = 1e-12, 1e-7


@dataclass(frozen=True, eq=False)
class Sketch:
    terms: tuple[Program, ...]
    coefficients: np.ndarray  # of the terms, then the intercept
    error: float  # RMSE, as a share of a constant's
    size: int = 0


class Fitter:
    """Rows with the target as a sketch sees it, and least squares on them."""

    def __init__(self, rows: Rows, logarithmic: bool, devices: Devices) -> None:
        self.rows = rows._replace(weights=rows.weights / (rows.weights.mean() or 1))
        self.logarithmic, self._devices = logarithmic, devices
        self._roots = np.sqrt(self.rows.weights / len(rows.target))
        self._target = variable(len(rows.features))
        self._places: dict[Program, int] = {}  # of the terms that were last measured
        self._measured: Standardised

    def measure(self, terms: Sequence[Program]) -> Standardised:
        """The terms, then the target. Any fit to just some of them needs no further pass."""
        if not (self._places and all(term in self._places for term in terms)):
            programs, rows = Programs.of([*terms, self._target]), self.rows
            read, programs = programs.reading_only(len(rows.features) + 1)
            columns = np.vstack([rows.features[read[:-1]], rows.target, self._roots])
            self._measured = standardised(programs, self._devices.precise(columns), len(read))
            self._places = {term: at for at, term in enumerate([*terms, self._target])}
        return self._measured.take([self._places[term] for term in (*terms, self._target)])

    def fit(self, terms: Sequence[Program]) -> Sketch:
        gram, means, norms = self.measure(terms)
        solution = solved(gram[:-1, :-1], gram[:-1, -1], _ROUNDING)
        slopes, residual = solution * norms[-1] / norms[:-1], np.append(solution, -1)
        error = float(np.sqrt(max(residual @ gram @ residual, _LEAST_ERROR**2)))
        return Sketch(tuple(terms), np.append(slopes, means[-1] - slopes @ means[:-1]), error)

    def worth(self, terms: Sequence[Program]) -> np.ndarray:
        """How much the squared error would grow without each term."""
        gram = self.measure(terms).gram
        inverse = solved(gram[:-1, :-1], np.eye(len(terms)), _ROUNDING)
        return (inverse @ gram[:-1, -1]) ** 2 / inverse.diagonal()

    def projection(self, terms: Sequence[Program]) -> tuple[np.ndarray, np.ndarray]:
        """The residual, and the terms made orthonormal: both ready to be summed with weights."""
        (gram, means, norms), rows = self.measure(terms), self.rows
        outputs = [self._devices.predict(assemble(Programs.of([t])), rows.features) for t in terms]
        lines = (np.array([*outputs, rows.target]) - means[:, None]) / norms[:, None]
        lines[gram.diagonal() == 0] = 0
        inverse_root = np.linalg.inv(np.linalg.cholesky(gram[:-1, :-1] + 1e-9 * np.eye(len(terms))))
        basis = inverse_root @ lines[:-1]
        residual = lines[-1] - (inverse_root @ gram[:-1, -1]) @ basis
        unit = np.linalg.norm(residual * self._roots) or 1
        return residual / unit, basis / np.sqrt(len(residual))

    def tuned(self, sketch: Sketch, iterations: int) -> Sketch:
        """With the constants inside its terms fitted too."""
        if not any(CONSTANT in term.ops for term in sketch.terms):
            return sketch
        args, at, terms = fitted(_sum(sketch), self.rows, self._devices, iterations).args, 1, []
        for term in sketch.terms:
            terms.append(Program(term.ops, args[at : at + len(term)]))
            at += len(term) + 3
        return self.fit(terms)

    def program(self, sketch: Sketch) -> Program:
        """The formula for the target itself; for its size alone, if the sketch is in logs."""
        return _product(sketch) if self.logarithmic else _sum(sketch)


def in_factors(term: Program) -> list[Program]:
    """log(a b / c) as log a, log b and log c, each then free to take a power of its own."""
    if term.ops[-1] != LOG or term.ops[-2] not in (MUL, DIV, SQUARE, SQRT):
        return [term] if VARIABLE in term.ops else []
    inner = Programs.of([Program(term.ops[:-2], term.args[:-2])])
    operands = [subtrees(inner, np.array([len(term) - 3])).at(0)]
    if left := len(term) - 2 - len(operands[0]):
        operands.append(Program(term.ops[:left], term.args[:left]))
    return [factor for operand in operands for factor in in_factors(call(LOG, operand))]


def _sum(sketch: Sketch) -> Program:
    return weighted_sum(
        Programs.of(sketch.terms), sketch.coefficients[:-1], sketch.coefficients[-1]
    )


def _product(sketch: Sketch) -> Program:
    above, exponents = [constant(np.exp(min(sketch.coefficients[-1], 700)))], []
    below: list[Program] = []
    for term, coefficient in zip(sketch.terms, sketch.coefficients, strict=False):
        halves = round(2 * np.clip(np.nan_to_num(coefficient), -9, 9))
        if term.ops[-1] != LOG:
            exponents.append(term * coefficient)
        elif abs(coefficient - halves / 2) > _SNAP or not 0 < abs(halves) <= 16:
            above.append(call(EXP, term * coefficient))
        else:
            base = Program(term.ops[:-1], term.args[:-1])
            factors = [base] * (abs(halves) // 2) + [call(SQRT, base)] * (halves % 2)
            (above if halves > 0 else below).extend(factors)
    if exponents:
        # The scale goes inside: apart, either factor might overflow.
        above[0] = call(EXP, sum(exponents, constant(sketch.coefficients[-1])))
    product = reduce(mul, above)
    return product / reduce(mul, below) if below else product
