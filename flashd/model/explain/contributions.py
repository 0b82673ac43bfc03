"""Each row's contributions, and its main reasons in words."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

import numpy as np

from flashctl import limits
from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.literals.times import to_clocks
from flashctl.results import Explanation
from flashctl.table import Column, Kind, Table
from flashctl.words import DATED_SECONDS, figure
from flashctl.zones import shifts_of
from flashd.data.columns import chunks, find
from flashd.data.kinds import time_scales
from flashd.model.contents import Choice, Contents
from flashd.model.explain.background import likely_rows, typical_row
from flashd.model.explain.scores import scores_of
from flashd.model.explain.shapley import Splitter

_CENTRING_ROWS = 512
_PIECE_ROWS, _PIECE_CELLS = 1024, 2**21  # of the answer
_NEGLIGIBLE = 1e-9  # of a row's largest contribution, or its score


class Explained(NamedTuple):
    contributions: np.ndarray  # [row, output, column]
    reasons: list[tuple[str, ...]]  # by row, if any were asked for


class Explainer:
    """Shapley values against the typical row, each less its column's average over likely rows.

    So `bases` are about the mean scores, and a contribution says how a row differs from most.
    """

    def __init__(self, model: Contents, choice: Choice) -> None:
        self._model = model
        self._encoding, self.scores = scores_of(model, choice)
        self.columns = [name for name, _ in model.encoding.schema if name != model.exposure]
        places = {name: at for at, name in enumerate(self.columns)}
        owners = [places[each.column] for each in self._encoding.features]
        self._read, numbers = np.unique(np.array(owners, np.intp), return_inverse=True)
        self._splitters = [Splitter(each.steps, numbers) for each in self.scores]
        self._reference = self._encoding.encode(typical_row(model))[:, 0].copy()
        self._times = time_scales(self._encoding.inputs, self._encoding.features)
        bases, shares = self._split(self._encoding.encode(likely_rows(model, _CENTRING_ROWS)))
        self._averages = _tame_means(shares)
        self.bases = bases + self._averages.sum(axis=1)

    def pieces(self, rows: Table, reasons: int) -> Iterator[Callable[[], Explained]]:
        """The work for those rows, in order. Threads may share it out."""
        if reasons < 0:
            raise InvalidInput(f"reasons must be a whole number from 0, not {reasons}")
        if reasons > limits.REASONS:
            raise LimitExceeded(f"reasons is {reasons:,}, and the limit is {limits.REASONS}")
        for scale in self._times.values():
            if (column := find(rows, scale.column.name)).kind == Kind.NUMBER:
                scale.check(column.values)
        length = np.clip(_PIECE_CELLS // (len(self.scores) * len(self.columns) + 1), 1, _PIECE_ROWS)
        for chunk in chunks(max(rows.rows, 1), int(length)):
            yield partial(self._explained, rows, chunk, reasons)

    def shown(self, piece: Explained, version: int) -> Explanation:
        outputs, scale = tuple(each.name for each in self.scores), self.scores[0].scale
        return Explanation.of(self.bases, *piece, (*self.columns,), outputs, scale, version)

    def _explained(self, table: Table, chunk: slice, reasons: int) -> Explained:
        shares = self._split(self._encoding.encode(table, chunk))[1] - self._averages[..., None]
        contributions = np.zeros((shares.shape[2], len(self.scores), len(self.columns)))
        contributions[:, :, self._read] = shares.transpose(2, 0, 1)
        return Explained(
            contributions, self._reasons(table, chunk, shares, reasons) if reasons else []
        )

    def _split(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[output], and [output, column that is read, row]."""
        bases, splits = [], []
        for score, splitter in zip(self.scores, self._splitters, strict=True):
            base, shares = splitter.split(features, self._reference)
            # What is left is rounding, unless the score is undefined on some of the coalitions.
            with np.errstate(all="ignore"):
                left = score.run(features, None) - base - shares.sum(axis=0)
                sizes = np.abs(shares) + 1e-300
                shares += np.nan_to_num(left * (sizes / sizes.sum(axis=0)))
            bases.append(base)
            splits.append(shares)
        return np.array(bases), np.array(splits)

    def _reasons(
        self, table: Table, chunk: slice, shares: np.ndarray, most: int
    ) -> list[tuple[str, ...]]:
        """Of each target or, among several classes, of the likeliest."""
        totals, sizes = self.bases[:, None] + shares.sum(axis=1), np.abs(shares)
        ranked = np.argsort(-sizes, axis=1, kind="stable")[:, :most]
        cells = {}
        for at in np.unique(ranked).tolist():
            name = self.columns[self._read[at]]
            column = self._model.encoding.inputs[name].read(find(table, name), chunk)
            cells[at] = _described(column, self._model.encoding.inputs[name].reading.zone)
        words, reasons = [each.words() for each in self.scores], []
        floors = _NEGLIGIBLE * np.maximum(sizes.max(axis=1, initial=0), np.abs(totals))
        leading = np.take_along_axis(shares, ranked, 1).transpose(2, 0, 1).tolist()
        rows = zip(
            ranked.transpose(2, 0, 1).tolist(),
            leading,
            floors.T.tolist(),
            totals.argmax(axis=0).tolist(),
            strict=True,
        )
        for row, (columns, values, floor, likeliest) in enumerate(rows):
            outputs = [likeliest] if self._model.classes else range(len(words))
            reasons.append(
                tuple(
                    f"{cells[at](row)}, which {'raises' if value > 0 else 'lowers'} "
                    f"{words[output]} by {figure(abs(value), 3)}"
                    for output in outputs
                    for at, value in zip(columns[output], values[output], strict=True)
                    if abs(value) > floor[output]
                )
            )
        return reasons


def _tame_means(shares: np.ndarray) -> np.ndarray:
    """A made-up row may lie near a pole of a bare formula, where no real one did."""
    low, high = np.quantile(shares, (0.02, 0.98), axis=2, keepdims=True)
    return shares.clip(low - 10 * (high - low), high + 10 * (high - low)).mean(axis=2)


def _described(column: Column, zone: str) -> Callable[[int], str]:
    values = column.values
    if column.kind == Kind.TIME and (shifts := shifts_of(zone)):
        values = to_clocks(values, shifts)
    cells = values.tolist()

    def describe(row: int) -> str:
        cell = cells[row]
        if column.kind == Kind.TEXT:
            text = "missing" if cell < 0 else repr(column.categories[cell])
        elif not np.isfinite(cell):
            text = "missing"
        elif column.kind == Kind.TIME and abs(cell) < DATED_SECONDS:
            text = f"{datetime.fromtimestamp(cell, UTC):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
        else:
            text = figure(cell, 7) if cell % 1 else f"{cell:.15g}"
        return f"{column.name} is {text}"

    return describe
