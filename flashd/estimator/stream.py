"""`partial_fit`: the rows that it has been given, and the search that has learnt from them."""

from dataclasses import dataclass, replace

import numpy as np

from flashctl.errors import InvalidInput
from flashctl.table import Column, Kind, Table
from flashd.data.columns import stacked


@dataclass(frozen=True)
class Stream:
    table: Table
    checkpoint: bytes
    arguments: dict[str, str]  # the columns that hold `sample_weight` and `groups`, by option
    unseen_rows: int = 0  # by the estimator's model, since later ones were not as good

    def with_rows(self, rows: Table, arguments: dict[str, str]) -> tuple[Table, dict[str, str]]:
        """Rows that came without weights weigh 1."""
        if ("group" in arguments) != ("group" in self.arguments):
            raise InvalidInput("give groups to every call of partial_fit, or to none")
        arguments, tables = self.arguments | arguments, [self.table, rows]
        for at, table in enumerate(tables):
            if "weight" in arguments and arguments["weight"] not in table.names:
                ones = Column(arguments["weight"], Kind.NUMBER, np.ones(table.rows))
                tables[at] = replace(table, columns=(*table.columns, ones))
        order = {name: at for at, name in enumerate(tables[0].names)}
        columns = sorted(tables[1].columns, key=lambda each: order[each.name])
        return stacked([tables[0], Table(tuple(columns))]), arguments
