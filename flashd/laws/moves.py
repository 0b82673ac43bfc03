"""Random changes to a shape. New constants are left unknown, for the fit to place."""

from collections.abc import Callable, Sequence
from itertools import accumulate, repeat
from math import copysign, nan
from random import Random
from typing import NamedTuple

from flashd.laws.shape import (
    Call,
    Factor,
    Sum,
    Term,
    applied,
    every_term,
    inner_sums,
    product,
    unknown,
    with_values,
)
from flashd.programs import primitives as ops

type Factors = tuple[Factor, ...]

_POWERS = (-1.0, -1.0, -1.0, -1.0, 2.0, 2.0, 2.0, -2.0, 0.5, -0.5, 3.0, nan, nan)
_WRAPS = (0, 0, 0, 1, 1, 1, 1, 1, 2, 2, 2, 3)  # around a new factor


class Pieces(NamedTuple):
    """What shapes are made of. Listing something twice doubles its odds."""

    inputs: Sequence[Factors]
    functions: Sequence[int]
    leading: Sequence[Factors] = ()  # products that have the target's dimension


class Moves:
    def __init__(self, pieces: Pieces, random: Random) -> None:
        self._pieces, self._random = pieces, random
        self._choice, self._chance = random.choice, random.random
        self._known: list[Factors] = []  # the products in the shape that is being changed
        self._used: list[int] = []  # and its functions
        weighted: dict[Callable[[Sum], Sum], float] = {
            self._add_term: 3.0,
            self._toggle_constant: 1.0,
            self._drop_term: 1.0,
            self._add_factor: 3.0,
            self._replace_factor: 2.0,
            self._drop_factor: 1.0,
            self._change_power: 1.5,
            self._wrap_factors: 2.0,
            self._unwrap: 0.5,
            self._change_function: 0.3,
            self._wrap_terms: 1.0,
            self._scale_terms: 1.0,
            self._tie: 0.7,
            self._change_freedom: 0.5,
            self._repeat_term: 0.5,
            self._change_input: 0.5,
        }
        self._moves, self._odds = list(weighted), list(accumulate(weighted.values()))

    def fresh(self) -> Sum:
        self._known, self._used = [], []
        factors = self._new_factors()
        while self._chance() < 0.35:
            factors += self._new_factors()
        if self._pieces.leading and self._chance() < 0.6:
            factors = self._choice(self._pieces.leading) + factors * (self._chance() < 0.8)
        return Sum((unknown(*factors), *[unknown()] * (self._chance() < 0.4)))

    def changed(self, shape: Sum) -> Sum:
        products = [term.factors for term in every_term(shape) if term.factors]
        # A product of inputs that matters in one place most likely matters in another.
        groups = [each for each in products if len(each) > 1 and not any(map(_is_inner, each))]
        self._known = products + groups * 4
        self._used = [f.base.op for each in products for f in each if isinstance(f.base, Call)]
        return self._changed(shape)

    def _changed(self, shape: Sum) -> Sum:
        """By one move, on the whole or on a bracket inside it."""
        places = [
            (at, place, operand)
            for at, term in enumerate(shape.terms)
            for place, factor in enumerate(term.factors)
            for operand in range(len(inner_sums(factor.base)))
        ]
        if self._chance() * (1.3 + len(places) ** 0.5) < 1.3:
            move = self._random.choices(self._moves, cum_weights=self._odds)[0]
            return move(shape) if shape.terms else self.fresh()
        at, place, operand = self._choice(places)
        factor = shape.terms[at].factors[place]
        inner = inner_sums(factor.base)
        inner = _with(inner, operand, self._changed(inner[operand]))
        base = Call(factor.base.op, inner) if isinstance(factor.base, Call) else inner[0]
        changed = Factor(base, factor.power, factor.is_free)
        return _with_factors(shape, at, _with(shape.terms[at].factors, place, changed), False)

    def _monomial(self) -> Factors:
        factors = self._choice(self._pieces.inputs)
        while len(self._pieces.inputs) > 1 and self._chance() < 0.25:
            factors += _raised(self._choice(self._pieces.inputs), self._choice((1.0, -1.0)))
        return factors

    def _new_factors(self) -> Factors:
        is_reused = self._known and self._chance() < 0.25
        factors = self._choice(self._known) if is_reused else self._monomial()
        for _ in range(self._choice(_WRAPS)):
            factors = self._wrapped(factors)
        return factors

    def _wrapped(self, factors: Factors) -> Factors:
        draw = self._chance()
        if draw < 0.27:
            return _raised(factors, self._choice(_POWERS))
        if draw < 0.62 or not self._pieces.functions:
            return (_power(self._bracket(factors), self._choice((1.0, 1.0, *_POWERS))),)
        op = self._choice(self._used) if self._used and draw > 0.9 else None
        return self._called(
            op if op and op in self._pieces.functions else self._choice(self._pieces.functions),
            factors,
        )

    def _bracket(self, factors: Factors) -> Sum:
        draw = self._chance()
        if len(self._pieces.inputs) > 1 and draw < 0.3:
            other = self._monomial()
            second = unknown(*other) if draw < 0.15 else Term(other, self._choice((1.0, -1.0)))
            return Sum((Term(factors), second))
        if draw > 0.85 or (draw > 0.6 and isinstance(factors[0].base, Call)):
            return Sum((Term(), Term(factors, self._choice((1.0, -1.0, -1.0)))))
        return Sum((Term(factors), unknown()))

    def _called(self, op: int, factors: Factors) -> Factors:
        draw = self._chance()
        if ops.ARITY[op] == 2:
            other = unknown(*self._monomial() * (draw < 0.3))
            return (applied(op, product(*factors), Sum((other,))),)
        if op == ops.EXP:
            if draw < 0.75:
                return (applied(op, Sum((unknown(*factors),))),)
            return (Factor(self._saturation(factors), self._choice((1.0, -1.0))),)
        if op == ops.BARE_LOG and draw > 0.75:
            return (applied(op, self._saturation(factors)),)
        if op in (ops.BARE_LOG, ops.ABS):
            return (applied(op, self._bracket(factors) if draw < 0.4 else product(*factors)),)
        if draw < 0.15:
            return (applied(op, product(*factors)),)
        return (applied(op, Sum((unknown(*factors), *[unknown()] * (draw > 0.55)))),)

    def _saturation(self, factors: Factors) -> Sum:
        """What levels off, or switches over, has an exponential beside 1."""
        power = applied(ops.EXP, Sum((unknown(*factors),)))
        return Sum((Term(), Term((power,), -1.0) if self._chance() < 0.6 else unknown(power)))

    def _term(self, shape: Sum) -> tuple[int, Factors]:
        at = int(self._chance() * len(shape.terms))
        return at, shape.terms[at].factors

    def _factor(self, shape: Sum, change: Callable[[Factor], Factors]) -> Sum:
        if not (held := [at for at, term in enumerate(shape.terms) if term.factors]):
            return self._add_factor(shape)
        factors = shape.terms[at := self._choice(held)].factors
        place = int(self._chance() * len(factors))
        return _with_factors(shape, at, _with(factors, place, *change(factors[place])))

    def _some(self, parts: tuple) -> tuple[tuple, tuple]:
        """At least one of the parts, and the rest."""
        shuffled = self._random.sample(parts, len(parts))
        count = len(parts) if self._chance() < 0.4 else 1 + int(self._chance() * len(parts))
        return tuple(shuffled[:count]), tuple(shuffled[count:])

    def _add_term(self, shape: Sum) -> Sum:
        is_led = self._pieces.leading and self._chance() < 0.3
        factors = self._choice(self._pieces.leading) if is_led else self._new_factors()
        return Sum((*shape.terms, unknown(*factors)))

    def _toggle_constant(self, shape: Sum) -> Sum:
        others = tuple(term for term in shape.terms if term.factors)
        return Sum(others if others and others != shape.terms else (*others, unknown()))

    def _drop_term(self, shape: Sum) -> Sum:
        return Sum(_with(shape.terms, self._term(shape)[0])) if len(shape.terms) > 1 else shape

    def _repeat_term(self, shape: Sum) -> Sum:
        """Like one that it has, with other constants or other inputs."""
        twin = Sum((unknown(*map(_forgotten, self._term(shape)[1])),))
        return Sum(
            shape.terms
            + (twin if "?^" in twin.key or ":?)^" in twin.key else self._changed(twin)).terms
        )

    def _add_factor(self, shape: Sum) -> Sum:
        at, factors = self._term(shape)
        return _with_factors(shape, at, factors + self._new_factors())

    def _replace_factor(self, shape: Sum) -> Sum:
        return self._factor(shape, lambda _: self._new_factors())

    def _drop_factor(self, shape: Sum) -> Sum:
        return self._factor(shape, lambda _: ())

    def _change_power(self, shape: Sum) -> Sum:
        def change(factor: Factor) -> Factors:
            if self._chance() < 0.3 and not factor.is_free:
                return (Factor(factor.base, factor.power, True),)
            return (_power(factor.base, self._choice((1.0, *_POWERS))),)

        return self._factor(shape, change)

    def _change_input(self, shape: Sum) -> Sum:
        return self._factor(
            shape, lambda old: _raised(self._monomial(), nan if old.is_free else old.power)
        )

    def _change_function(self, shape: Sum) -> Sum:
        def change(factor: Factor) -> Factors:
            op = self._choice(self._pieces.functions or (ops.ADD,))
            if not isinstance(factor.base, Call) or ops.ARITY[op] != len(factor.base.operands):
                return self._wrapped((factor,))
            return (Factor(Call(op, factor.base.operands), factor.power, factor.is_free),)

        return self._factor(shape, change)

    def _unwrap(self, shape: Sum) -> Sum:
        return self._factor(
            shape, lambda old: (Factor(self._choice(inner_sums(old.base) or (old.base,))),)
        )

    def _wrap_factors(self, shape: Sum) -> Sum:
        at, factors = self._term(shape)
        if not factors:
            return self._add_factor(shape)
        chosen, rest = self._some(factors)
        for _ in range(self._choice((1, 1, 1, 2, 2, 3))):
            chosen = self._wrapped(chosen)
        return _with_factors(shape, at, rest + chosen)

    def _wrap_terms(self, shape: Sum) -> Sum:
        chosen, rest = self._some(shape.terms)
        inner = Sum(
            tuple(Term(each.factors, nan, True) if each.is_free else each for each in chosen)
        )
        return Sum((*rest, unknown(*self._wrapped((Factor(inner),)))))

    def _scale_terms(self, shape: Sum) -> Sum:
        chosen, rest = self._some(shape.terms)
        return Sum((*rest, Term((Factor(Sum(chosen)), *self._new_factors()))))

    def _tie(self, shape: Sum) -> Sum:
        """Two terms share one coefficient, and whatever factors they have in common."""
        if len(shape.terms) < 2:
            return shape
        first, second, *rest = self._random.sample(shape.terms, len(shape.terms))
        shared = {each.key for each in first.factors} & {each.key for each in second.factors}
        own = [tuple(f for f in term.factors if f.key not in shared) for term in (first, second)]
        ratio = second.coefficient / (first.coefficient or 1)
        is_free = bool(shared) and self._chance() < 0.5
        pair = Sum((Term(own[0]), Term(own[1], ratio if is_free else copysign(1, ratio), is_free)))
        common = (each for each in first.factors if each.key in shared)
        return Sum((*rest, Term((*common, Factor(pair)), first.coefficient, first.is_free)))

    def _change_freedom(self, shape: Sum) -> Sum:
        at, factors = self._term(shape)
        old = shape.terms[at]
        coefficient = copysign(1, old.coefficient) if old.is_free else old.coefficient
        return Sum(_with(shape.terms, at, Term(factors, coefficient, not old.is_free)))


def _with(parts: tuple, at: int, *new: object) -> tuple:
    return (*parts[:at], *new, *parts[at + 1 :])


def _with_factors(shape: Sum, at: int, factors: Factors, changes_scale: bool = True) -> Sum:
    old = shape.terms[at]
    coefficient = nan if old.is_free and changes_scale else old.coefficient
    return Sum(_with(shape.terms, at, Term(factors, coefficient, old.is_free)))


def _is_inner(factor: Factor) -> bool:
    return not isinstance(factor.base, int)


def _power(base: int | Call | Sum, power: float) -> Factor:
    return Factor(base, power, power != power)


def _raised(factors: Factors, power: float) -> Factors:
    if len(factors) == 1 and isinstance(factors[0].base, int) and factors[0].key.endswith("^1.0"):
        return (_power(factors[0].base, power),)
    return factors if power == 1 else (_power(product(*factors), power),)


def _forgotten(factor: Factor) -> Factor:
    return with_values(product(factor), repeat(nan)).terms[0].factors[0]
