"""The shapes that one plainer constant would give: nothing, a whole number, a fraction, pi."""

from collections.abc import Iterator
from itertools import count
from math import copysign

import numpy as np

from flashd.laws.prior import NUMBERS, POWERS
from flashd.laws.problem import Guess
from flashd.laws.rounding import covariance_from
from flashd.laws.shape import Call, Factor, Sum, Term, inner_sums

_REACH = 4.0  # standard errors. Whether a change is worth it is for the evidence to say.
_NUMBERS, _POWERS = np.array([0.0, *NUMBERS]), np.array([0.0, *POWERS])


def plainer_guesses(guess: Guess, information: np.ndarray) -> Iterator[Guess]:
    errors = np.sqrt(covariance_from(information).diagonal())[len(guess.values) :]
    for at, shape in enumerate(guess.shapes):
        for plainer in _snapped(shape, errors):
            shapes = (*guess.shapes[:at], plainer, *guess.shapes[at + 1 :])
            yield Guess(shapes, guess.values).normal()
        errors = errors[shape.key.count("?") :]


def _snapped(shape: Sum, errors: np.ndarray) -> Iterator[Sum]:
    for place, (value, is_power) in enumerate(_free_constants(shape)):
        plain = _POWERS if is_power else _NUMBERS * copysign(1, value)
        distances = np.abs(plain - value)
        near = np.flatnonzero(distances <= _REACH * errors[place] + 1e-4 * abs(value))
        # The lists begin with the cheapest.
        for choice in dict.fromkeys([*near[:2], *near[distances[near].argsort()[:1]]]):
            yield _fixed(shape, place, float(plain[choice]))


def _free_constants(shape: Sum) -> Iterator[tuple[float, bool]]:
    for term in shape.terms:
        if term.is_free:
            yield term.coefficient, False
        for factor in term.factors:
            if factor.is_free:
                yield factor.power, True
            for inner in inner_sums(factor.base):
                yield from _free_constants(inner)


def _fixed(shape: Sum, place: int, value: float) -> Sum:
    places = count()

    def of_sum(part: Sum) -> Sum:
        return Sum(tuple(map(of_term, part.terms)))

    def of_term(term: Term) -> Term:
        if term.is_free and next(places) == place:
            return Term(term.factors, value)
        return Term(tuple(map(of_factor, term.factors)), term.coefficient, term.is_free)

    def of_factor(factor: Factor) -> Factor:
        if factor.is_free and next(places) == place:
            return Factor(factor.base, value)
        base = factor.base
        if isinstance(base, Call):
            base = Call(base.op, tuple(map(of_sum, base.operands)))
        return Factor(of_sum(base) if isinstance(base, Sum) else base, factor.power, factor.is_free)

    return of_sum(shape)
