"""One learner at work on one set of rows: takes in outcomes, and says when it has learnt enough."""

from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, Generic

import numpy as np

from flashd.fusion.front import formula_member, pareto_front
from flashd.fusion.halting import has_learnt
from flashd.fusion.judge import Judge
from flashd.fusion.members import Assembly, Member, assembled
from flashd.fusion.mixing import Fused, alone, fuse
from flashd.fusion.neighbours import Neighbours
from flashd.fusion.simplest import NATS_TO_LIST, favour, holds_its_own, may_be_true, penalised_error
from flashd.learners.auto import AutoLearner
from flashd.learners.learner import Learner, MeanLearner, Outcome, State
from flashd.learners.paper import PaperLearner
from flashd.programs.program import Programs, constant
from flashd.staging.job_data import JobData
from flashd.staging.packing import unpacked
from flashd.staging.plan import Plan
from flashd.training.heritage import Heritage

_HELD_OUT_ROWS = 16_384  # that calibrate intervals, and give the test error while a job runs


@dataclass(frozen=True)
class SearchState(Generic[State]):
    plan: Plan
    learner: State
    front: tuple[Member, ...]
    heritage: Heritage | None = None
    turns: int = 0  # instances taken in
    block_errors: tuple[np.ndarray, ...] = ()  # after each fusion since halting began afresh


class Search:
    """A stored state's learner is still packed, since only the plan says which kind it is."""

    def __init__(
        self, data: JobData, stored: SearchState[Any] | None, heritage: Heritage | None = None
    ) -> None:
        self.data, heritage = data, stored.heritage if stored else heritage
        kind: type[Learner[Any]] = AutoLearner if data.options.preset == "auto" else PaperLearner
        kind = kind if data.feature_count else MeanLearner
        self.inputs = Programs.joined(
            [data.plan.standard, *([heritage.inputs] if heritage else [])]
        )
        self.learner: Learner[Any] = kind(data, self.inputs)
        # These rows are only ever measured on: nothing that this search chooses depends on them.
        self.held_out = Judge(
            data, data.held_out(data.splits.calibration, _HELD_OUT_ROWS), self.inputs
        )
        if heritage:
            self.learner.validation.discount(heritage.model, heritage.rmse / data.target.spread)
        if stored:
            self.state = replace(stored, learner=unpacked(stored.learner, kind.state_type))
        else:
            mean = formula_member("mean", constant(data.target.centre))
            front = self._front(mean, *self.learner.given, *(heritage.front if heritage else ()))
            self.state = SearchState(data.plan, self.learner.start(), front, heritage)

    def absorb(self, outcome: Outcome) -> None:
        before = self.state
        self.state = replace(
            before,
            learner=self.learner.absorb(before.learner, before.turns, outcome.learnt),
            front=self._front(*before.front, *outcome.formulas),
            turns=before.turns + 1,
        )
        for stale in ("fused", "simplest"):
            vars(self).pop(stale, None)
        self.state = replace(
            self.state, block_errors=(*before.block_errors, self.fused.block_errors)
        )

    def halted(self) -> bool:
        learner, state = self.learner, self.state
        if not state.block_errors:
            return False
        return self.is_exact or (
            has_learnt(
                state.block_errors, len(self.data.validation.target), learner.least_instances
            )
            and not learner.still_searching(state.learner, state.front)
        )

    @cached_property
    def fused(self) -> Fused:
        return self.fusion(self.state.front[-1])

    def fusion(self, formula: Member | None) -> Fused:
        """Of the learner's own models and, if it takes one, the formula."""
        members, alike = self.learner.members(self.state.learner, formula)
        members += [self.state.heritage.model] if self.state.heritage else []
        rng = np.random.default_rng([self.data.options.seed, self.state.turns, 1])
        return fuse(members or [self.state.front[-1]], alike, self.learner.validation, rng)

    @cached_property
    def simplest(self) -> Member | None:
        """The one formula to serve, if it is exact or the ensemble is no better."""
        learner = self.learner
        judges = learner.training, learner.validation
        if not learner.prefers_simple:
            return None
        formulas = [*self.state.front, *learner.given]
        if exact := [each for each in formulas if self._is_law(each)]:
            return min(exact, key=lambda formula: formula.size)
        formula = min(formulas, key=lambda each: penalised_error(each, *judges))
        if not may_be_true(formula, learner.training):
            return None
        was_searched = formula.name not in {each.name for each in learner.given}
        nats = favour(formula.size * was_searched)
        if not holds_its_own(formula, self.fused.block_errors, learner.validation, nats):
            return None
        (residuals,) = learner.training.weighted_residuals([formula])
        return None if self._neighbours.share_errors(residuals) else formula

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.data.sample.features, self.data.copies)

    @property
    def chosen(self) -> Fused:
        """A model that the job went on from is served until another is clearly better."""
        validation, heritage = self.learner.validation, self.state.heritage
        best = alone(self.simplest, validation) if self.simplest else self.fused
        if heritage and holds_its_own(heritage.model, best.block_errors, validation, favour(0)):
            return alone(heritage.model, validation)
        return best

    @property
    def is_exact(self) -> bool:
        """On the training rows too, since a few validation rows can be matched by luck."""
        chosen = self.chosen
        return all(
            judge.matches(chosen.weights @ np.array(list(map(judge.residuals, chosen.members))))
            for judge in (self.learner.validation, self.learner.training)
        )

    def assembled(self, fused: Fused) -> Assembly:
        return assembled(fused.members, fused.weights, self.data.plan, self.inputs)

    def refitted(self, *members: Member) -> dict[Member, Member]:
        """Those of the members that can gain from it, fitted to all but the test rows."""
        splits = self.data.splits
        spare = splits.test[:0] if len(splits.test) else splits.calibration
        rows = np.concatenate([splits.train, splits.validation, spare])
        return self.learner.refitted(self.state.learner, list(dict.fromkeys(members)), rows)

    def _is_law(self, formula: Member) -> bool:
        return self.learner.validation.is_exact(formula) and self.learner.training.is_exact(formula)

    def _front(self, *formulas: Member) -> tuple[Member, ...]:
        """A larger formula must earn its nodes on all the rows, and do better on validation."""
        training, validation = self.learner.training, self.learner.validation
        size = attrgetter("size")
        supported = pareto_front(
            formulas, size, lambda each: penalised_error(each, training, validation, NATS_TO_LIST)
        )
        return tuple(pareto_front(supported, size, validation.strict_error))
