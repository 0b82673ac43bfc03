"""What a model's training rows were like, column by column. It holds shares, and no row."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from flashctl.literals.categories import fold
from flashctl.table import Column, Kind, Table
from flashd.data.columns import chunks, gather
from flashd.data.encoding import Encoding
from flashd.data.features import ByText, Feature, Missing, Value, spellings

_QUANTILES = (0, 0.01, *(np.arange(1, 20) / 20).tolist(), 0.99, 1)
EDGES = len(_QUANTILES) + 1  # the most that a column has
_COMMON_SHARE, _COMMON_ROWS = 0.01, 10  # of a text that has a bin to itself
_FACTORS, _CORRELATED_ROWS = 8, 1500
_CHUNK_CELLS = 2**18
_MOST_TEXTS = 20_000  # a column with more has new ones all the time


@dataclass(frozen=True)
class Bins:
    """Bin i holds the values above `edges[i - 1]` and up to `edges[i]`.

    A text counts as its place in `texts`. After those come a missing cell, any other text that
    training held, and one that it did not. The last two share a bin.
    """

    name: str
    edges: tuple[float, ...]
    shares: tuple[float, ...]
    low: float
    high: float
    texts: tuple[str, ...] | None = None
    digests: bytes = b""  # of all the texts, as little-endian uint32
    middles: tuple[float, ...] = ()  # of numbers, the median in each bin
    # How it goes with the other columns: its correlations with a few factors that they all share.
    loadings: tuple[float, ...] = ()
    is_order: bool = False  # whether rows come in its order, so that each new one lies beyond it
    gaps: float = 0.0  # the share of missing numbers, which the bins count as the median


@dataclass(frozen=True)
class Profile:
    rows: int  # that gave the shares. The ranges are those of all the rows.
    inputs: tuple[Bins, ...]
    predictions: tuple[Bins, ...] = ()  # by output; only once training has ended


class _TextNumber(ByText, frozen=True, dict=True):
    bins: Bins

    @cached_property
    def table(self) -> tuple[dict[str, float], float]:
        texts = self.bins.texts or ()
        return dict(zip(texts, range(len(texts)), strict=True)), len(texts)

    @cached_property
    def _seen(self) -> frozenset[int]:
        return frozenset(np.frombuffer(self.bins.digests, "<u4").tolist())

    def _value(self, text: str) -> float:
        if (place := ByText._value(self, text)) < self.table[1]:
            return place
        return place + (1 if _digest(text) in self._seen else 2)


def with_features_of(inputs: Sequence[Bins], encoding: Encoding) -> tuple[Encoding, np.ndarray]:
    """An encoding that also makes the number that each column is binned by, and their places."""
    features, values = list(encoding.features), plain_values(encoding)
    places = []
    for bins in inputs:
        places.append(values[bins.name] if bins.texts is None else len(features))
        if bins.texts is not None:
            features.append(cast(Feature, _TextNumber(bins.name, bins.name, bins)))
    return encoding.having(features), np.array(places, np.intp)


def plain_values(encoding: Encoding) -> dict[str, int]:
    """By column, the first feature that is its value."""
    listed = reversed(list(enumerate(encoding.features)))
    return {each.column: at for at, each in listed if isinstance(each, Value)}


def profile_of(
    table: Table, encoding: Encoding, rows: np.ndarray, sampled: np.ndarray, order: str | None
) -> Profile:
    """Of the columns that have features. `rows` are in order, and `sampled` are some of them."""
    read, values = {each.column for each in encoding.features}, plain_values(encoding)
    columns = [each for each in table.columns if each.name in read]
    numeric = [each for each in columns if each.name in values]
    features = encoding.only([values[each.name] for each in numeric]).encode(table, sampled)
    with_gaps = {each.column for each in encoding.features if isinstance(each, Missing)}
    bins = {
        column.name: replace(
            number_bins(column.name, cells, ends[np.isfinite(ends)]),
            gaps=_gaps(column, sampled) if column.name in with_gaps else 0.0,
        )
        for column, cells, ends in zip(numeric, features, _extremes(numeric, rows), strict=True)
    }
    bins |= {
        each.name: _text_bins(each, rows, sampled) for each in columns if each.kind == Kind.TEXT
    }
    inputs = [bins[each.name] for each in columns if each.name in bins]
    numbering, places = with_features_of(inputs, encoding)
    loadings = _loadings(
        inputs,
        numbering.only(places.tolist()).encode(
            table, sampled[:: 1 + len(sampled) // _CORRELATED_ROWS]
        ),
    )
    described = zip(inputs, loadings.round(3).tolist(), strict=True)
    return Profile(
        len(sampled),
        tuple(replace(b, loadings=(*own,), is_order=b.name == order) for b, own in described),
    )


def _loadings(inputs: Sequence[Bins], numbers: np.ndarray) -> np.ndarray:
    """[column, factor] of a Gaussian copula: the leading components of the bins' normal scores."""
    from scipy.special import ndtri

    for bins, line in zip(inputs, numbers, strict=True):
        middles = (np.cumsum(bins.shares) - np.array(bins.shares) / 2).clip(1e-4, 1 - 1e-4)
        scores = ndtri(middles)[np.searchsorted(bins.edges, line)]
        scores -= scores.mean()
        line[:] = scores / (np.linalg.norm(scores) + 1e-9)
    if len(numbers) > 2 * _FACTORS:  # a few steps of subspace iteration find the leading ones
        basis = np.random.default_rng(0).normal(size=(numbers.shape[1], 2 * _FACTORS))
        for _ in range(4):
            basis = np.linalg.qr(numbers.T @ (numbers @ basis))[0]
        numbers = numbers @ basis
    directions, spreads, _ = np.linalg.svd(numbers, full_matrices=False)
    return (directions * spreads)[:, :_FACTORS]


