"""Choosing a table's features from a bounded sample of its training rows."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from flashctl.table import Column, Kind
from flashd.data.columns import chunks, gather, sample, taken
from flashd.data.features import CALENDAR_PARTS, Calendar, Feature, Level, Mean, Missing, Value
from flashd.data.levels import contested_texts, folds_of, text_features

# A glance at a few rows settles most questions, and a closer look the rest.
_GLANCE_ROWS = 2**12
_CLOSE_ROWS = 2**19
_COLUMNS_AT_ONCE = 256


class Choice(NamedTuple):
    features: tuple[Feature, ...]  # the plain values first
    notes: tuple[tuple[str, str], ...]
    folds: dict[str, tuple[Mean, ...]]  # by column
    contested: dict[str, tuple[str, ...]]


def choose_features(
    columns: Sequence[Column],
    rows: np.ndarray,
    target: Column,
    weight: Column | None,
    fold_key: Sequence[Column],
) -> Choice:
    glance, close = sample(rows, _GLANCE_ROWS), sample(rows, _CLOSE_ROWS)
    glanced: dict[str, Column] = {}
    offered: list[Feature] = []
    folds: dict[str, tuple[Mean, ...]] = {}
    contested: dict[str, tuple[str, ...]] = {}
    numeric = [column for column in columns if column.kind != Kind.TEXT]
    for chunk in chunks(len(numeric), _COLUMNS_AT_ONCE):
        block = np.empty((len(numeric[chunk]), len(glance)))
        gather([column.values for column in numeric[chunk]], glance, block)
        for column, values in zip(numeric[chunk], block, strict=True):
            glanced[column.name] = Column(column.name, column.kind, values)
            offered += _numeric_features(column, values, close)
    if texts := [column for column in columns if column.kind == Kind.TEXT]:
        targets = target.values[close].astype(np.float64)
        weights = weight.values[close].astype(np.float64) if weight else np.ones(len(close))
        row_folds = folds_of(fold_key, close)
    for column in texts:
        glanced[column.name] = taken(column, glance)
        features, folds[column.name] = text_features(column, close, row_folds, targets, weights)
        contested[column.name] = contested_texts(column, close, features)
        offered += features
        if (glanced[column.name].values < 0).any():
            offered.append(Missing(f"{column.name}_missing", column.name))

    by_name = {column.name: column for column in columns}
    offered = _uniquely_named(offered, set(by_name))
    kept, twins = _distinct(offered, glanced, by_name, close)
    used = defaultdict(list)
    for feature in kept:
        used[feature.column].append(feature)
    notes = tuple(
        (name, _describe(column, used[name]) or _why_unused(glanced[name], twins.get(name)))
        for name, column in by_name.items()
    )
    folds = {name: each for name, each in folds.items() if each}
    return Choice(tuple(kept), notes, folds, contested)


def _numeric_features(column: Column, glanced: np.ndarray, close: np.ndarray) -> list[Feature]:
    name = column.name
    present = glanced[np.isfinite(glanced)]
    has_gaps = len(present) < len(glanced)
    if len(present) < len(glanced) // 16 + 1:
        present = column.values[close]
        present = present[np.isfinite(present)]
    if not len(present):
        return []
    middle = len(present) // 2
    median = float(np.partition(present, middle)[middle])
    features: list[Feature] = [Value(name, name, median)]
    if column.kind == Kind.TIME:
        zone = column.reading.zone
        features += [
            Calendar(f"{name}_{each}", name, each, median, zone) for each in CALENDAR_PARTS
        ]
    return [*features, Missing(f"{name}_missing", name)] if has_gaps else features


def _uniquely_named(features: list[Feature], taken: set[str]) -> list[Feature]:
    """Plain values come first and keep their columns' names."""
    named: list[Feature] = [feature for feature in features if isinstance(feature, Value)]
    for feature in features:
        if not isinstance(feature, Value):
            name = feature.name
            while name in taken:
                name += "_"
            taken.add(name)
            named.append(replace(feature, name=name))
    return named


def _fingerprint(feature: Feature, column: Column) -> bytes:
    """Empty for a constant feature."""
    values = np.add(feature.encode(column), 0.0, dtype=np.float64)  # -0.0 becomes 0.0
    return b"" if values.min() == values.max() else hashlib.sha256(values.data).digest()


def _distinct(
    features: list[Feature],
    glanced: dict[str, Column],
    columns: dict[str, Column],
    close: np.ndarray,
) -> tuple[list[Feature], dict[str, str]]:
    """The features that vary and repeat no other, and which column repeats which."""
    prints = [_fingerprint(feature, glanced[feature.column]) for feature in features]
    alike = Counter(prints)
    kept: dict[bytes, Feature] = {}
    twins: dict[str, str] = {}
    for feature, fingerprint in zip(features, prints, strict=True):
        if not fingerprint or alike[fingerprint] > 1:
            column = columns[feature.column]
            fingerprint = _fingerprint(feature, taken(column, close))
        if fingerprint and kept.setdefault(fingerprint, feature) is not feature:
            twins.setdefault(feature.column, kept[fingerprint].column)
    return list(kept.values()), twins


def _describe(column: Column, features: list[Feature]) -> str:
    parts = []
    if any(isinstance(feature, Value) for feature in features):
        parts.append(str(column.kind))
    parts += [feature.part for feature in features if isinstance(feature, Calendar)]
    if levels := sum(isinstance(feature, Level) for feature in features):
        parts.append(f"{levels} indicator{'s' * (levels > 1)}")
    for feature in features:
        if isinstance(feature, Mean):
            parts.append(f"the mean target of {len(feature.means):,} categories")
        elif isinstance(feature, Missing):
            parts.append("an indicator of missing cells")
    prefix = "text: " if parts and column.kind == Kind.TEXT else ""
    return prefix + ", ".join(parts)


def _why_unused(column: Column, twin: str | None) -> str:
    if twin is not None:
        return f"not used: repeats {twin}"
    present = column.values >= 0 if column.kind == Kind.TEXT else np.isfinite(column.values)
    if not present.any():
        return "not used: empty"
    if len(np.unique(column.values[present])) == 1:
        return "not used: constant"
    return "not used: its texts seldom repeat, like identifiers"
