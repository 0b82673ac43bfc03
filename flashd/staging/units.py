"""The columns' units: from the job's options, from a row under the header, or from the header."""

import math
from functools import reduce
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from flashctl.errors import InvalidInput
from flashctl.frames import match_columns
from flashctl.table import Kind, Table
from flashctl.units import name_and_unit, parsed_unit
from flashd.data.columns import find
from flashd.data.encoding import Encoding
from flashd.data.features import Value
from flashd.laws.dimensions import Dimensions
from flashd.losses.link import Link
from flashd.staging.options import TrainingOptions

_MOST_FEATURES = 64  # a wider table has no law, and its headers are not worth reading for one


class Units(NamedTuple):
    dimensions: Dimensions
    simple: list[Any]  # Pint's units, of which `dimensions` holds the powers

    def in_words(self, powers: np.ndarray | None) -> str:
        """Empty for a plain number, and for a unit that is not known."""
        if powers is None or self.dimensions.is_plain(powers):
            return ""
        rounded = (round(power, 6) for power in powers[:-1].tolist())
        parts = [unit**power for unit, power in zip(self.simple, rounded, strict=True) if power]
        return f"{reduce(mul, parts):~C}".replace("Δ", "") if parts else ""


def units_of_columns(
    table: Table, options: TrainingOptions, encoding: Encoding, link: Link
) -> Units | None:
    given = _given(table, options)
    if len(encoding.features) > _MOST_FEATURES and not given:
        return None

    def unit_of(name: str) -> Any:
        column = find(table, name)
        if column.name in given or column.kind != Kind.NUMBER:
            return given.get(column.name)
        text = column.reading.unit or name_and_unit(column.name)[1]
        return parsed_unit(text) if text and not text.isdigit() else None

    units = [
        unit_of(each.column) if isinstance(each, Value) else None for each in encoding.features
    ]
    units.append(unit_of(options.target) if link is Link.IDENTITY else None)  # a log has none
    if all(each is None for each in units):
        return None
    parts = [None if unit is None else dict((1 * unit).unit_items()) for unit in units]
    names = list(dict.fromkeys(name for each in parts for name in each or ()))
    columns = [[*((each or {}).get(name, 0) for name in names), each is None] for each in parts]
    simple = [type(next(each for each in units if each is not None))(name) for name in names]
    roots = [(1.0 * unit).to_root_units() for unit in simple]
    kinds = sorted({kind for root in roots for kind in root.dimensionality})
    bases = [
        [*(root.dimensionality[kind] for kind in kinds), math.log(abs(root.magnitude) or 1)]
        for root in roots
    ]
    # Each unknown unit gets a power of its own, so that no two of them cancel.
    powers = np.array(columns, float)
    powers[:, -1] *= np.log(np.arange(len(powers)) + math.pi)
    return Units(Dimensions(powers, np.reshape(bases, (len(names), len(kinds) + 1))), simple)


def _given(table: Table, options: TrainingOptions) -> dict[str, Any]:
    spelled = {name_and_unit(name)[0]: name for name in table.names} | {n: n for n in table.names}
    given = {}
    for name, text in (options.units or {}).items():
        column = table.names[match_columns([spelled.get(name, name)], table.names)[0]]
        given[column] = parsed_unit(text)
        if given[column] is None:
            raise InvalidInput(
                f"the unit of {column!r} cannot be {text[:60]!r}: write it like J/(mol*K)"
            )
    return given
