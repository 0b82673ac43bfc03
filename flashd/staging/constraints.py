"""Columns that the prediction may only rise with, or only fall with."""

import numpy as np

from flashctl.errors import InvalidInput
from flashctl.table import Kind, Table
from flashd.data.columns import find
from flashd.data.encoding import Encoding
from flashd.data.features import Level, Missing, Value
from flashd.programs.monotone import DOWN, FLAT, UP
from flashd.staging.options import TrainingOptions

_LARGEST_INPUT = 1e30  # a product of a few must not overflow


def constrained_columns(table: Table, options: TrainingOptions) -> dict[str, int]:
    """Each with its direction."""
    others = (options.target, *options.not_inputs, *filter(None, [options.exposure]))
    directions: dict[str, int] = {}
    for names, direction in ((options.increasing, UP), (options.decreasing, DOWN)):
        for column in (find(table, name) for name in names):
            problem = ""
            if column.name in {find(table, name).name for name in others}:
                problem = "it is no input of this job"
            elif column.kind == Kind.TEXT:
                problem = "it holds text, which has no order"
            elif directions.setdefault(column.name, direction) != direction:
                problem = "it is named as both increasing and decreasing"
            if problem:
                raise InvalidInput(f"cannot constrain the column {column.name!r}: {problem}")
    return directions


def domain_of(encoding: Encoding, box: np.ndarray) -> np.ndarray:
    """[end, feature]: the inputs that a proof must cover, around those of the training rows."""
    anywhere = np.multiply.outer([-1, 1], np.maximum(np.abs(box).max(axis=0), _LARGEST_INPUT))
    is_indicator = [isinstance(each, Level | Missing) for each in encoding.features]
    return np.where(is_indicator, [[0], [1]], anywhere)


def feature_directions(table: Table, options: TrainingOptions, encoding: Encoding) -> np.ndarray:
    columns = constrained_columns(table, options)
    own = (columns.get(f.column, FLAT) if isinstance(f, Value) else FLAT for f in encoding.features)
    return np.fromiter(own, np.int64)
