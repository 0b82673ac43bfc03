"""The papers' learner: independent instances, each of which returns one program."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from flashd.backends.frame import Frame
from flashd.data.classes import is_yes_or_no
from flashd.data.columns import find
from flashd.evolution.population import Population
from flashd.evolution.sampling.resampling import boosting_odds
from flashd.evolution.sampling.residuals import outputs_of
from flashd.evolution.scoring import Sample
from flashd.evolution.shape import describe, pick
from flashd.fitting.least_squares import lines
from flashd.fusion.front import formula_member, pareto_front
from flashd.fusion.members import Member
from flashd.learners.factoring import factor
from flashd.learners.instance import Instance
from flashd.learners.learner import Learner, Outcome
from flashd.learners.presets import PAPER_PRESETS
from flashd.programs.program import Program, Programs, variable
from flashd.staging.job_data import JobData
from flashd.staging.legacy import Legacy

_MOST_MEMBERS = 32  # ARM gives the rest no weight
_MOST_KEPT = 200  # of an instance's generations' bests, spread evenly over a longer run
_FRONT_CANDIDATES = 16
_MARGIN = 0.25  # of the target's range: how far beyond it a program may predict


@dataclass(frozen=True)
class PaperState:
    members: tuple[Member, ...] = ()
    boosted: tuple[Program, ...] = ()  # with boosting, the latest instances' models, in order


class PaperLearner(Learner[PaperState]):
    state_type = PaperState

    def __init__(self, data: JobData, legacy: Legacy | None) -> None:
        super().__init__(data, legacy)
        self._preset = PAPER_PRESETS[data.options.preset]
        # Factored instances vary more, so it takes more of them to show that nothing is left.
        self.least_instances = 16 if self._preset.factored else 8
        self._inputs, self._features = data.plan.natural, data.plan.from_natural
        self._seeds = Programs.of(known.substituted(self._features) for known in self.known)
        self._roles = data.roles(self._inputs.number)
        self._is_yes_or_no = is_yes_or_no(find(data.source.table, data.options.target))
        self._boosting = data.options.sampling == "boosting"

    def start(self) -> PaperState:
        return PaperState()

    def waits_for(self, turn: int) -> int:
        return turn if self._boosting else 0

    def plan(self, state: PaperState, turn: int) -> tuple[Program, ...]:
        return state.boosted

    def run(self, spec: tuple[Program, ...], instance: Instance, alone: bool) -> Outcome:
        work = partial(self._search, instance, spec)
        found = self.data.on_block("natural", self._inputs, instance.index, work, alone=alone)
        return self._judged(instance, *found)

    def absorb(self, state: PaperState, turn: int, learnt: Member) -> PaperState:
        members = sorted([*state.members, learnt], key=self.validation.error)
        boosted = (*state.boosted, learnt.program) if self._boosting else ()
        return PaperState(tuple(members[:_MOST_MEMBERS]), boosted[-_MOST_MEMBERS:])

    def members(self, state: PaperState, formula: Member | None) -> tuple[list[Member], int]:
        return list(state.members), 0

    def _search(
        self, instance: Instance, boosted: Sequence[Program], frame: Frame
    ) -> tuple[list[Program], list[Program]]:
        """Each generation's best, and the last generation's front, in the target's units."""
        instance = instance.afresh()
        inputs, seeds = self._inputs.number, self._seeds
        odds = self._odds(boosted, frame) if self._boosting else None
        if self._preset.factored:
            rows, columns = factor(frame.rows, inputs, instance.rng)
            columns = np.union1d(columns, Program(seeds.ops, seeds.args).columns())
            seeds = seeds.renumbered(np.searchsorted(columns, np.arange(inputs)))
            odds = None if odds is None else odds[rows]
            with frame.take(rows, np.append(columns, inputs + np.arange(3))) as own:
                found = [
                    each.renumbered(columns) for each in self._evolve(instance, own, seeds, odds)
                ]
        else:
            found = list(self._evolve(instance, frame, seeds, odds))
        return self._finished(found[0], frame), self._finished(found[1], frame)

    def _odds(self, models: Sequence[Program], frame: Frame) -> np.ndarray:
        target = variable(self._roles.raw_target)
        residuals = Programs.of(model.substituted(self._features) - target for model in models)
        return boosting_odds(outputs_of(residuals, frame), frame.rows)

    def _evolve(
        self, instance: Instance, frame: Frame, seeds: Programs, odds: np.ndarray | None
    ) -> tuple[Programs, Programs]:
        recipes, inputs = self._preset.recipes, frame.columns - 3
        grammar = self._preset.grammar(
            inputs, instance.options.function_set(self._preset.functions)
        )
        sample = Sample(frame, self.data.roles(inputs), ((0, frame.rows),))
        recipe, bests = recipes[instance.rng.integers(len(recipes))], []
        for population in instance.evolve(recipe, grammar, sample, seeds, odds):
            bests.append(population.best())
        kept = Programs.joined(bests)
        distinct = np.sort(np.unique(describe(kept)[0], return_index=True)[1])
        return pick(kept, _spread(distinct, _MOST_KEPT)), _front(population)

    def _finished(self, programs: Programs, frame: Frame) -> list[Program]:
        target, roles = self.data.target, self._roles
        finished = [program.substituted(self._inputs) for program in programs.each()]
        if self._preset.rescaled:
            slopes, intercepts = lines(programs, frame, roles.target, roles.weight)
            slopes, intercepts = slopes * target.spread, intercepts * target.spread + target.centre
            finished = [p * a + b for p, a, b in zip(finished, slopes, intercepts, strict=True)]
        margin = _MARGIN * (target.high - target.low)
        low = max(target.low - margin, 0 if target.never_negative else -np.inf)
        high = target.high + margin * (not self._is_yes_or_no)  # which then gives a probability
        return [program.clamped(low, high) for program in finished]

    def _judged(self, instance: Instance, bests: list[Program], front: list[Program]) -> Outcome:
        def error(member: Member) -> float:
            if self._preset.rescaled:
                return self.validation.error(member)
            return np.abs(self.validation.residuals(member)) @ self.validation.rows.weights

        name = f"instance {instance.index + 1}"
        winner = min((Member(name, program) for program in bests), key=error)
        return Outcome(winner, [formula_member(name, each) for each in (winner.program, *front)])


def _spread(indices: np.ndarray, most: int) -> np.ndarray:
    return indices[np.unique(np.linspace(0, len(indices) - 1, most).round().astype(np.int64))]


def _front(population: Population) -> Programs:
    population = population.take(np.flatnonzero(population.demes == 0))  # of one sample
    sizes, errors = population.programs.sizes, population.errors[0]
    front = pareto_front(range(len(sizes)), sizes.item, errors.item)
    return pick(population.programs, _spread(np.array(front), _FRONT_CANDIDATES))
