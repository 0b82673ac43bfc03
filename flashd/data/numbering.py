"""Columns whose levels may each have an effect of their own: categories, and codes.

Training sees such a column as a feature that numbers its levels. An effect is then a table by
that number, and becomes a feature of its own when it is served.
"""

from collections.abc import Collection

import numpy as np
from scipy.stats import rankdata

from flashctl.table import Kind, Table
from flashd.data.columns import find, sample
from flashd.data.encoding import Encoding
from flashd.data.features import CodeEffect, Mean, TextEffect, Value

_MOST_COLUMNS = 24  # each costs every chain instance a pass over its rows
_LEVELS = range(8, 20_001)  # of a numeric column; thresholds can tell fewer apart
_ROWS_A_LEVEL = 4
_ALIKE = 0.5  # the correlation of neighbouring levels from which on numbers are a measure
_GLANCE_ROWS, _ROWS = 256, 2**19

Numbering = TextEffect | CodeEffect


def numberings(
    table: Table, encoding: Encoding, rows: np.ndarray, target: str, ignored: Collection[str]
) -> list[Numbering]:
    """For text columns, and then for columns of whole numbers that repeat, such as postcodes."""
    means = {f.column: f for f in reversed(encoding.features) if isinstance(f, Mean)}
    found: list[Numbering] = [
        TextEffect(each.name, each.column, {text: at for at, text in enumerate(each.means, 1)}, 0)
        for each in encoding.features
        if isinstance(each, Mean) and each is means[each.column]
    ]
    kinds, glance, many = dict(encoding.schema), sample(rows, _GLANCE_ROWS), sample(rows, _ROWS)
    targets = rankdata(find(table, target).values[many]) - (len(many) + 1) / 2
    for feature in encoding.features:
        is_number = isinstance(feature, Value) and kinds[feature.column] == Kind.NUMBER
        if not is_number or feature.column in ignored or len(found) >= _MOST_COLUMNS:
            continue
        assert isinstance(feature, Value)
        cells = find(table, feature.column).values
        if not _are_whole(cells[glance]):
            continue
        codes = np.unique(cells[many])
        codes = codes[np.isfinite(codes)].astype(np.float64)
        repeat = len(codes) in _LEVELS and _ROWS_A_LEVEL * len(codes) <= len(many)
        if repeat and _are_whole(codes) and not _is_measure(codes, cells[many], targets):
            numbers = tuple(map(float, range(len(codes))))
            found.append(
                CodeEffect(feature.name, feature.column, (*codes.tolist(),), numbers, feature.fill)
            )
    return found[:_MOST_COLUMNS]


def level_count(numbering: Numbering) -> int:
    """A text column's level 0 is its rare, unseen and missing cells."""
    return len(numbering.effects) + isinstance(numbering, TextEffect)


def as_feature(numbering: Numbering, name: str, effects: np.ndarray) -> Numbering:
    listed = effects.tolist()
    if isinstance(numbering, TextEffect):
        by_text = dict(zip(numbering.effects, listed[1:], strict=True))
        return TextEffect(name, numbering.column, by_text, listed[0])
    return CodeEffect(name, numbering.column, numbering.codes, (*listed,), numbering.fill)


def looked_up(effects: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """What `as_feature` would give. A number between two codes lies between their numbers."""
    below = numbers.astype(np.intp)
    return effects[below] + (numbers - below) * np.diff(effects, append=0)[below]


def _is_measure(codes: np.ndarray, cells: np.ndarray, targets: np.ndarray) -> bool:
    """Whether neighbouring values have like targets, so that a curve suits them better."""
    present = np.isfinite(cells)
    levels = np.searchsorted(codes, cells[present])
    scores = np.bincount(levels, targets[present]) / np.sqrt(np.bincount(levels))
    return bool(scores[1:] @ scores[:-1] > _ALIKE * (scores @ scores))


def _are_whole(values: np.ndarray) -> bool:
    return not (values[np.isfinite(values)] % 1).any()
