"""What a report is made from, whether the model is in a daemon or in an estimator."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from flashctl.client import Client
from flashctl.errors import WrongState
from flashctl.results import Cells, Effects, Explanation, Field, Formula, Job, Prediction
from flashctl.table import Column, Kind, Table
from flashctl.wire import text_column


@dataclass(frozen=True)
class Findings:
    job: Job
    inputs: Sequence[Field]
    front: Sequence[Formula]
    effects: Effects | None
    predict: Callable[
        [Table, float | None, bool], Prediction
    ]  # with an interval; by the best formula
    explain: Callable[[Table], Explanation]

    def table(self, cells: Sequence[Cells]) -> Table:
        """Rows for the model. An input that is not among the cells is missing."""
        given, rows = {each.name: each for each in cells}, len(cells[0].numbers or cells[0].texts)
        columns = []
        for name, kind, reading in ((f.name, Kind(f.kind), f.reading) for f in self.inputs):
            own = given.get(name) or Cells(name, kind, (np.nan,) * rows, ("",) * rows)
            is_text = kind == Kind.TEXT
            columns.append(
                text_column(name, own.texts)
                if is_text
                else Column(name, kind, np.array(own.numbers), (), reading)
            )
        return Table(tuple(columns))


def findings_of(client: Client, name: str) -> Findings:
    """Of the newest version, which is the one that the job's details speak of."""
    job, effects = client.status(name), None
    version = job.model_version
    with suppress(WrongState):
        effects = client.effects(name, version=version)
    return Findings(
        job,
        client.model(name, version=version).inputs,
        client.formulas(name, version=version),
        effects,
        lambda rows, level, best: client.predict(
            name, rows, version=version, interval=level, best=best
        ),
        lambda rows: client.explain(name, rows, version=version),
    )
