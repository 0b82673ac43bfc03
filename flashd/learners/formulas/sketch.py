"""A formula in the making: a short sum of terms, fitted to the target or to its log.

In logs, a product of powers is a sum too, so evolution need only find its factors.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import mul

import numpy as np

from flashd.backends import cpu
from flashd.backends.code import assemble
from flashd.evolution.shape import subtrees
from flashd.learners.formulas.constants import fitted
from flashd.programs.primitives import CONSTANT, DIV, EXP, LOG, MUL, SQRT, SQUARE, VARIABLE
from flashd.programs.program import Program, Programs, call, constant, weighted_sum
from flashd.staging.rows import Rows

_SNAP = 0.03  # an exponent this near to a multiple of a half is taken for it


@dataclass(frozen=True, eq=False)
class Sketch:
    terms: tuple[Program, ...]
    coefficients: np.ndarray  # of the terms, then the intercept
    error: float  # RMSE, as a share of a constant's
    size: int = 0


class Fitter:
    """Rows with the target as a sketch sees it, and least squares on them."""

    def __init__(self, rows: Rows, logarithmic: bool) -> None:
        self.rows = rows._replace(weights=rows.weights / (rows.weights.mean() or 1))
        self.logarithmic = logarithmic
        self._shares = self.rows.weights / len(rows.target)
        self._roots = np.sqrt(self._shares)
        self._mean = self._shares @ rows.target
        self._spread = np.linalg.norm((rows.target - self._mean) * self._roots) or 1.0
        self._target = (rows.target - self._mean) * self._roots / self._spread
        self._columns: dict[Program, tuple[np.ndarray, float, float]] = {}

    def _column(self, term: Program) -> tuple[np.ndarray, float, float]:
        """A term's weighted outputs with mean 0 and norm 1, then the mean and norm that it had."""
        if term not in self._columns:
            if len(self._columns) > 200:
                self._columns.clear()
            values = cpu.predict(assemble(Programs.of([term])), self.rows.features)
            mean = self._shares @ values
            centred = (values - mean) * self._roots
            norm = np.sqrt(centred @ centred)
            usable = 1e-9 * abs(mean) < norm < np.inf
            self._columns[term] = (
                (centred / norm, mean, norm) if usable else (0 * self._roots, 0, 1)
            )
        return self._columns[term]

    def _design(self, terms: Sequence[Program]) -> tuple[np.ndarray, np.ndarray]:
        design = np.array([self._column(term)[0] for term in terms]).reshape(-1, len(self._target))
        return design, design @ design.T + 1e-12 * np.eye(len(terms))

    def fit(self, terms: Sequence[Program]) -> Sketch:
        design, gram = self._design(terms)
        solution = np.linalg.solve(gram, design @ self._target)
        means, norms = np.array([self._column(term)[1:] for term in terms]).reshape(-1, 2).T
        slopes = solution * self._spread / norms
        error = float(np.linalg.norm(self._target - solution @ design))
        return Sketch(tuple(terms), np.append(slopes, self._mean - slopes @ means), error)

    def worth(self, terms: Sequence[Program]) -> np.ndarray:
        """How much the squared error would grow without each term."""
        design, gram = self._design(terms)
        inverse = np.linalg.inv(gram)
        return (inverse @ (design @ self._target)) ** 2 / inverse.diagonal()

    def projection(self, terms: Sequence[Program]) -> tuple[np.ndarray, np.ndarray]:
        """The residual, and the terms made orthonormal: both ready to be summed with weights."""
        design, gram = self._design(terms)
        basis = np.linalg.inv(np.linalg.cholesky(gram + 1e-9 * np.eye(len(terms)))) @ design
        residual = self._target - (basis @ self._target) @ basis
        unweigh = 1 / np.maximum(np.sqrt(self.rows.weights), 1e-12)
        return residual * unweigh / (residual.std() or 1), basis * unweigh

    def tuned(self, sketch: Sketch, iterations: int) -> Sketch:
        """With the constants inside its terms fitted too."""
        if not any(CONSTANT in term.ops for term in sketch.terms):
            return sketch
        args, at, terms = fitted(_sum(sketch), self.rows, iterations).args, 1, []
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
