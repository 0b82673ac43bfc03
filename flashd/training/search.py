"""One learner at work on one set of rows: takes in outcomes, and says when it has learnt enough."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from typing import Any

import numpy as np

from flashd.fusion.front import formula_member, pareto_front
from flashd.fusion.halting import has_learnt
from flashd.fusion.judge import Judge
from flashd.fusion.members import FOUNDATION, Assembly, Member, assembled
from flashd.fusion.mixing import Fused, alone, fuse
from flashd.fusion.neighbours import Neighbours
from flashd.fusion.simplest import (
    NATS_TO_LIST,
    favour,
    holds_its_own,
    may_be_true,
    noise_levels,
    penalised_error,
)
from flashd.fusion.stairs import with_stairs
from flashd.laws.law import Law
from flashd.learners.auto import AutoLearner
from flashd.learners.formulas.direction import FEW_INPUTS
from flashd.learners.learner import Learner, MeanLearner, Outcome
from flashd.learners.paper import PaperLearner
from flashd.losses.link import Link
from flashd.model.contents import Statement
from flashd.programs.program import Programs, constant, variable
from flashd.staging.job_data import JobData
from flashd.staging.legacy import Legacy, formulas_from
from flashd.staging.packing import unpacked
from flashd.staging.plan import Plan
from flashd.training.statements import statement_of

_REFIT_ROWS, _FORM_ROWS = 2**18, 2**20
_LEAST_NATS = 0.5  # in all, for a gain to count where the loss can fall without end
_NATS_TO_REPLACE = 5.0  # as many as a rival gains by being chosen on the validation rows
_PLAIN_LAW = 12  # nodes; an exact law of so few needs no search for a shorter one
_RIVAL_NATS, _MOST_RIVALS = 5.0, 3  # odds of 150 to 1


@dataclass(frozen=True)
class SearchState[State]:
    plan: Plan
    learner: State
    front: tuple[Member, ...]
    legacy: Legacy | None = None
    turns: int = 0  # instances taken in
    block_errors: tuple[np.ndarray, ...] = ()  # after each fusion since halting began afresh
    leaders: tuple[Member, ...] = ()  # the likeliest law, and its rivals


class Search:
    """A stored state's learner is still packed, since only the plan says which kind it is."""

    def __init__(
        self,
        data: JobData,
        stored: SearchState[Any] | None,
        earlier: SearchState[Any] | None = None,
    ) -> None:
        """Unless it is stored, it may go on from an `earlier` one on fewer of the same rows."""
        self.data = data
        kind: type[Learner[Any]] = AutoLearner if data.options.preset == "auto" else PaperLearner
        kind = kind if data.feature_count else MeanLearner
        legacy, found = stored.legacy if stored else None, None
        if earlier and earlier.plan.encoding.features and data.feature_count and not stored:
            found = unpacked(earlier.learner, kind.state_type)
            programs = [each.program for each in earlier.front if each.law or kind is PaperLearner]
            if earlier.legacy and not any(each.law for each in earlier.front):  # it was cut short
                programs = [*earlier.legacy.formulas.each()]
            is_mature = bool(earlier.legacy and earlier.legacy.is_mature) or kind.has_matured(found)
            legacy = Legacy(formulas_from(programs, earlier.plan, data.plan), is_mature)
        self.learner: Learner[Any] = kind(data, legacy)
        self.held_out = Judge(data, data.measured)
        self._foundation, given = self._founded()
        if stored:
            # A stored formula comes back as two objects if it was in two places.
            leaders = (
                next((m for m in stored.front if _is_copy(m, each)), each)
                for each in stored.leaders
            )
            learner = unpacked(stored.learner, kind.state_type)
            self.state = replace(stored, learner=learner, leaders=tuple(leaders))
        else:
            mean = formula_member("mean", constant(data.target.centre))
            learner = (
                self.learner.heir_of(found, earlier.plan)
                if earlier and found
                else self.learner.start()
            )
            start = SearchState(data.plan, learner, (mean,), legacy)
            self.state = self._with(start, [*self.learner.given, *given])

    def _founded(self) -> tuple[Member | None, list[Member]]:
        """The job's foundation as a member, and its formulas."""
        data, foundation = self.data, self.data.foundation
        if foundation is None or data.founded_on is None:
            return None, []
        whole = Member("the earlier model", variable(data.feature_count), lookups=(FOUNDATION,))
        if foundation.validation_rmse is not None:
            self.learner.validation.discount(whole, foundation.validation_rmse / data.target.spread)
        formulas = foundation.formulas(data.founded_on, data.plan.encoding)
        return whole, [Member("formula", each.program, each.size) for each in formulas]

    def absorb(self, outcome: Outcome) -> None:
        before = self.state
        self.state = replace(
            self._with(before, outcome.formulas),
            learner=self.learner.absorb(before.learner, before.turns, outcome.learnt),
            turns=before.turns + 1,
        )
        for stale in ("fused", "recommended", "simplest"):
            vars(self).pop(stale, None)
        self.state = replace(
            self.state, block_errors=(*before.block_errors, self.fused.block_errors)
        )

    def halted(self) -> bool:
        learner, state = self.learner, self.state
        if not state.block_errors:
            return False
        if self.is_exact and not self.data.options.form:
            best = self.recommended
            is_plain = bool(best.law and best.law.is_exact and best.size <= _PLAIN_LAW)
            return is_plain or not learner.may_shorten(state.learner)
        if self.data.splits.is_whole or self.data.options.form:
            has_levelled = len(state.block_errors) >= learner.least_instances
        else:
            judge, rows = learner.validation, len(self.data.validation.target)
            has_levelled = has_learnt(
                state.block_errors,
                rows,
                learner.least_instances,
                judge.resolution(np.sqrt(state.block_errors[-1].sum() / rows)),
                _LEAST_NATS
                * judge.likelihood.power
                * judge.likelihood.least
                * judge.likelihood.is_fixed,
            )
        return has_levelled and not learner.still_searching(state.learner, state.front)

    @cached_property
    def fused(self) -> Fused:
        fused = self.fusion(self.state.front[-1])
        if self.data.loss.power > 1:  # Only a loss with a kink is least at one of the targets.
            return fused
        return with_stairs(fused, self.learner.training, self.learner.validation)

    def fusion(self, formula: Member | None) -> Fused:
        """Of the learner's own models and, if it takes one, the formula."""
        members, alike = self.learner.members(self.state.learner, formula)
        members += [self._foundation] if self._foundation else []
        rng = np.random.default_rng([self.data.options.seed, self.state.turns, 1])
        return fuse(members or [self.state.front[-1]], alike, self.learner.validation, rng)

    @cached_property
    def recommended(self) -> Member:
        """The one formula that the evidence supports."""
        judges, front = (self.learner.training, self.learner.validation), self.state.front
        if laws := _by_evidence(front):
            return laws[0]
        return min(front, key=lambda each: penalised_error(each, *judges))

    @property
    def linear(self) -> Member | None:
        """The linear model that it is measured against."""
        return min(self.learner.given, key=self.learner.validation.error, default=None)

    @property
    def rivals(self) -> list[Member]:
        """The formulas that the rows cannot tell from it."""
        return [each for each in self.state.leaders if each is not self.recommended]

    def statement(
        self,
        formula: Member,
        rivals: Sequence[Member] = (),
        link: Link = Link.IDENTITY,
        exposure: str | None = None,
    ) -> Statement | None:
        if formula.law is None:
            return None
        statement = statement_of(formula.law, self.learner.knowledge, rivals, link, exposure)
        if self.data.loss.is_squared:
            return statement
        return replace(statement, noise=f"as the {self.data.plan.loss.measure} has it")

    @cached_property
    def simplest(self) -> Member | None:
        """The one formula to serve, if it is exact or the ensemble is no better."""
        learner, formula = self.learner, self.recommended
        training, validation = learner.training, learner.validation
        if not learner.prefers_simple:
            return None
        if self.data.options.form or self._is_law(formula):
            return formula
        # Many small effects are better shrunk than chosen among.
        least = max(len(formula.program.columns()), 2) if formula.law else -1
        dense = (each for each in learner.given if len(each.program.columns()) > least)
        formula = min(
            formula, *dense, formula, key=lambda each: penalised_error(each, training, validation)
        )
        if self.data.splits.is_whole or self._is_law(formula):
            return formula
        is_one_of_many = self.data.classes and formula.size > 1  # which is no whole model
        if is_one_of_many or not may_be_true(formula, training):
            return None
        # Chains have little to add to a search that has tried nearly every short shape.
        is_thorough = self.data.splits.learns_from_all and self.data.feature_count <= FEW_INPUTS
        was_searched = not is_thorough and formula.name not in {each.name for each in learner.given}
        if not holds_its_own(formula, self.fused, validation, favour(formula.size * was_searched)):
            return None
        residuals = training.residuals(formula)
        residuals = training.linearised(residuals, residuals) / noise_levels(formula, training)
        return None if self._neighbours.share_errors(residuals) else formula

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.data.sample.features, self.data.copies)

    @property
    def chosen(self) -> Fused:
        """The job's foundation is served until another model is clearly better."""
        validation, foundation = self.learner.validation, self._foundation
        best = alone(self.simplest, validation) if self.simplest else self.fused
        if foundation and holds_its_own(foundation, best, validation, _NATS_TO_REPLACE):
            return alone(foundation, validation)
        return best

    @property
    def is_exact(self) -> bool:
        """On the training rows too, since a few validation rows can be matched by luck."""
        chosen = self.chosen
        return all(
            judge.matches(chosen.residuals(judge))
            for judge in (self.learner.validation, self.learner.training)
        )

    def assembled(self, fused: Fused) -> Assembly:
        encoding, steps = assembled(fused.members, fused.weights, self.data)
        if fused.stairs:
            stairs = fused.stairs.renumbered(np.array([len(encoding.features) + steps.number - 1]))
            steps = Programs.joined([steps, Programs.of([stairs])])
        return Assembly(encoding, steps)

    def refitted(self, *members: Member) -> dict[Member, Member]:
        """Those of the members that can gain from it, fitted to all but the test rows."""
        rows = self.rows_to_learn_from(_FORM_ROWS if self.data.options.form else _REFIT_ROWS)
        return self.learner.refitted(self.state.learner, list(dict.fromkeys(members)), rows)

    def rows_to_learn_from(self, most: int | None = None) -> np.ndarray:
        """All but the test rows."""
        splits = self.data.splits
        spare = splits.test[:0] if len(splits.test) else splits.calibration
        parts = (splits.train,) if splits.is_whole else (splits.train, splits.validation, spare)
        return np.concatenate([each[:most] for each in parts])[:most]

    def _is_law(self, formula: Member) -> bool:
        return self.learner.validation.is_exact(formula) and self.learner.training.is_exact(formula)

    def _with(self, state: SearchState[Any], formulas: Sequence[Member]) -> SearchState[Any]:
        most = self.data.options.max_formula_size or np.inf
        formulas = [each for each in (*state.front, *formulas) if each.size <= most]
        leaders = _leaders([*formulas, *state.leaders])
        return replace(state, front=self._front(formulas, leaders), leaders=leaders)

    def _front(self, formulas: Sequence[Member], leaders: Sequence[Member]) -> tuple[Member, ...]:
        training, validation = self.learner.training, self.learner.validation
        size, best = attrgetter("size"), leaders[0] if leaders else None
        if best and best.law and (self.data.splits.learns_from_all or self.data.options.form):
            places = {each: at for at, each in enumerate(_by_evidence([*formulas, best]))}
            return tuple(pareto_front(places, size, places.__getitem__))
        # A larger formula must earn its nodes on all the rows, and do better on validation.
        supported = pareto_front(
            formulas, size, lambda each: penalised_error(each, training, validation, NATS_TO_LIST)
        )
        # The few events among the validation rows would drop good formulas by chance.
        error: Callable[[Member], float] = validation.strict_error
        if validation.likelihood.is_fixed:
            error = partial(
                penalised_error, training=training, validation=validation, nats_a_node=0
            )
        front = pareto_front(supported, size, error)
        if not (best and best.law):
            return tuple(front)
        # Where the noise is uneven, a lower RMSE says little.
        to_beat = 0 if best.law.noise.power else error(best)
        larger = (m for m in front if m.size > best.size and error(m) < to_beat)
        return (*(each for each in front if each.size < best.size), best, *larger)


def _is_copy(a: Member, b: Member) -> bool:
    return bool(a.law and b.law and (a.law.nats, a.size) == (b.law.nats, b.size))


def _by_evidence(formulas: Iterable[Member]) -> list[Member]:
    """Those that are laws, the likeliest first."""
    nats = {each: (each.law.nats, each.size) for each in formulas if each.law}
    return sorted(nats, key=nats.__getitem__)


def _leaders(formulas: Sequence[Member]) -> tuple[Member, ...]:
    """The likeliest law and its rivals, each a curve of its own."""
    leaders: dict[Law, Member] = {}
    for member in _by_evidence(formulas):
        law = member.law
        assert law
        if law.nats > next(iter(leaders), law).nats + _RIVAL_NATS or len(leaders) > _MOST_RIVALS:
            break
        if not any(law.is_the_same_as(each) for each in leaders):
            leaders[law] = member
    return tuple(leaders.values())
