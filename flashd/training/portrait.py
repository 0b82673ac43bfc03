"""What a job's models say of themselves: how they were trained, and on what kind of rows."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from flashctl.options import OPTIONS
from flashctl.table import Table
from flashd.data.columns import find
from flashd.data.encoding import Encoding
from flashd.model.contents import Provenance
from flashd.model.model import Model
from flashd.model.profile import number_bins, profile_of
from flashd.staging.options import TrainingOptions
from flashd.training.standing import cells_at, plotted_rows
from flashd.training.summary import Summary
from flashd.training.verdict import Answers

_ROWS, _CELLS, _LEAST_ROWS = 4096, 2**23, 512  # in the sample that gives a profile's shares
_PLOTTED_INPUTS = 2
_EXAMPLES = np.array([0.05, 0.5, 0.95])  # quantiles of the held-out predictions


class Portrait:
    def __init__(
        self, table: Table, options: TrainingOptions, encoding: Encoding, rows: np.ndarray
    ) -> None:
        """`rows` are all that the job may learn from."""
        count = min(len(rows), _ROWS, max(_CELLS // len(table.columns), _LEAST_ROWS))
        self._table, rng = table, np.random.default_rng(options.seed)
        self._sampled = np.sort(rows[rng.choice(len(rows), count, replace=False)])
        order = options.split_by and find(table, options.split_by).name
        self._profile = profile_of(table, encoding, rows, self._sampled, order)
        self._options = options.task
        for name, value in options.task.items():
            if OPTIONS[name].kind.names_columns and isinstance(value, str):
                self._options[name] = find(table, value).name
        roles = (*options.targets, options.weighing, options.group, options.split_by)
        columns = (find(table, name) for name in filter(None, roles))
        self._columns = tuple((each.name, each.kind, each.reading) for each in columns)

    def rows_to_plot(self, model: Model, answers: Answers) -> dict[str, Any]:
        """A summary's `order`, `data` and `examples`."""
        inputs, order = [each.name for each in self._profile.inputs], self._options.get("split_by")
        plotted = answers.places[plotted_rows(answers, len(model.outputs))]
        rows = {"order": order and cells_at(self._table, order, plotted)}
        is_one_number = not (model.classes or model.exposure or model.targets[1:])
        if is_one_number and 0 < len(inputs) <= _PLOTTED_INPUTS:
            names = filter(None, [*inputs, *model.targets, self._options.get("sigma")])
            return rows | {
                "data": tuple(cells_at(self._table, each, self._sampled) for each in names)
            }
        values = answers.values.reshape(len(answers.places), -1)[:, -1]
        places = answers.places[values.argsort()[(_EXAMPLES * (len(values) - 1)).astype(int)]]
        names = filter(None, [*inputs, model.exposure])
        return rows | {"examples": tuple(cells_at(self._table, each, places) for each in names)}

    def of(self, model: Model, summary: Summary) -> Model:
        own = {"options": self._options, "columns": self._columns}
        told = {f.name: getattr(summary, f.name) for f in fields(Provenance) if f.name not in own}
        profile = self._profile
        if summary.stop_reason:
            values = model.predict(self._table.take(self._sampled)).reshape(len(self._sampled), -1)
            names = [each.name for each in model.outputs]
            predictions = map(number_bins, names, values.T[-len(names) :], strict=True)
            profile = replace(profile, predictions=tuple(predictions))
        return replace(model, provenance=Provenance(**own, **told), profile=profile)  # type: ignore[arg-type]
