"""What the user knows of the formula, and the rows, as the problem that a law must solve."""

from dataclasses import replace

import numpy as np

from flashd.data.features import ByText, Level, Missing
from flashd.laws.constant_units import units_of
from flashd.laws.limits import Limits
from flashd.laws.observations import Observations
from flashd.laws.problem import Problem
from flashd.staging.forms import form_of
from flashd.staging.job_data import JobData
from flashd.staging.rows import Rows
from flashd.staging.units import units_of_columns

_USUAL_SIZE, _SIZE_OF_A_FORM = 50, 100_000
_PERIODIC = ("sin", "cos", "tan")


class Knowledge:
    def __init__(self, data: JobData, training: Rows) -> None:
        table, options, encoding = data.source.table, data.options, data.plan.encoding
        self._data, self.form = data, form_of(table, options, encoding)
        self.units = units_of_columns(table, options, encoding, data.loss.link)
        functions = (
            None if options.functions is None else frozenset(options.function_set(()).tolist())
        )
        self.limits = Limits(
            options.max_formula_size or (_USUAL_SIZE if self.form.is_open else _SIZE_OF_A_FORM),
            functions,
            frozenset(options.operations(options.unnested or _PERIODIC)),
            frozenset(
                at
                for at, each in enumerate(encoding.features)
                if self.form.is_open and isinstance(each, Level | ByText | Missing)
            ),
        )
        if self.units and options.units and not self.form.uses:
            # This refuses a form that cannot be sound.
            units_of(
                self.form.lowered((), [np.nan] * len(self.form.constants)), self.units.dimensions
            )

        self.features = encoding.features
        self.problem = self.problem_on(data.all_rows if data.splits.learns_from_all else training)
        self.observations = self.problem.observations

    def problem_on(self, rows: Rows) -> Problem:
        data = self._data
        low, high = data.plan.box.reshape(2, -1)
        box = (
            np.minimum(low, rows.features.min(axis=1)),
            np.maximum(high, rows.features.max(axis=1)),
        )
        observations = Observations(
            *rows[:3],
            box=np.array(box),
            sigma=data.plan.usual_weight if data.options.sigma else None,
            copies=data.copies,
        )
        return Problem(observations, self.form, self.limits, self.units and self.units.dimensions)


def on_first(problem: Problem, rows: int) -> Problem:
    return replace(problem, observations=problem.observations.first(rows))
