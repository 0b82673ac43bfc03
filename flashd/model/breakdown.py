"""Sums by the values of one column, in bounded memory however many rows come."""

import math
from collections import defaultdict
from itertools import groupby
from typing import Any

import numpy as np

from flashctl import limits
from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.literals.texts import MISSING_TEXT, tidy
from flashctl.literals.times import to_clocks
from flashctl.table import Column, Kind
from flashctl.zones import shifts_of
from flashd.data.columns import recoded
from flashd.data.features import DAY, TIME_LIMIT

_MOST_KEYS = 4096  # beyond which numbers are rounded down, ten times more coarsely each time
_MOST_LISTED, _RANGES = 40, 10  # more values are shown as ranges with about equal rows
_DAYS_A_YEAR = 366
_MISSING = "(missing)"


class Breakdown:
    """The first of the quantities must count the rows."""

    def __init__(self) -> None:
        self._sums: dict[Any, Any] = defaultdict(float)
        self._kind: Kind | None = None
        self._step, self._digits = 0.0, 15

    def add(self, column: Column, quantities: np.ndarray) -> None:
        """`quantities` is [quantity, row]."""
        if (self._kind or column.kind) != column.kind:
            raise InvalidInput(f"column {column.name!r} changes from {self._kind} to {column.kind}")
        self._kind = column.kind
        keys, places = self._texts(column) if column.kind == Kind.TEXT else self._numbers(column)
        sums = np.array([np.bincount(places, each, len(keys)) for each in quantities])
        for at in np.unique(places).tolist():
            self._sums[keys[at]] += sums[:, at]
        if column.kind == Kind.TEXT and len(self._sums) > limits.PARTS:
            raise LimitExceeded(
                f"column {column.name!r} has over {limits.PARTS:,} texts, the limit of a breakdown"
            )

    def parts(self) -> list[tuple[str, np.ndarray]]:
        keys = sorted(key for key in self._sums if key is not None)
        if self._kind == Kind.TIME:
            labels = _periods(keys)
        elif self._kind == Kind.TEXT or len(keys) <= _MOST_LISTED:
            labels = [key if isinstance(key, str) else f"{key:.{self._digits}g}" for key in keys]
        else:
            labels = self._ranges(keys)
        missing = [(_MISSING, None)] * (None in self._sums)
        runs = groupby([*zip(labels, keys, strict=True), *missing], lambda pair: pair[0])
        return [(label, np.sum([self._sums[key] for _, key in run], axis=0)) for label, run in runs]

    def _texts(self, column: Column) -> tuple[list[Any], np.ndarray]:
        texts = map(tidy, column.categories)
        column = recoded(column, [None if each in MISSING_TEXT else each for each in texts])
        return [None, *column.categories], column.values + 1

    def _numbers(self, column: Column) -> tuple[list[Any], np.ndarray]:
        values = np.where(np.isfinite(column.values), column.values, np.nan).astype(np.float64)
        self._digits = 7 if column.values.itemsize == 4 else 15
        if column.kind == Kind.TIME:
            shifts = shifts_of(column.reading.zone)
            values = to_clocks(values, shifts) if shifts else values
            values = values.clip(-TIME_LIMIT, TIME_LIMIT) // DAY
        while True:
            keys, places = np.unique(self._rounded(values), return_inverse=True)
            if len(keys) <= _MOST_KEYS >= len(self._sums):
                return [None if math.isnan(key) else key for key in keys.tolist()], places
            known = [key for key in self._sums if key is not None]
            self._coarsen(np.append(known, keys[~np.isnan(keys)]))

    def _rounded(self, values: np.ndarray) -> np.ndarray:
        if not self._step:
            return values
        rounded = np.floor(values / self._step + 1e-9) * self._step
        if self._kind != Kind.TIME or self._step > _DAYS_A_YEAR:
            return rounded
        years = np.nan_to_num(values).astype(np.int64).astype("M8[D]").astype("M8[Y]")
        return np.maximum(rounded, years.astype("M8[D]").astype(np.int64))  # each day in its year

    def _coarsen(self, keys: np.ndarray) -> None:
        usual_gap = np.median(np.diff(np.unique(keys)))
        self._step = 10 * self._step or 10.0 ** math.ceil(math.log10(usual_gap))
        sums, self._sums = self._sums, defaultdict(float)
        for key, own in sums.items():
            self._sums[None if key is None else float(self._rounded(np.array(key)))] += own

    def _ranges(self, keys: list[float]) -> list[str]:
        rows = np.array([np.asarray(self._sums[key])[0] for key in keys])
        parts = ((rows.cumsum() - rows) * _RANGES // rows.sum()).astype(int)
        starts, stops = parts.searchsorted(parts), parts.searchsorted(parts, "right") - 1
        return [
            f"{keys[a]:.8g} to {keys[b] + self._step:.8g}"
            for a, b in zip(starts, stops, strict=True)
        ]


def _periods(days: list[float]) -> list[str]:
    """Days, months or years: the shortest of which there are few."""
    for unit in "DMY":
        labels = np.array(days, np.int64).astype("M8[D]").astype(f"M8[{unit}]").astype(str).tolist()
        if len(set(labels)) <= _MOST_LISTED:
            break
    return labels
