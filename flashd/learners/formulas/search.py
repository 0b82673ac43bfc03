"""One formula instance: take a sketch from the front, replace some terms, and refit it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from flashd.backends.devices import Devices
from flashd.backends.frame import Frame
from flashd.fitting.least_squares import forward_selection
from flashd.fusion.front import pareto_front
from flashd.learners.formulas.sketch import Fitter, Sketch, in_factors
from flashd.learners.formulas.terms import SCRATCH_COLUMNS, Wanted, find_terms
from flashd.learners.instance import Instance
from flashd.programs.literal import literal
from flashd.programs.monotone import Directions
from flashd.programs.primitives import ADD, CONSTANT, LOG, MAX, MIN, MUL, SQUARE, SUB, VARIABLE
from flashd.programs.program import Program, Programs, call, variable
from flashd.staging.rows import Rows
from flashd.staging.screening import Clues

_CLAMP_SIZE = 2  # the room that is left for a floor
_NEAR_EXACT = 1e-4  # an error, as a share of the target's spread, that needs none
_PLAIN = {VARIABLE, CONSTANT, ADD, SUB, MUL, MIN, MAX, SQUARE}  # terms of these need no check
_SOLVED = 1e-6  # a sketch with this error needs no further term
_FITTING_ROWS = 4096
_LAW_ROWS, _NOISY_ROWS = 256, 2048  # that evolution sees
_TUNING_STEPS = 9
SHORTLIST = 16  # the columns of a wide table that an instance mostly draws from
_MOST_POWERS = 20
_TRIES_AT_SHORTENING = 20
_LINE_SPACING, _LEAST_NOVELTY = 10, 1e-6  # in nodes; of a standardised column


class Ground(NamedTuple):
    """What all of a job's searches share."""

    rows: Rows  # with the natural inputs
    devices: Devices
    clues: Clues | None
    max_size: int
    is_tame: Callable[[Program, bool], bool]  # of a term, and of whether it may have a pole
    directions: Directions | None  # of the inputs, if some are constrained


