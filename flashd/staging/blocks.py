"""The float32 cells that a device holds for a search."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from flashd.data.encoding import Encoding
from flashd.data.features import Feature, Mean, known_texts
from flashd.losses.link import Link
from flashd.programs.primitives import VARIABLE
from flashd.programs.program import Program, Programs
from flashd.programs.reference import evaluate_all
from flashd.staging.packing import packed
from flashd.staging.rows import RowSource
from flashd.staging.target import Target

_WILD = 1e4  # spreads; a foundation's formula may be far out on new rows


class BlockSource(NamedTuple):
    """A block holds some inputs, then the target standardised and as it is, the weights, the
    foundation's scores, and the plan's numbered columns."""

    rows: RowSource
    target: Target
    link: Link
    other_columns: int  # after the inputs
    is_shared: bool = False  # by classes, which each have their own centre

    def cells(self, inputs: Programs, rows: np.ndarray) -> np.ndarray:
        """[column, row]. Only the table's columns that the inputs read are encoded."""
        source, first, known = self.rows, inputs.number, self.rows.encoding.features
        read = {known[at].column for at in Program(*inputs[:2]).columns()}
        kept = [at for at, each in enumerate(known) if each.column in read]
        if len(kept) < len(known):
            source = replace(source, encoding=source.encoding.only(kept))
            inputs = inputs.renumbered(np.searchsorted(kept, np.arange(len(known))))
        block, at = np.empty((first + self.other_columns, len(rows)), np.float32), 0
        for features, target, weights, levels, _, scores in source.chunks(rows, training=True):
            into, at = block[:, at : at + len(target)], at + len(target)
            centred = self.target.scale.targets(self.link, target)
            with np.errstate(over="ignore"):
                evaluate_all(inputs, features, out=into[:first])
                if not self.is_shared:
                    scores = (scores - self.target.centre) / self.target.spread
                into[first:] = centred, target, weights, *scores.clip(-_WILD, _WILD), *levels
        return block


def recipes_of(inputs: Programs, encoding: Encoding, naming: Hashable) -> list[Hashable]:
    """For each input, all that decides its value in a row. `naming` is how rows are named."""
    by_column: dict[str, list[Feature]] = defaultdict(list)
    for feature in encoding.features:
        by_column[feature.column].append(feature)

    @cache
    def of_column(name: str) -> bytes:
        how, texts = encoding.inputs[name], sorted(known_texts(by_column[name]))
        return _digest(how.kind, how.reading, how.missing, texts, encoding.contested.get(name))

    @cache
    def of_feature(at: int) -> bytes:
        feature = encoding.features[at]
        folds = encoding.folds.get(feature.column) if isinstance(feature, Mean) else None
        return _digest(feature, of_column(feature.column), folds, encoding.fold_key)

    def of_leaf(op: int, arg: float) -> Hashable:
        return of_feature(int(arg)) if op == VARIABLE else arg

    return [(naming, each.fold(of_leaf, lambda *node: node)) for each in inputs.each()]


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(packed(parts)).digest()
