"""A model, from its raw columns to its results, in the operations of a `Machine`."""

import math
from collections.abc import Sequence
from functools import cache, partial, reduce

import numpy as np

from flashd.model.contents import LEAST_LOG_ODDS
from flashd.model.export.lowered_features import Features
from flashd.model.export.machine import Machine
from flashd.model.export.subject import Subject
from flashd.programs import primitives as ops
from flashd.programs.expression import Call, Expression, Product, Sum, Symbol, bottom_up

# Databases and spreadsheets stop at an infinity, and PostgreSQL at an underflow too.
_TINY, _EXPONENTS = 1e-100, (-300.0, 700.0)
_ERF_DEGREE = 16


def results_of[V](subject: Subject, machine: Machine[V]) -> dict[str, V]:
    """By the names that `flashctl predict` gives them."""
    model, lowering = subject.model, _Lowering(subject, machine)
    values = [lowering.value_of(each) for each in subject.formulas]
    if not model.classes:
        names = [f"prediction_{each}" for each in model.targets] if values[1:] else ["prediction"]
        return dict(zip(names, values, strict=True))
    scores = list(map(machine.shared, values))
    scores = scores if scores[1:] else [machine.shared(machine.sum([(-1, scores[0])])), *scores]
    odds = [machine.shared(lowering.logistic(each)) for each in scores]
    total = machine.shared(machine.sum([(1, each) for each in odds]))
    likeliest = lowering.place_of_largest(
        [(each, machine.number(at)) for at, each in enumerate(odds)]
    )
    labels: Sequence[float] | Sequence[str] = model.class_names
    if model.classes_are_numbers:
        labels = [float(each) for each in model.classes]
    chances = (machine.product([each], [total]) for each in odds)
    names = [f"probability_{each}" for each in model.class_names]
    return {
        "prediction": machine.look_up(likeliest, labels),
        **dict(zip(names, chances, strict=True)),
    }