class FormulaSearch:
    """`frame` holds the ground's rows."""

    def __init__(
        self, ground: Ground, frame: Frame, logarithmic: bool, lawlike: bool, instance: Instance
    ) -> None:
        self._instance, self._rng, self._lawlike = instance, instance.rng, lawlike
        self._ground, self._frame, (rows, devices, *_) = ground, frame, ground
        self._tame: dict[tuple[Program, bool], bool] = {}
        rows = _in_logs(rows, lawlike, instance.rng) if logarithmic else rows
        self._rows = rows
        self.fitter = Fitter(
            rows.take(slice(_FITTING_ROWS // (4 if lawlike else 1))), logarithmic, devices
        )
        signed = (rows.features.min(axis=1) < 0) & (not lawlike) | (rows.features == 0).any(axis=1)
        self._has_power = ~signed & logarithmic
        self._columns = np.arange(len(rows.features))  # to draw from; a repeat raises the odds
        self._powers: list[Program] = []
        self.front: list[Sketch] = []

    def run(
        self,
        sketches: Sequence[Sketch],
        known: Sequence[Program],
        steps: int,
        with_lines: bool,
    ) -> None:
        for sketch in sketches:
            self.front.append(replace(self.fitter.fit(sketch.terms), size=sketch.size))
        self._choose_columns(self._ground.clues)
        self._settle(self._powers, self._ground.max_size)
        if with_lines:
            self._offer_lines()
        for program in known:
            self._settle(
                [call(LOG, program) if self.fitter.logarithmic else program],
                10 * self._ground.max_size,
            )
        count = min(self._frame.rows, _LAW_ROWS if self._lawlike else _NOISY_ROWS)
        chosen = self._rng.choice(self._frame.rows, count, replace=False)
        few = Fitter(self._rows.take(chosen), self.fitter.logarithmic, self._ground.devices)
        with self._frame.take(chosen, np.arange(len(few.rows.features)), SCRATCH_COLUMNS) as frame:
            while steps > 0 and not self._instance.clock.over:
                steps -= self._rebuild(frame, few)
            # An exact law ends the job, so this is the last chance to find a shorter form of it.
            for _ in range(_TRIES_AT_SHORTENING * (self.front[-1].error < _SOLVED)):
                if not self._instance.clock.over:
                    self._rebuild(frame, few)

    def _offer_lines(self) -> None:
        """Sums of the columns that forward selection takes first, at sizes up to the largest."""
        columns = [variable(column) for column in range(len(self._rows.features))]
        gram, most = self.fitter.measure(columns).gram, self._ground.max_size
        steps = forward_selection(gram[:-1, :-1], gram[:-1, -1], _LEAST_NOVELTY, 1.0)
        chosen = [columns[at] for at, _ in islice(steps, most // 3)]
        for limit in range(most, _LINE_SPACING, -_LINE_SPACING):
            self._settle(chosen, limit + _CLAMP_SIZE)

    def _choose_columns(self, clues: Clues | None) -> None:
        """On a wide table, favour those in use, and those that bear on what is left to explain."""
        columns = self._rng.permutation(self._columns)
        if clues:
            terms = self.front[-1].terms if self.front else ()
            listed = clues.ranked(self.fitter.projection(terms)[0])[:SHORTLIST]
            favoured = np.concatenate([*(term.columns() for term in terms), listed[:4], listed])
            self._columns = columns = np.append(favoured, columns[: len(listed) // 2])
        powered = dict.fromkeys(columns[self._has_power[columns]].tolist())
        self._powers = [call(LOG, variable(column)) for column in list(powered)[:_MOST_POWERS]]

    def _rebuild(self, frame: Frame, few: Fitter) -> int:
        """Drop some terms of a sketch, and evolve others in their place. Returns how many."""
        rng, most = self._rng, self._ground.max_size
        limit = most if rng.random() < 0.8 else int(rng.integers(min(7, most - 1), most))
        fitting = [sketch for sketch in self.front if sketch.size <= limit] or self.front[:1]
        parent = fitting[-min(len(fitting), int(rng.geometric(0.6)))]
        terms = [parent.terms[at] for at in rng.permutation(len(parent.terms))]
        terms = self._evolved(terms)
        cut = len(terms) if self._lawlike and rng.random() < 0.4 else rng.choice((0, 1, 1, 1, 2, 2))
        dropped, kept, steps = terms[:cut], terms[cut:], 0
        while steps <= min(len(dropped), 2):
            steps += 1
            room = limit - self._sized(self.fitter.fit(kept)).size
            size = int(np.clip(room + rng.choice([-2, 3, 8]), 3, 25))
            basis = [*kept, *self._powers]
            wanted = Wanted(self._columns, size, self._lawlike, self._ground.directions)
            found = find_terms(frame, few, basis, dropped, wanted, self._instance)
            self.fitter.measure([*basis, *found])
            before = self.fitter.fit(basis).error
            trials = [self.fitter.fit([*basis, term]) for term in found]
            trials.sort(key=lambda trial: _merit(before, trial), reverse=True)
            sketch = next(filter(self._is_safe, trials), None)
            if sketch is None or (sketch := self._settle(sketch.terms, limit)) is None:
                break
            kept = self._evolved(sketch.terms)
            if sketch.size > limit - _CLAMP_SIZE - 3 or sketch.error < _SOLVED:
                break
        return steps

    def _evolved(self, terms: Sequence[Program]) -> list[Program]:
        """Without the powers of single columns, which every step in logs puts back."""
        return [
            term for term in terms if not (self._powers and len(term) == 2 and term.ops[1] == LOG)
        ]

    def _is_safe(self, sketch: Sketch) -> bool:
        may_have_a_pole = self._lawlike or sketch.error < _NEAR_EXACT
        for key in ((term, may_have_a_pole) for term in sketch.terms):
            if key not in self._tame:
                self._tame[key] = _PLAIN.issuperset(key[0].ops.tolist()) or self._ground.is_tame(
                    *key
                )
            if not self._tame[key]:
                return False
        return True

    def _sized(self, sketch: Sketch) -> Sketch:
        return replace(sketch, size=literal(self.fitter.program(sketch)).size)

    def _settle(self, terms: Sequence[Program], limit: int) -> Sketch | None:
        """Fit the constants, shed terms that do not earn their nodes, and offer it to the front."""
        fitter = self.fitter
        if fitter.logarithmic and self._lawlike:
            terms = [factor for term in terms for factor in in_factors(term)]
        sketch = fitter.tuned(fitter.fit(terms), _TUNING_STEPS)
        size_was_cut = False
        while sketch.terms:
            worth = fitter.worth(sketch.terms)
            if directions := self._ground.directions:
                signs = directions.signs(Programs.of(sketch.terms))
                worth = np.where(signs * sketch.coefficients[:-1] >= 0, worth, 0)
            chance = 6 * sketch.error**2 / len(fitter.rows.target) + (_SOLVED / 10) ** 2
            weakest = worth.argmin()
            if worth[weakest] > chance:
                sketch = self._sized(sketch)
                if sketch.size <= limit - _CLAMP_SIZE * (sketch.error > _NEAR_EXACT):
                    break
                size_was_cut = True
                weakest = (worth / [len(term) + 2 for term in sketch.terms]).argmin()
            sketch = fitter.fit([term for at, term in enumerate(sketch.terms) if at != weakest])
        if size_was_cut:
            sketch = fitter.tuned(sketch, _TUNING_STEPS)
        if not self._is_safe(sketch):
            return None
        sketch = sketch if sketch.size else self._sized(sketch)
        self.front = pareto_front([*self.front, sketch], lambda s: s.size, lambda s: s.error)
        return sketch


def _merit(before: float, trial: Sketch) -> float:
    """The gain from its last term, with a mild preference for a short one."""
    return np.log((before + 1e-12) / (trial.error + 1e-12)) / (len(trial.terms[-1]) + 15)


def _in_logs(rows: Rows, lawlike: bool, rng: np.random.Generator) -> Rows:
    """Errors in logs are relative. Weights turn them back to absolute ones below some size."""
    sizes = np.abs(rows.target) / (np.abs(rows.target).max() or 1)
    knee = np.median(sizes) * rng.choice([1e-6, 0.3]) if lawlike else 3 * sizes.mean()
    weights = rows.weights * (sizes**2 / (sizes**2 + knee**2 + 1e-300) + 1e-12)
    return Rows(rows.features, np.log(np.abs(rows.target) + 1e-300 + (sizes == 0)), weights)
