"""Each column's effect on a score, and the pairs of columns that act together most.

An effect is a partial dependence: the mean score of likely rows that are all given one value in
that column, less its average over the column's values.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby
from typing import NamedTuple

import numpy as np

from flashctl.table import Column, Kind
from flashd.backends.devices import Devices
from flashd.data.features import ByText, Calendar, CodeEffect, Feature, Level, Missing, Value
from flashd.model.contents import Choice, Contents
from flashd.model.explain.background import OTHER, cells_of, likely_rows
from flashd.model.explain.scores import Score, scores_of
from flashd.model.profile import Bins

_ROWS, _LEAST_ROWS, _WORK = 256, 32, 2e10  # likely rows; fewer beyond so many node-rows
_MOST_LEVELS = 200  # the most common
_PAIRED_COLUMNS, _MOST_PAIRS, _LINES = 12, 5, 4
_WEAK_PAIR = 0.01  # of the score's spread
_WOBBLE = 0.15  # of a curve's range: a smaller turn does not change its direction
_CALENDAR = {
    "hour": range(24),
    "weekday": range(7),
    "day": range(1, 32),
    "month": range(1, 13),
    "yearday": range(1, 366, 14),
}


@dataclass(frozen=True)
class Effect:
    output: str
    name: str  # the column's, or that of its gaps or of a part of its calendar
    column: str
    kind: str
    strength: float  # its standard deviation
    direction: str
    values: tuple[float, ...]  # of a curve
    levels: tuple[str, ...]  # of a table
    effects: tuple[float, ...]
    shares: tuple[float, ...]  # of the training rows


@dataclass(frozen=True)
class Line:
    label: str  # a value of the second column
    effects: tuple[float, ...]  # at the first one's values or levels


@dataclass(frozen=True)
class Pair:
    output: str
    first: str
    second: str
    strength: float  # the standard deviation of what the two effects do not add up to
    lines: tuple[Line, ...]


@dataclass(frozen=True)
class Effects:
    scale: str
    effects: tuple[Effect, ...]  # for one output after another, the strongest first
    pairs: tuple[Pair, ...]


class _Dial(NamedTuple):
    """Some features that move together, and their settings."""

    name: str
    column: str
    kind: Kind
    features: list[int]
    settings: np.ndarray  # [feature, setting]
    shares: np.ndarray
    values: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()


def effects_of(model: Contents, choice: Choice, devices: Devices | None = None) -> Effects:
    profile = model.known_profile()
    encoding, scores = scores_of(model, choice)
    owned: dict[str, dict[int, Feature]] = defaultdict(dict)
    for at, feature in enumerate(encoding.features):
        owned[feature.column][at] = feature
    kinds = dict(encoding.schema)
    dials = [
        dial
        for bins in profile.inputs
        if bins.name in owned
        for dial in _dials(bins, kinds[bins.name], owned[bins.name])
    ]
    work = sum(len(each.shares) for each in dials) * sum(len(each.steps.ops) for each in scores)
    rows = encoding.encode(
        likely_rows(model, int(np.clip(_WORK // (work + 1), _LEAST_ROWS, _ROWS)))
    )
    effects, pairs = [], []
    with np.errstate(all="ignore"):
        for score in scores:
            probe = _Probe(score, rows, devices)
            effects += sorted(map(probe.effect, dials), key=lambda each: -each.strength)
            pairs += probe.pairs(dials)
    return Effects(", ".join(dict.fromkeys(each.scale for each in scores)), (*effects,), (*pairs,))


def _dials(bins: Bins, kind: Kind, features: dict[int, Feature]) -> Iterator[_Dial]:
    name, shares = bins.name, np.array(bins.shares)
    for at, part in features.items():
        if isinstance(part, Calendar):
            values = np.array([_CALENDAR[part.part]], float)
            yield _Dial(
                part.name,
                name,
                Kind.NUMBER,
                [at],
                values,
                np.ones(values.size),
                (*values[0].tolist(),),
            )
    features = {at: each for at, each in features.items() if not isinstance(each, Calendar)}
    if kind != Kind.TEXT:
        yield from _gaps(bins, kind, features)
    codes = next((each.codes for each in features.values() if isinstance(each, CodeEffect)), ())
    if kind == Kind.TEXT:
        cells, shares = _texts(bins, features.values())
        labels = [cells.categories[code] if code >= 0 else "(missing)" for code in cells.values]
    elif 0 < len(codes) <= _MOST_LEVELS:
        cells, places = Column(name, kind, np.array(codes)), np.searchsorted(bins.edges, codes)
        shares = shares[places] / np.bincount(places)[places]
        labels = [f"{each:.15g}" for each in codes]
    else:
        cells, shares, labels = cells_of(bins, kind, np.flatnonzero(shares)), shares[shares > 0], []
    if kind == Kind.TEXT or any(isinstance(each, Value | CodeEffect) for each in features.values()):
        settings = np.array([each.encode(cells) for each in features.values()], float)
        ticks = () if labels else (*cells.values.tolist(),)
        yield _Dial(name, name, kind, list(features), settings, shares + 1e-12, ticks, (*labels,))


def _gaps(bins: Bins, kind: Kind, features: dict[int, Feature]) -> Iterator[_Dial]:
    """A missing number beside a usual one, if the model tells them apart."""
    if gap := next((each for each in features.values() if isinstance(each, Missing)), None):
        median = bins.middles[np.cumsum(bins.shares).searchsorted(0.5)]
        cells = Column(bins.name, kind, np.array([median, np.nan]))
        settings = np.array([each.encode(cells) for each in features.values()], float)
        shares, levels = np.array([1 - bins.gaps, bins.gaps]), ("(its median)", "(missing)")
        yield _Dial(gap.name, bins.name, Kind.TEXT, list(features), settings, shares, (), levels)


def _texts(bins: Bins, features: Collection[Feature]) -> tuple[Column, np.ndarray]:
    """The common ones, those that the model knows besides, any other, and missing if any was."""
    common, (missing, rest) = list(bins.texts or ()), bins.shares[-2:]
    known = [each.text for each in features if isinstance(each, Level)]
    known += [text for each in features if isinstance(each, ByText) for text in each.table[0]]
    texts = list(dict.fromkeys([*common, *known]))[:_MOST_LEVELS] + [OTHER] * (rest > 0)
    others = len(texts) - len(common)
    shares = [
        *bins.shares[: len(common)],
        *[rest / max(others, 1)] * others,
        *[missing] * (missing > 0),
    ]
    codes = [*range(len(texts)), *[-1] * (missing > 0)]
    return Column(bins.name, Kind.TEXT, np.array(codes, np.int32), texts), np.array(shares)


class _Probe:
    """One score on likely rows, [feature, row]."""

    def __init__(self, score: Score, rows: np.ndarray, devices: Devices | None) -> None:
        self._score, self._rows, self._devices = score, rows, devices
        self._usual = self._run(rows)

    def effect(self, dial: _Dial) -> Effect:
        curve, shares = self._curve(dial, self._rows), dial.shares / dial.shares.sum()
        curve -= curve @ shares
        strength = float(np.sqrt(curve**2 @ shares))
        direction = "by level" if dial.levels else _direction(curve)
        points = dial.values, dial.levels, (*curve.tolist(),), (*shares.tolist(),)
        return Effect(
            self._score.name, dial.name, dial.column, dial.kind.value, strength, direction, *points
        )

    def pairs(self, dials: Sequence[_Dial]) -> list[Pair]:
        """Strength is measured by giving each row another's values in one column, and in both."""
        alone = [self._with_others(each.features) for each in dials]
        moving = sorted(range(len(dials)), key=lambda at: -np.abs(alone[at] - self._usual).mean())
        strengths = {}
        for a, b in combinations(moving[:_PAIRED_COLUMNS], 2):
            if not {*dials[a].features}.isdisjoint(dials[b].features):  # a number and its gaps
                continue
            both = self._with_others(dials[a].features + dials[b].features)
            strengths[a, b] = float(
                np.sqrt(np.mean((both - alone[a] - alone[b] + self._usual) ** 2)) / 2
            )
        least = _WEAK_PAIR * self._usual.std()
        strongest = sorted(
            (key for key in strengths if strengths[key] > least), key=lambda key: -strengths[key]
        )
        return [self._pair(dials[a], dials[b], strengths[a, b]) for a, b in strongest[:_MOST_PAIRS]]

    def _pair(self, first: _Dial, second: _Dial, strength: float) -> Pair:
        """The one with more of a curve goes along the lines."""
        first, second = sorted(
            (first, second), key=lambda each: (-len(each.values), -len(each.levels))
        )
        if second.levels or len(second.values) <= _LINES:
            chosen = np.sort(np.argsort(-second.shares, kind="stable")[:_LINES])
        else:
            bounds = second.shares.cumsum() / second.shares.sum()
            chosen = np.unique(bounds.searchsorted(np.linspace(0.1, 0.9, _LINES)))
        lines = []
        for at in chosen:
            rows = self._rows.copy()
            rows[second.features] = second.settings[:, at, None]
            curve = self._curve(first, rows) - self._usual.mean()
            lines.append(Line(_label(second, at), (*curve.tolist(),)))
        return Pair(self._score.name, first.name, second.name, strength, (*lines,))

    def _curve(self, dial: _Dial, rows: np.ndarray) -> np.ndarray:
        tiled = np.tile(rows, len(dial.shares))
        tiled[dial.features] = dial.settings.repeat(rows.shape[1], axis=1)
        return self._run(tiled).reshape(len(dial.shares), -1).mean(axis=1)

    def _with_others(self, features: list[int]) -> np.ndarray:
        rows = self._rows.copy()
        rows[features] = np.roll(rows[features], 1, axis=1)
        return self._run(rows)

    def _run(self, rows: np.ndarray) -> np.ndarray:
        return self._score.run(rows, self._devices).clip(-1e100, 1e100)


def _label(dial: _Dial, at: int) -> str:
    if dial.levels:
        return dial.levels[at]
    value = dial.values[at]
    return str(np.datetime64(int(value), "s"))[:10] if dial.kind == Kind.TIME else f"{value:.6g}"


def _direction(curve: np.ndarray) -> str:
    least, ways = _WOBBLE * np.ptp(curve), []
    low = high = curve[0]
    for value in curve:
        low, high = min(low, value), max(high, value)
        if value - low > least or high - value > least:
            ways.append("rises" if value - low > least else "falls")
            low = high = value
    turns = [way for way, _ in groupby(ways)]
    return "rises and falls" if len(turns) > 2 else ", then ".join(turns) or "flat"
