"""A line of formula instances, each going on from the sketches and the laws of the last one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from flashd.backends.frame import Frame
from flashd.fusion.front import formula_member
from flashd.fusion.judge import Judge
from flashd.fusion.members import Member
from flashd.laws.conversion import shape_of
from flashd.laws.noise import EVEN, Noise
from flashd.laws.problem import Guess, Problem
from flashd.laws.proof import likely_box, stays_above
from flashd.learners.formulas.finishing import LAWLIKE, Finishing
from flashd.learners.formulas.laws import LawState, advanced, worth_finishing
from flashd.learners.formulas.linear import linear_formulas
from flashd.learners.formulas.reweighted import Reweighing, ReweightedFinishing
from flashd.learners.formulas.search import SHORTLIST, FormulaSearch, Ground
from flashd.learners.formulas.sketch import Sketch
from flashd.learners.instance import Instance
from flashd.learners.learner import Outcome
from flashd.programs.primitives import MAX
from flashd.programs.program import Program, call, constant
from flashd.programs.reference import evaluate, evaluate_all
from flashd.staging.job_data import JobData
from flashd.staging.knowledge import Knowledge, on_first
from flashd.staging.precision import spans_decades
from flashd.staging.rows import Rows
from flashd.staging.screening import Clues
from flashd.staging.views import offset_of

_LAW_ROWS, _FORM_ROWS = 256, 1024  # that the search for a law sees
_SIGN_ROWS = 2048  # that show where a sketch has a kink
_A_TRACE = 1e-9  # in place of 0, which would be a fixed constant
_LINES_AT = 2  # instances, when the working targets have settled
_SNAPPED = 2  # of an instance's best formulas, if they are lawlike
# Bounds on one formula's last fit: on its node-rows, and on the cells of its derivatives.
_REFIT_ROWS = 2**20  # that are encoded, for all of a target's classes together
_REFIT_CELL_BYTES = 32  # in all their float64 copies, which must fit the memory of one block
_PASSES = 2  # of least squares, that a fit under another loss is worth
_REFIT_WORK, _REFIT_CELLS = 50_000_000, 2**21


@dataclass(frozen=True)
class FormulaLane:
    logarithmic: bool
    lawlike: bool = True  # sketch as for an exact law: few rows, plain constants, smooth functions
    steps: int = 0  # terms that the next instance evolves
    law_steps: int = 0  # batches of shapes that it fits
    sketches: tuple[Sketch, ...] = ()
    laws: LawState = field(default_factory=LawState)
    # Errors are those of its best finished formula, so they compare whether it is in logs or not.
    errors: tuple[float, ...] = ()  # on the training rows, after each instance
    validation_error: float = 1.0
    nats: float = float("inf")  # of its best law
    noise: Noise = EVEN  # that this law leaves
    anchor: Program | None = None  # its best formula, near which a loss is taken for squared
    turns: int = 0  # its instances, and those that it sat out


class FormulaInstances:
    def __init__(
        self,
        data: JobData,
        knowledge: Knowledge,
        training: Judge,
        validation: Judge,
        known: Sequence[Program],
    ) -> None:
        self._data, self._knowledge = data, knowledge
        self._training, self._validation = training, validation
        plan, rows = data.plan, training.rows
        self._problem = knowledge.problem
        self._finishing_of = Finishing if data.loss.is_squared else ReweightedFinishing
        self._finishing = self._finishing_of(data, self._problem)
        self._reweighing = None if data.loss.is_squared else Reweighing(data, rows)
        self.noises = self._finishing.noises
        self._known = known
        self._linear: list[Program] = []
        if knowledge.form.is_open and data.options.allows("add", "mul"):
            self._linear = self._lines(data.sample)
        # Beside a large offset, no fit could feel the rest of a formula.
        self._offset = offset_of(plan.target.low, plan.target.high)
        inputs = evaluate_all(plan.natural, rows.features)
        lowered = rows._replace(features=inputs, target=rows.target - self._offset)
        self.spans_decades = data.loss.is_squared and spans_decades(lowered.target)
        self._ground = Ground(
            lowered,
            data.devices,
            Clues(inputs) if len(inputs) > 2 * SHORTLIST else None,
            knowledge.limits.max_size,
            self._is_tame,
            data.directions_of(plan.natural, self._problem.observations.box),
        )

    def least_squares(self) -> list[Member]:
        """Held above zero if the target is. An exact one is trusted to cross it."""
        members = [formula_member("least squares", each) for each in self._linear]
        if not self._data.target.never_negative or any(map(self._training.is_exact, members)):
            return members
        return [formula_member(each.name, call(MAX, each.program, 0.0)) for each in members]

    def run(self, lane: FormulaLane, instance: Instance) -> Outcome:
        lane = replace(lane, turns=lane.turns + 1)
        if not (lane.steps or lane.law_steps):
            return Outcome(lane, ())
        with np.errstate(all="ignore"):
            ground, problem, laws = self._setting(lane)
            sketches, programs = (
                self._sketched(lane, ground, instance) if lane.steps else (lane.sketches, [])
            )
            if not lane.errors and self._problem.form.is_open:
                mean = constant(self._data.target.centre + _A_TRACE * self._data.target.spread)
                programs += [mean, *self._known, *self._linear[:1]]
            seeds = [
                self._guess(each) for each in programs if len(each) < 4 * self._ground.max_size
            ]
            if lane.law_steps:
                laws = advanced(
                    laws,
                    on_first(problem, _LAW_ROWS if problem.form.uses else _FORM_ROWS),
                    self._data.devices,
                    seeds,
                    lane.law_steps,
                    instance.afresh(),
                )
            formulas = self._finished(lane, laws, seeds)
        trained = min([*lane.errors[-1:], 1.0, *map(self._training.strict_error, formulas)])
        leading = (
            each.program for each in formulas if self._training.strict_error(each) == trained
        )
        validated = min([lane.validation_error, *map(self._validation.strict_error, formulas)])
        nats, noise = min(
            [(lane.nats, lane.noise), *((f.law.nats, f.law.noise) for f in formulas if f.law)]
        )
        after = replace(
            lane,
            sketches=sketches,
            laws=laws,
            errors=(*lane.errors, trained),
            validation_error=validated,
            nats=nats,
            noise=noise,
            anchor=next(leading, lane.anchor) if self._reweighing else None,
        )
        return Outcome(after, formulas)

    def _setting(self, lane: FormulaLane) -> tuple[Ground, Problem, LawState]:
        """As least squares. Under another loss the targets move, so laws are judged afresh."""
        if self._reweighing is None:
            return self._ground, self._problem, lane.laws
        problem = self._reweighing.problem_near(self._reweighing.scores(lane.anchor), self._problem)
        working = problem.observations
        rows = self._ground.rows._replace(
            target=working.target - self._offset, weights=working.weights
        )
        laws = lane.laws.afresh() if lane.law_steps else lane.laws
        return self._ground._replace(rows=rows), problem, laws

    def _lines(self, rows: Rows) -> list[Program]:
        with np.errstate(all="ignore"):
            if self._reweighing:
                rows = Reweighing(self._data, rows).rows_near_a_line()
            return linear_formulas(rows, self._data.directions)

    def refitted(self, formulas: Sequence[Member], rows: np.ndarray) -> dict[Member, Member]:
        """Those whose constants can learn from more rows than they have, as they then are."""
        data, known = self._data, len(self._problem.observations.target)
        rows = rows[: data.source.affordable(min(len(rows), _REFIT_ROWS // (data.classes or 1)))]
        if self._problem.form.is_open:
            rows = rows[: data.plan.block_bytes // (_REFIT_CELL_BYTES * (data.feature_count + 1))]
        if len(rows) <= known:
            return {}
        source = data.source.encoded_by(data.plan.encoding)
        problem = self._knowledge.problem_on(source.rows(rows, training=True))
        finishing_on = cache(lambda count: self._finishing_of(data, on_first(problem, count)))
        changed: dict[Member, Member] = {}
        for formula in formulas:
            law, is_open = formula.law, problem.form.is_open
            if law is None or (is_open and law.is_exact):
                continue
            most = min(_REFIT_WORK // len(formula.program), _REFIT_CELLS) // (
                len(law.curve.values) + 1
            )
            most //= 1 if data.loss.is_squared else _PASSES
            count = min(len(rows), 1 << most.bit_length() - 1) if is_open else len(rows)
            for member in (
                finishing_on(count).members([law.guess], law.noise) if count > known else ()
            ):
                if member.size == formula.size or not is_open:
                    changed[formula] = member
        return changed

    def _finished(self, lane: FormulaLane, laws: LawState, seeds: list[Guess]) -> list[Member]:
        """Where the search for a law sees every row, only what it has kept is worth finishing."""
        finishing, guesses = self._finishing, worth_finishing(lane.laws, laws)
        if (
            self._data.splits.learns_from_all
            and lane.law_steps
            and not self._data.options.is_constrained
        ):
            return finishing.members(guesses, laws.noise)
        if min(lane.errors, default=0) > LAWLIKE:
            seeds = [*seeds, *(each for seed in seeds for each in finishing.clamped(seed))]
        return finishing.members([*guesses, *seeds], laws.noise, _SNAPPED)

    def _sketched(
        self, lane: FormulaLane, ground: Ground, instance: Instance
    ) -> tuple[tuple[Sketch, ...], list[Program]]:
        """The front of sketches, and the programs of those that are new."""
        data = self._data
        known = [
            each.substituted(data.plan.from_natural) for each in self._known if not lane.errors
        ]

        def work(frame: Frame) -> FormulaSearch:
            search = FormulaSearch(ground, frame, lane.logarithmic, lane.lawlike, instance.afresh())
            search.run(
                lane.sketches,
                [each - self._offset if self._offset else each for each in known],
                lane.steps,
                with_lines=bool(self._reweighing) and len(lane.errors) == _LINES_AT,
            )
            return search

        sampled = data.sampled[: len(ground.rows.target)]
        search = data.on_rows("formulas", data.plan.natural, sampled, work)
        old, programs = {sketch.terms for sketch in lane.sketches}, []
        for sketch in (each for each in search.front if each.terms and each.terms not in old):
            program = search.fitter.program(sketch)
            if lane.logarithmic:  # which gave the target's size alone
                program *= (
                    np.sign(evaluate(program, ground.rows.features) @ ground.rows.target) or 1
                )
            program = (program + self._offset).substituted(data.plan.natural)
            programs.append(program)
            if lane.logarithmic and sketch.error > LAWLIKE:  # a rough product needs a constant term
                programs.append(program + _A_TRACE * data.target.spread)
        return tuple(search.front), programs

    def _guess(self, program: Program) -> Guess:
        return Guess((shape_of(program, self._problem.observations.features[:, :_SIGN_ROWS]),))

    def _is_tame(self, term: Program, may_have_a_pole: bool) -> bool:
        guess, problem = self._guess(term.substituted(self._data.plan.natural)), self._problem
        if not problem.limits.allows(*guess.shapes):
            return False
        curve = problem.lowered(guess)
        box = likely_box(problem.observations.box)
        return may_have_a_pole or stays_above(curve.fixed_at(curve.values), box)
