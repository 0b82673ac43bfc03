"""What a job's models say of themselves: how they were trained, and on what kind of rows."""

from dataclasses import fields, replace

import numpy as np

from flashctl.option_kinds import as_names
from flashctl.options import OPTIONS
from flashctl.table import Table
from flashd.data.columns import find
from flashd.data.encoding import Encoding
from flashd.model.contents import Provenance
from flashd.model.model import Model
from flashd.model.profile import number_bins, profile_of
from flashd.staging.options import TrainingOptions
from flashd.training.summary import Summary

_ROWS, _CELLS, _LEAST_ROWS = 4096, 2**23, 512  # in the sample that gives a profile's shares


class Portrait:
    def __init__(
        self, table: Table, options: TrainingOptions, encoding: Encoding, rows: np.ndarray
    ) -> None:
        """`rows` are all that the job may learn from."""
        count = min(len(rows), _ROWS, max(_CELLS // len(table.columns), _LEAST_ROWS))
        self._table, rng = table, np.random.default_rng(options.seed)
        self._sampled = np.sort(rows[rng.choice(len(rows), count, replace=False)])
        # Every new row lies beyond the order of the old ones, so that is no news.
        order = [find(table, name).name for name in as_names(options.split_by)]
        self._profile = profile_of(table, encoding, rows, self._sampled, order)
        self._options = options.task
        for name, value in options.task.items():
            if OPTIONS[name].kind.names_columns and isinstance(value, str):
                self._options[name] = find(table, value).name
        roles = (*options.targets, options.weighing, options.group, options.split_by)
        columns = (find(table, name) for name in filter(None, roles))
        self._columns = tuple((each.name, each.kind, each.reading) for each in columns)

    def of(self, model: Model, summary: Summary) -> Model:
        own = {"options": self._options, "columns": self._columns}
        told = {f.name: getattr(summary, f.name) for f in fields(Provenance) if f.name not in own}
        profile = self._profile
        if summary.stop_reason:
            values = model.predict(self._table.take(self._sampled)).reshape(len(self._sampled), -1)
            names = [each.name for each in model.outputs]
            predictions = map(number_bins, names, values.T[-len(names) :])
            profile = replace(profile, predictions=tuple(predictions))
        return replace(model, provenance=Provenance(**own, **told), profile=profile)  # type: ignore[arg-type]
