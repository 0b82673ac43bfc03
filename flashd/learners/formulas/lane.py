"""A line of formula instances, each starting from the front that the last one left."""

from dataclasses import dataclass, replace

import numpy as np

from flashd.backends.frame import Frame
from flashd.fusion.front import formula_member
from flashd.fusion.judge import Judge
from flashd.fusion.members import Member
from flashd.learners.formulas.finishing import Finisher, Span, refitted
from flashd.learners.formulas.linear import linear_formulas
from flashd.learners.formulas.search import SHORTLIST, FormulaSearch
from flashd.learners.formulas.sketch import Sketch
from flashd.learners.instance import Instance
from flashd.learners.learner import Outcome
from flashd.programs.primitives import CONSTANT, MAX
from flashd.programs.program import Program, Programs, call
from flashd.programs.reference import evaluate, evaluate_all
from flashd.staging.job_data import JobData
from flashd.staging.plan import known_formulas
from flashd.staging.precision import spans_decades
from flashd.staging.screening import Clues
from flashd.staging.views import offset_of

# Bounds on one formula's last fit: on its node-rows, and on the cells of its derivatives.
_REFIT_WORK, _REFIT_CELLS = 50_000_000, 2**21


@dataclass(frozen=True)
class FormulaLane:
    logarithmic: bool
    lawlike: bool = True  # search as for an exact law: few rows, plain constants, smooth functions
    steps: int = 0  # terms that the next instance evolves
    sketches: tuple[Sketch, ...] = ()
    # Errors are those of its best finished formula, so they compare whether it is in logs or not.
    errors: tuple[float, ...] = ()  # on the training rows, after each instance
    validation_error: float = 1.0


class FormulaInstances:
    def __init__(self, data: JobData, training: Judge, validation: Judge) -> None:
        self._data, self._training, self._validation = data, training, validation
        plan, rows = data.plan, training.rows
        known = known_formulas(data.options, plan.encoding)
        # Beside a large offset, no fit could feel the rest of a formula.
        self._offset = offset_of(plan.target.low, plan.target.high)
        self._seeds = [self._lowered(each.substituted(plan.from_natural)) for each in known]
        inputs = evaluate_all(plan.natural, rows.features)
        self._rows = rows._replace(features=inputs, target=rows.target - self._offset)
        self.spans_decades = spans_decades(self._rows.target)
        self._clues = Clues(inputs) if len(inputs) > 2 * SHORTLIST else None
        low, high = plan.target.low - self._offset, plan.target.high - self._offset
        span = Span(low, high, plan.target.spread, goes_on=data.options.split_by is not None)
        self._finisher = Finisher(self._rows, span, data.devices)

    def least_squares(self) -> list[Member]:
        if not self._data.options.allows("add", "mul"):
            return []
        with np.errstate(all="ignore"):
            programs = linear_formulas(self._data.sample)
        return [self._member("least squares", program) for program in programs]

    def run(self, lane: FormulaLane, instance: Instance) -> Outcome:
        data, natural = self._data, self._data.plan.natural

        def work(frame: Frame) -> FormulaSearch:
            search = FormulaSearch(
                self._rows, frame, data.devices, lane.logarithmic, lane.lawlike, instance.afresh()
            )
            seeds = () if lane.errors else self._seeds
            search.run(lane.sketches, seeds, lane.steps, self._clues)
            return search

        with np.errstate(all="ignore"):
            sampled = data.sampled[: len(self._rows.target)]
            search = data.on_rows("formulas", natural, sampled, work)
            old = {sketch.terms for sketch in lane.sketches}
            new = [search.fitter.program(s) for s in search.front if s.terms and s.terms not in old]
            formulas = [
                self._member("formula", self._raised(program).substituted(natural))
                for sketched in new
                for program in self._finisher.finished(sketched, from_logs=lane.logarithmic)
            ]
        trained = min([*lane.errors[-1:], 1.0, *map(self._training.strict_error, formulas)])
        validated = min([lane.validation_error, *map(self._validation.strict_error, formulas)])
        after = replace(
            lane,
            sketches=tuple(search.front),
            errors=(*lane.errors, trained),
            validation_error=validated,
        )
        return Outcome(after, formulas)

    def refitted(self, formulas: list[Member], rows: np.ndarray) -> dict[Member, Member]:
        """Those whose constants can learn from more rows than they have, as they then are."""
        data, programs = self._data, Programs.of(each.program for each in formulas)
        read, compact = programs.reading_only(data.feature_count)
        source = data.source.encoded_by(data.plan.encoding.only(read.tolist()))
        more = source.rows(rows[: source.affordable(len(rows))], training=True)
        changed = {}
        for formula, program in zip(formulas, compact.each(), strict=True):
            trials = np.count_nonzero(program.ops == CONSTANT) + 1
            most = min(_REFIT_WORK // len(program), _REFIT_CELLS) // trials
            if most < min(len(rows), len(self._rows.target)) or self._training.is_exact(formula):
                continue
            with np.errstate(all="ignore"):
                program = refitted(program, more.take(slice(most)), data.devices).renumbered(read)
            if (member := formula_member(formula.name, program)).size == formula.size:
                changed[formula] = member
        return changed

    def _member(self, name: str, program: Program) -> Member:
        """Held above zero if the target is. An exact law is trusted to cross it."""
        member, training = formula_member(name, program), self._training
        if not self._data.target.never_negative:
            return member
        if training.is_exact(member) and evaluate(program, training.rows.features).min() >= 0:
            return member
        return formula_member(name, call(MAX, program, 0.0))

    def _lowered(self, program: Program) -> Program:
        return program - self._offset if self._offset else program

    def _raised(self, program: Program) -> Program:
        return program + self._offset if self._offset else program