def number_bins(name: str, values: np.ndarray, extremes: Iterable[float] = ()) -> Bins:
    ordered = np.sort(values)
    quantiles = ordered[(np.array(_QUANTILES) * (len(values) - 1)).astype(np.intp)]
    edges = np.unique(np.append(-_rounded_up(-ordered[:1]), _rounded_up(quantiles)))
    ends = np.array([*extremes, ordered[0], ordered[-1]], np.float64)
    low, high = -_rounded_up(-ends.min()), _rounded_up(ends.max())
    bounds = np.concatenate([[0], ordered.searchsorted(edges, "right"), [len(ordered)]])
    middles = ordered[np.minimum((bounds[:-1] + bounds[1:]) // 2, len(ordered) - 1)]
    shares = _shares(edges, ordered)
    return Bins(
        name, (*edges.tolist(),), shares, float(low), float(high), middles=(*middles.tolist(),)
    )


def _gaps(column: Column, sampled: np.ndarray) -> float:
    return round(1 - float(np.isfinite(column.values[sampled]).mean()), 6)


def _text_bins(column: Column, rows: np.ndarray, sampled: np.ndarray) -> Bins:
    is_held = np.zeros(len(column.categories) + 1, bool)
    for chunk in chunks(len(rows)):
        is_held[column.values[rows[chunk]]] = True
    held = np.flatnonzero(is_held[:-1])
    is_open = len(held) > _MOST_TEXTS
    digests = [] if is_open else [_digest(column.categories[code]) for code in held.tolist()]

    cells = column.values[sampled]
    codes, counts = np.unique(cells[cells >= 0], return_counts=True)
    is_common = counts >= max(_COMMON_ROWS, _COMMON_SHARE * len(cells))
    is_common |= len(held) == 2  # The rarer of two is no "other".
    texts = [column.categories[code] for code in codes[is_common].tolist()]
    common = sorted(zip(-counts[is_common], texts, codes[is_common], strict=True))[: EDGES - 1]
    numbers = np.where(cells < 0, len(common), len(common) + 1)
    for place, (_, _, code) in enumerate(common):
        numbers[cells == code] = place
    edges = np.arange(len(common) + 1.0)
    return Bins(
        column.name,
        (*edges.tolist(),),
        _shares(edges, numbers),
        0.0,
        len(common) + 1.0 + is_open,
        tuple(text for _, text, _ in common),
        np.unique(np.array(digests, "<u4")).tobytes(),
    )


def _shares(edges: np.ndarray, values: np.ndarray) -> tuple[float, ...]:
    counts = np.bincount(edges.searchsorted(values), minlength=len(edges) + 1)
    return (*(counts / len(values)).round(6).tolist(),)


def _extremes(columns: Sequence[Column], rows: np.ndarray) -> np.ndarray:
    """[column, (least, greatest)] of the finite cells. Row by row, as a matrix may lie so."""
    ends = np.tile([np.inf, -np.inf], (len(columns), 1))
    for chunk in chunks(len(rows) * bool(columns), 1 + _CHUNK_CELLS // (len(columns) or 1)):
        part = rows[chunk]
        is_run = part[-1] - part[0] == len(part) - 1
        block = np.empty((len(columns), len(part)))
        gather(
            [each.values for each in columns],
            slice(part[0], part[-1] + 1) if is_run else part,
            block,
        )
        for end, pick in zip(ends.T, (np.fmin, np.fmax), strict=True):
            if np.isinf(own := pick.reduce(block, axis=1)).any():
                own = pick.reduce(np.where(np.isinf(block), np.nan, block), axis=1)
            pick(end, own, out=end)
    return ends


def _rounded_up(values: np.ndarray | np.float64) -> np.ndarray:
    """Just past its float32, so that a number lies in one bin whichever width it is sent in."""
    with np.errstate(over="ignore"):
        above = np.nextafter(np.float32(values), np.float32(np.inf)).astype(np.float64)
    return np.where(np.isfinite(above) & (np.abs(values) > 1e-37), above, values + 1e-300)


def _digest(text: str) -> int:
    return zlib.crc32(fold(spellings(text)[0]).encode())
