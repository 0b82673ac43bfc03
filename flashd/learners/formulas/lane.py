"""A line of formula instances, each starting from the front that the last one left."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from flashd.backends.frame import Frame
from flashd.fusion.front import formula_member
from flashd.fusion.members import Judge
from flashd.learners.formulas.finishing import finished
from flashd.learners.formulas.search import FormulaSearch
from flashd.learners.formulas.sketch import Sketch
from flashd.learners.instance import Instance
from flashd.learners.learner import Outcome
from flashd.programs.program import Program
from flashd.programs.reference import evaluate
from flashd.staging.job_data import JobData
from flashd.staging.views import natural_inputs

_ROWS = 8192  # hundreds for each constant


@dataclass(frozen=True)
class FormulaLane:
    logarithmic: bool
    lawlike: bool = True  # search as for an exact law: few rows, plain constants, smooth functions
    steps: int = 0  # terms that the next instance evolves
    sketches: tuple[Sketch, ...] = ()
    errors: tuple[float, ...] = ()  # the least training error after each instance
    validation_error: float = 1.0  # the least of its formulas


class FormulaInstances:
    def __init__(self, data: JobData, judge: Judge, known: Sequence[Program]) -> None:
        self._data, self._judge = data, judge
        self._inputs, features = natural_inputs(data.sample.features)
        self._seeds = [program.substituted(features) for program in known]
        rows = data.sample.take(slice(_ROWS))
        inputs = [evaluate(program, rows.features) for program in self._inputs]
        self._rows = rows._replace(features=np.array(inputs))

    def run(self, lane: FormulaLane, instance: Instance) -> Outcome:
        data, first = self._data, not lane.errors

        def work(frame: Frame) -> FormulaSearch:
            search = FormulaSearch(
                self._rows, frame, lane.logarithmic, lane.lawlike, instance.afresh()
            )
            search.run(lane.sketches, self._seeds if first else (), lane.steps)
            return search

        with np.errstate(all="ignore"):
            sampled = data.splits.train[: len(self._rows.target)]
            search = data.on_rows("formulas", self._inputs, sampled, work)
            old = {sketch.terms for sketch in lane.sketches}
            new = [search.space.program(s) for s in search.front if s.terms and s.terms not in old]
            programs = [
                program.substituted(self._inputs)
                for sketched in new
                for program in finished(sketched, self._rows, data, rescale=lane.logarithmic)
            ]
        formulas = [formula_member("formula", program) for program in programs]
        after = replace(
            lane,
            sketches=tuple(search.front),
            errors=(*lane.errors, search.front[-1].error),
            validation_error=min([lane.validation_error, *map(self._judge.error, formulas)]),
        )
        return Outcome(after, formulas)