class _Lowering[V]:
    def __init__(self, subject: Subject, machine: Machine[V]) -> None:
        self._machine, self._features = machine, Features(subject, machine)
        self._values: dict[Expression, V] = {}
        self._doubtful: set[Expression] = set()  # that may be undefined

    def value_of(self, formula: Expression) -> V:
        nodes = bottom_up(formula)
        seen: set[Expression] = set()
        shared: set[Expression] = set()
        for part in (part for node in nodes for part in node.parts):
            (shared if part in seen else seen).add(part)
        for node in (each for each in nodes if each not in self._values):
            if self._doubtful.intersection(node.parts):
                self._doubtful.add(node)
            value = self._lowered(node)
            self._values[node] = self._machine.shared(value) if node in shared else value
        value = self._values[formula]
        return (
            self._machine.or_else(value, self._machine.number(0))
            if formula in self._doubtful
            else value
        )

    def logistic(self, score: V) -> V:
        machine = self._machine
        power = machine.call("min", machine.sum([(-1, score)]), machine.number(-LEAST_LOG_ODDS / 2))
        odds = machine.call("exp", machine.call("max", power, machine.number(_EXPONENTS[0])))
        return machine.product([], [machine.sum([(1, odds)], 1)])

    def place_of_largest(self, entries: Sequence[tuple[V, V]]) -> V:
        """Of values, each with its place. The first wins a tie."""
        machine = self._machine
        while entries[1:]:
            winners = [
                (
                    machine.shared(machine.if_below(a, b, b, a)),
                    machine.shared(machine.if_below(a, b, second, first)),
                )
                for (a, first), (b, second) in zip(entries[::2], entries[1::2], strict=False)
            ]
            entries = [*winners, *entries[2 * len(winners) :]]
        return entries[0][1]

    def _lowered(self, node: Expression) -> V:
        machine, values = self._machine, self._values
        if isinstance(node, Symbol):
            return self._features.value_of(node.index)
        if isinstance(node, Sum):
            return machine.sum(
                [(weight, values[term]) for term, weight in node.terms.items()], node.constant
            )
        if isinstance(node, Product):
            sides: tuple[list[V], list[V]] = [], []
            for base, exponent in node.factors.items():
                value = self._off_zero(base) if exponent < 0 else values[base]
                if exponent % 1:
                    value = self._within(node, base, value, 0, math.inf)
                sides[exponent < 0].append(self._raised(value, abs(exponent)))
            return machine.product(*sides)
        assert isinstance(node, Call)
        return self._called(node)

    def _raised(self, value: V, exponent: float) -> V:
        if exponent == 0.5:
            return self._machine.call("sqrt", value)
        return (
            value
            if exponent == 1
            else self._machine.call("pow", value, self._machine.number(exponent))
        )

    def _called(self, node: Call) -> V:
        machine, name, (operand, *others) = self._machine, ops.BY_OP[node.op].name, node.operands
        value = self._values[operand]
        if node.op in (ops.MIN, ops.MAX):
            return self._extreme(node, name)
        if node.op == ops.ERF:
            return self._erf(machine.shared(value))
        if node.op == ops.POW:
            return self._power(node, operand, *others)
        if node.op == ops.EXP:
            for pick, bound, reach in zip(
                ("max", "min"), _EXPONENTS, (operand.low, operand.high), strict=True
            ):
                if not abs(reach) <= abs(bound):
                    value = self._bounded(operand, value, pick, bound)
        elif node.op == ops.BARE_LOG and not operand.low > 0:
            value = self._within(node, operand, self._off_zero(operand), 0, math.inf)
            at_zero = machine.number(-1 / _TINY)
            return self._at_zero(self._values[operand], at_zero, machine.call(name, value))
        elif node.op in (ops.BARE_ASIN, ops.ACOS):
            value = self._within(node, operand, value, -1, 1)
        return machine.call(name, value)

    def _extreme(self, node: Call, name: str) -> V:
        """It ignores an operand that is undefined."""
        machine = self._machine
        doubtful = [each in self._doubtful for each in node.operands]
        values = [self._values[each] for each in node.operands]
        if any(doubtful):
            values = list(map(machine.shared, values))
            any_defined = machine.shared(
                values[doubtful.index(False)]
                if not all(doubtful)
                else reduce(machine.or_else, values)
            )
            values = [
                machine.or_else(v, any_defined) if own else v
                for v, own in zip(values, doubtful, strict=True)
            ]
        if not all(doubtful):
            self._doubtful.discard(node)
        return reduce(partial(machine.call, name), values)

    def _power(self, node: Call, base: Expression, exponent: Expression) -> V:
        """A negative base needs a whole exponent."""
        machine, power = self._machine, self._machine.shared(self._values[exponent])
        value = machine.shared(self._values[base] if exponent.low > 0 else self._off_zero(base))
        if not (base.low >= 0 or (exponent.low == exponent.high and exponent.low % 1 == 0)):
            guarded = self._within(node, base, value, 0, math.inf)
            value = machine.if_below(machine.call("floor", power), power, guarded, value)
        return machine.call("pow", value, power)

    def _erf(self, value: V) -> V:
        machine, (one, zero) = self._machine, map(self._machine.number, (1, 0))
        size = machine.shared(machine.call("min", machine.call("abs", value), machine.number(7)))
        near = machine.shared(machine.product([], [machine.sum([(0.5, size)], 1)]))
        first, *rest = _erfc_polynomial()
        centred = machine.shared(machine.sum([(1, near)], -0.6))
        series = machine.sum(
            [(each, self._raised(centred, at)) for at, each in enumerate(rest, 1)], first
        )
        tail = machine.product(
            [series, machine.call("exp", machine.sum([(-1, machine.product([size, size]))]))]
        )
        sign = machine.if_below(value, zero, machine.number(-1), one)
        return machine.sum(
            [(1, machine.product([sign, machine.sum([(-1, tail)], 1)])), (0.0, value)]
        )

    def _bounded(self, node: Expression, value: V, pick: str, bound: float) -> V:
        """What is undefined stays so."""
        machine, limit = self._machine, self._machine.number(bound)
        if node not in self._doubtful:
            return machine.call(pick, value, limit)
        value = machine.shared(value)
        return machine.if_below(
            *((value, limit) if pick == "max" else (limit, value)), limit, value
        )

    def _off_zero(self, node: Expression) -> V:
        if node.low > 0 or node.high < 0:
            return self._values[node]
        value = self._machine.shared(self._values[node])
        return self._at_zero(value, self._machine.number(_TINY), value)

    def _at_zero(self, value: V, then: V, otherwise: V) -> V:
        machine = self._machine
        return machine.if_below(machine.call("abs", value), machine.number(1e-300), then, otherwise)

    def _within(self, user: Expression, node: Expression, value: V, low: float, high: float) -> V:
        """Undefined outside those bounds."""
        machine = self._machine
        if not node.low >= low:
            self._doubtful.add(user)
            value = machine.if_below(
                value := machine.shared(value), machine.number(low), None, value
            )
        if high < math.inf and not node.high <= high:
            self._doubtful.add(user)
            value = machine.if_below(
                machine.number(high), value := machine.shared(value), None, value
            )
        return value


@cache
def _erfc_polynomial() -> list[float]:
    """erfc(x) exp(x**2), in powers of 1/(1 + x/2) - 0.6, to about 1e-13 from 0 to 7."""
    from scipy.special import erfcx

    centred = np.polynomial.chebyshev.chebpts1(200) * 0.4
    return np.polynomial.polynomial.polyfit(
        centred, erfcx(2 / (centred + 0.6) - 2), _ERF_DEGREE
    ).tolist()
