"""All that a search for a law is given, and how it judges guesses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from flashd.laws.dimensions import Dimensions
from flashd.laws.evidence import Effort, Evidence, Fitted
from flashd.laws.form import Form
from flashd.laws.limits import Limits
from flashd.laws.lowering import Parametric
from flashd.laws.moves import Factors, Pieces
from flashd.laws.normal import normal
from flashd.laws.observations import Observations
from flashd.laws.prior import ONE_OUTSIDE, Prior
from flashd.laws.proof import stays_above, widened
from flashd.laws.shape import Factor, Sum, Term, every_factor, with_values
from flashd.programs import primitives as ops

_USUAL_FUNCTIONS = (
    *(ops.EXP,) * 12,
    *(ops.BARE_LOG, ops.SIN) * 4,
    *(ops.COS, ops.TANH) * 2,
    ops.MIN,
    ops.MAX,
)
_FURTHER_FUNCTIONS = (ops.ABS, ops.TAN, ops.ATAN, ops.BARE_ASIN, ops.ACOS, ops.ERF)  # if asked for
_FAR_FROM_ZERO = 2.0  # ranges
# Nats for a pole within the inputs' ranges, which a law of several may have, and for one near them.
_POLE_WITHIN, _POLE_NEAR = 15.0, 2.0


class Guess(NamedTuple):
    shapes: tuple[Sum, ...]  # one for each unknown function
    values: tuple[float, ...] = ()  # of the form's own constants

    @property
    def key(self) -> str:
        return "".join(shape.key for shape in self.shapes)

    def at(self, values: Sequence[float]) -> Guess:
        """With those values for all its constants."""
        rest = iter(values[len(self.values) :])
        shapes = tuple(with_values(shape, rest) for shape in self.shapes)
        return Guess(shapes, tuple(values[: len(self.values)]))

    def normal(self) -> Guess:
        return Guess(tuple(map(normal, self.shapes)), self.values)


class Candidate(NamedTuple):
    guess: Guess
    misfit: float
    cost: float  # of its shape, its constants' digits and its poles

    @property
    def nats(self) -> float:
        return self.misfit + self.cost


@dataclass(frozen=True)
class Problem:
    observations: Observations
    form: Form
    limits: Limits
    dimensions: Dimensions | None = None

    @cached_property
    def prior(self) -> Prior:
        if not self.form.is_open:
            return Prior(max((len(use.operands or ()) for use in self.form.uses), default=1), 0.0)
        origins, distances = {}, {}
        for column, (low, high) in enumerate(self.observations.box.T.tolist()):
            if high > low and (distance := max(low, -high) / (high - low)) > _FAR_FROM_ZERO:
                step = 10.0 ** math.floor(math.log10(high - low))
                start = float(f"{math.floor(low / step) * step:.15g}")
                shifted = normal(Sum((Term((Factor(column),)), Term((), -start))))
                origins[shifted.key], distances[column] = shifted, math.log(distance)
        return Prior(len(self.observations.features), ONE_OUTSIDE, origins, distances)

    def pieces(self, function: int) -> Pieces:
        """For one of the form's unknown functions."""
        given, defined = self.limits.functions, list(self.form.defined)
        functions = [op for op in _USUAL_FUNCTIONS if given is None or _protected(op) in given]
        functions += [op for op in _FURTHER_FUNCTIONS if _protected(op) in (given or ())] * 4
        functions += defined * 12
        if not self.form.is_open:
            count = next(
                len(use.operands or ()) for use in self.form.uses if use.function == function
            )
            return Pieces([(Factor(at),) for at in range(count)], functions)
        inputs = [(Factor(column),) for column in range(len(self.observations.features))]
        inputs += [(Factor(each),) for each in self.prior.origins.values()]
        plain, leading = self._groups
        return Pieces(inputs * (1 + len(plain) // len(inputs)) + plain * 2, functions, leading)

    @cached_property
    def _groups(self) -> tuple[list[Factors], list[Factors]]:
        return self.dimensions.groups() if self.dimensions else ([], [])

    def admitted(self, guess: Guess) -> Guess | None:
        """Dimensionally sound, or None if it is past the limits."""
        if not all(map(self.limits.allows, guess.shapes)):
            return None
        if self.dimensions and self.form.is_open:
            sound = Guess(tuple(map(self.dimensions.sound, guess.shapes)))
            return guess if sound.key == guess.key else sound
        return guess

    def cost(self, guess: Guess) -> float:
        units = self.dimensions.cost(*guess.shapes) if self.dimensions and self.form.is_open else 0
        return self.prior.cost(guess.shapes) + units

    def has_room_for(self, guess: Guess) -> bool:
        curve = self.lowered(guess)
        return 2 * len(curve.program) <= self.limits.max_size or self.limits.has_room_for(curve)

    def lowered(self, guess: Guess) -> Parametric:
        return self.form.lowered(*guess)

    def fitted(
        self,
        guesses: Sequence[Guess],
        evidence: Evidence,
        effort: Effort,
        rng: np.random.Generator | None = None,
    ) -> Fitted:
        return evidence.fitted(list(map(self.lowered, guesses)), effort, rng, self.form.limits)

    def poles(self, guess: Guess) -> tuple[float, bool]:
        """Their cost, and whether one may lie within the inputs' ranges."""
        factors = (each for shape in guess.shapes for each in every_factor(shape))
        if self.form.is_open and not any(map(self._may_fail, factors)):
            return 0.0, False
        curve, box = self.form.lowered(*guess, as_written=True), self.observations.box
        program = curve.fixed_at(curve.values)
        if stays_above(program, widened(box, 0.5)):
            return 0.0, False
        return (_POLE_NEAR, False) if stays_above(program, box) else (_POLE_WITHIN, True)

    def _may_fail(self, factor: Factor) -> bool:
        base = factor.base
        if isinstance(base, int) and self.observations.box[0, base] > 0:
            return False
        is_total = getattr(base, "op", ops.EXP) in (
            ops.EXP,
            ops.SIN,
            ops.COS,
            ops.TANH,
            ops.MIN,
            ops.MAX,
            ops.ABS,
        )
        return not is_total or factor.is_free or factor.power < 0 or factor.power % 1 != 0


def _protected(op: int) -> int:
    return ops.BY_OP[op].bare_form_of or op
