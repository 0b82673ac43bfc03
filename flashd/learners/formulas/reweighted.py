"""Formulas under a loss that is not squared.

Near a formula's scores any loss is like a weighted squared error of working targets. So the
searches for sketches and for laws go on unchanged, near the lane's best formula. What they find
is then fitted by Newton's method, and judged by the loss itself.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from flashd.backends.code import assemble
from flashd.fusion.members import Member
from flashd.laws.evidence import Effort, Evidence
from flashd.laws.finishing import Finisher
from flashd.laws.law import Law
from flashd.laws.noise import EVEN, Noise
from flashd.laws.observations import Observations
from flashd.laws.problem import Guess, Problem
from flashd.laws.shape import Sum, Term
from flashd.learners.formulas.finishing import Finishing
from flashd.programs.program import Program, Programs, constant
from flashd.staging.job_data import JobData
from flashd.staging.rows import Rows

_ONE_STEP = Effort(starts=1, followed=1, iterations=2, least_gain=1e-4)
_STEPS, _STEPS_OF_A_FORM = 6, 200
_ROUNDING = 1e-7  # of the baseline's error: a closer fit says no more
_MOST_LEVERAGE = 0.9
_A_TRACE = 1e-3  # that an intercept starts from
_RIDGE, _LINEAR_STEPS, _MOST_LINEAR_FEATURES = 1.0, 6, 512


class Reweighing:
    """Some rows, and their working targets near any scores."""

    def __init__(self, data: JobData, rows: Rows) -> None:
        self._data, self._rows, self.aim = data, rows, data.aim(rows)

    def scores(self, program: Program | None) -> np.ndarray:
        """Standardised. None stands for the best constant."""
        centre, spread = self._data.target.scale
        code = assemble(Programs.of([program or constant(centre)]))
        return (self._data.devices.predict(code, self._rows.features) - centre) / spread

    def rows_near(self, scores: np.ndarray) -> Rows:
        return self._near(scores)[0]

    def rows_near_a_line(self) -> Rows:
        features = self._rows.features[:_MOST_LINEAR_FEATURES]
        return self.rows_near(self.aim.linear_scores(features, _RIDGE, _LINEAR_STEPS))

    def problem_near(self, scores: np.ndarray, problem: Problem) -> Problem:
        """Where targets count events, the loss itself gives the error bars."""
        rows, curvature = self._near(scores)
        sigma = float(np.sqrt(self._data.plan.loss.dispersion / curvature)) or None
        given = problem.observations
        return replace(
            problem, observations=Observations(*rows[:3], given.box, sigma, given.copies)
        )

    def _near(self, scores: np.ndarray) -> tuple[Rows, float]:
        (targets, weights), (centre, spread) = self.aim.working(scores), self._data.target.scale
        usual = float(weights.mean()) or 1.0
        targets = np.nan_to_num(targets, posinf=0, neginf=0) * spread + centre
        return self._rows._replace(target=targets, weights=weights / usual + 1e-12), usual


class ReweightedFinishing(Finishing):
    def __init__(self, data: JobData, problem: Problem) -> None:
        super().__init__(data, problem)
        given = problem.observations
        self._reweighing = Reweighing(data, Rows(given.features, given.target, given.weights))

    def members(
        self, guesses: Sequence[Guess], noise: Noise = EVEN, snapped: int = 0
    ) -> list[Member]:
        if self._data.plan.loss.name == "poisson" and self._problem.form.is_open:
            guesses = list(map(_with_intercept, guesses))
        with np.errstate(all="ignore"):
            laws = (self._law(each) for each in map(self._problem.admitted, guesses) if each)
            return list(filter(None, map(self._member, filter(None, laws))))

    def clamped(self, guess: Guess) -> list[Guess]:
        return []

    def _plausible_noises(self) -> list[Noise]:
        return [EVEN]

    def _is_biased(self, law: Law) -> bool:
        return False

    def _law(self, guess: Guess) -> Law | None:
        problem, reweighing, devices = self._problem, self._reweighing, self._data.devices
        curve = problem.lowered(guess)

        def scores_at(values: np.ndarray) -> np.ndarray:
            return reweighing.scores(curve.fixed_at(values))

        def proposed(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
            evidence = Evidence(reweighing.problem_near(scores, problem).observations, devices)
            fitted = evidence.fitted(
                [curve._replace(values=values)], _ONE_STEP, None, problem.form.limits
            )
            return fitted.values[0]

        steps = (
            _STEPS if problem.form.is_open and not self._data.splits.is_whole else _STEPS_OF_A_FORM
        )
        values = reweighing.aim.minimised(curve.values, scores_at, proposed, most_steps=steps)
        if not np.isfinite(scores := scores_at(values)).all():
            return None
        finisher = Finisher(
            reweighing.problem_near(scores, problem),
            devices,
            [EVEN],
            _ONE_STEP._replace(iterations=0),
            False,
        )
        return next(map(self._judged, finisher.laws([guess.at(values.tolist())])), None)

    def _judged(self, law: Law) -> Law:
        """By the loss, since the working targets of two formulas differ."""
        chosen = self._data.plan.loss
        aim = self._reweighing.aim
        count = self._problem.observations.count
        total = aim.total(self._reweighing.scores(law.curve.fixed_at(law.curve.values)))
        mean = total / aim.weights.sum() / chosen.baseline + _ROUNDING**chosen.likelihood.power
        misfit = count * float(np.log(chosen.likelihood.surprise(mean)))
        leverage = min(len(law.curve.values) / count, _MOST_LEVERAGE) * self._data.splits.is_whole
        return replace(
            law,
            nats=law.nats - law.misfit + misfit,
            misfit=misfit,
            error=float(np.sqrt(mean)),
            chi_squared=None,
            optimism=1 / (1 - leverage),
        )


def _with_intercept(guess: Guess) -> Guess:
    """Through which its predicted counts add up to the real ones."""
    (shape,) = guess.shapes
    if not all(term.factors for term in shape.terms):
        return guess
    return Guess((Sum((*shape.terms, Term((), _A_TRACE, is_free=True))),))
