"""Turns guesses into members that are fit to serve."""

from collections.abc import Sequence

import numpy as np

from flashd.fusion.members import Member
from flashd.laws.evidence import Effort
from flashd.laws.finishing import Finisher
from flashd.laws.form_fit import THOROUGH
from flashd.laws.law import Law
from flashd.laws.noise import EVEN, Noise, plausible_noises
from flashd.laws.problem import Guess, Problem
from flashd.laws.proof import likely_box, stays_above, widened
from flashd.laws.search import POLISH
from flashd.laws.shape import applied, number, product
from flashd.programs.literal import literal
from flashd.programs.monotone import held
from flashd.programs.primitives import CONSTANT, MAX, MIN
from flashd.programs.program import Program, call
from flashd.staging.job_data import JobData
from flashd.staging.precision import EXACT, spans_decades

# Errors, as shares of the target's spread: below which a formula may be a law, with a pole where
# the rows have none; and below which it is trusted to cross zero beyond the rows.
LAWLIKE, _TRUSTED = 0.03, 0.25
_ON_MANY_ROWS = Effort(starts=1, followed=1, iterations=8, least_gain=1e-4)
_LEAST_CLAMPED = 0.005  # of the rows
_FAR, _NEAR_ZERO, _FEW_ZEROS = 10.0, 3.0, 3  # in ranges; in RMSEs; rows, such as blanks
_NATS_AGAINST_A_FORM = 10.0  # for uneven noise, since plain least squares is what users expect


class Finishing:
    def __init__(self, data: JobData, problem: Problem) -> None:
        self._data, self._problem, observations = data, problem, problem.observations
        self.noises = self._plausible_noises()
        effort = POLISH if data.splits.learns_from_all else _ON_MANY_ROWS
        self._finisher = Finisher(
            problem,
            data.devices,
            self.noises,
            effort if problem.form.is_open else THOROUGH,
            leaves_out=data.splits.learns_from_all,
        )
        self._target_ends = observations.target.min(), observations.target.max()

    def members(
        self, guesses: Sequence[Guess], noise: Noise = EVEN, snapped: int = 0
    ) -> list[Member]:
        admitted = [each for each in map(self._problem.admitted, guesses) if each]
        return list(filter(None, map(self._member, self._finisher.laws(admitted, noise, snapped))))

    def clamped(self, guess: Guess) -> list[Guess]:
        """Held to the targets' range, at the ends where it overshoots on some rows: a kink."""
        outputs = self._finisher.predictions(self._problem.lowered(guess))
        low, high = self._target_ends
        (shape,) = guess.shapes
        for op, end, is_past in ((MIN, high, outputs > high), (MAX, low, outputs < low)):
            if is_past.mean() > _LEAST_CLAMPED:
                shape = product(applied(op, shape, number(float(end))))
        return [] if shape is guess.shapes[0] else [Guess((shape,))]

    def _plausible_noises(self) -> list[Noise]:
        data = self._data
        target = self._problem.observations.target
        is_open = self._problem.form.is_open
        if data.options.weighing or not (is_open or spans_decades(target)):
            return [EVEN]
        even, *uneven = plausible_noises(target)
        if not is_open:
            uneven = [each._replace(cost=each.cost + _NATS_AGAINST_A_FORM) for each in uneven]
        elif not (data.splits.learns_from_all or spans_decades(target)):
            # On many rows a rough formula is an approximation, and should be judged by its RMSE.
            uneven = [each._replace(most_scatter=2 * LAWLIKE) for each in uneven]
        return [even, *uneven]

    def _member(self, law: Law) -> Member | None:
        program, box = law.curve.fixed_at(law.curve.values), self._problem.observations.box
        if self._problem.form.is_open:
            may_have_a_pole = law.error < LAWLIKE or self._data.splits.learns_from_all
            if not (may_have_a_pole or stays_above(program, likely_box(box))):
                return None
            if (
                law.error > _TRUSTED
                and not self._data.splits.learns_from_all
                and self._is_biased(law)
            ):
                return None
            program = call(MAX, program, 0.0) if self._needs_a_floor(law, program) else program
        if self._data.directions.any():
            if (monotone := held(program, box, self._data.domain, self._data.directions)) is None:
                return None
            program = monotone
        if (size := literal(program).size) > self._problem.limits.max_size:
            return None
        return Member("formula", program, size, law=law)

    def _is_biased(self, law: Law) -> bool:
        """A rough formula of a large table is summed over its rows, and must get their total."""
        observations = self._problem.observations
        errors = (self._finisher.predictions(law.curve) - observations.target) / observations.spread
        bias = np.average(errors, weights=observations.weights)
        is_clamped = law.curve.program.ops[-1] in (MIN, MAX)
        return not (law.noise.power or is_clamped) and abs(bias) > law.error / np.sqrt(len(errors))

    def _needs_a_floor(self, law: Law, program: Program) -> bool:
        """At zero, for a target that is never negative. The nearer the targets come to it, and the
        less a formula is trusted, the further out it must be proved to stay above."""
        data, observations = self._data, self._problem.observations
        if not data.target.never_negative or (
            program.ops[-1] == MAX and program.ops[-2] == CONSTANT and program.args[-2] >= 0
        ):
            return False
        if law.error < EXACT or (law.error < LAWLIKE and law.has_pole):
            return self._finisher.predictions(law.curve).min() < -EXACT * observations.spread
        is_near_zero = data.target.low < _NEAR_ZERO * law.error * data.target.spread
        box, zeros = observations.box, np.count_nonzero(observations.target == 0)
        if (
            zeros > max(_FEW_ZEROS, _LEAST_CLAMPED * len(observations.target))
            or data.options.split_by
        ):
            box = box + np.multiply.outer([-_FAR, _FAR], box[1] - box[0])
        elif law.error > _TRUSTED or (is_near_zero and not law.noise.power):
            box = widened(box, _FAR)
        return not stays_above(program, box, 0.0)
