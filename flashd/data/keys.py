"""A row's key: the cells that decide its split, so that its copies share that split."""

from collections.abc import Callable, Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from flashctl import limits
from flashctl.table import Column, Kind

# Maps row numbers to numbers that order the rows. Rows of equal rank stay together.
type Rank = Callable[[np.ndarray], np.ndarray]

_LEVELS, _ROWS_A_LEVEL = 64, 10  # a column with so few values, so often each, is like a category
_FEW_CASES = 32  # so few distinct rows, as often each, are all the cases that there are
_NEARLY, _MOST_STAMPS = 0.97, 3
_CHANCE_MARGIN = 4  # columns are seldom independent, so chance gives more repeats than reckoned
_LEAST_KEY_COLUMNS = 3  # a sample is told apart by fewer columns than the whole table is


def ranks_at_random(key: Sequence[Column], seed: int) -> Rank:
    """Uniform on [0, 1), and made from a row's key alone; with no key, from its number."""
    readers = [_bits_of(column) for column in key] or [lambda rows: rows.astype(np.uint64)]

    def rank(rows: np.ndarray) -> np.ndarray:
        state = _mixed(np.full(len(rows), seed, np.uint64))
        for read in readers:
            state = _mixed(state ^ read(rows))
        return (state >> np.uint64(11)) * 2.0**-53

    return rank


class _Surveyed(NamedTuple):
    """A column at some rows."""

    name: str
    cells: np.ndarray  # as bits
    distinct: int
    is_text: bool
    is_label: bool  # text, times or whole numbers

    @staticmethod
    def of(column: Column, rows: np.ndarray) -> _Surveyed:
        cells, is_number = _bits_of(column)(rows), column.kind == Kind.NUMBER
        with np.errstate(invalid="ignore"):
            is_label = not is_number or not (column.values[rows] % 1 > 0).any()
        return _Surveyed(column.name, cells, _distinct(cells), column.kind == Kind.TEXT, is_label)

    def chance(self, originals: np.ndarray) -> float:
        """That two separate observations agree in it. Only a category's repeats are believed."""
        most = min(len(self.cells) // _ROWS_A_LEVEL, len(self.cells) if self.is_text else _LEVELS)
        is_category = self.is_label and self.distinct <= most
        return _agreement(self.cells if is_category else self.cells[originals])


def choose_key(inputs: Sequence[Column], target: Column, rows: np.ndarray) -> tuple[str, ...]:
    """Columns that tell those rows apart; none if equal rows are separate observations.

    A row number or a stamp differs between copies, and must not hide that they are copies.
    """
    targets, surveyed = _Surveyed.of(target, rows), (_Surveyed.of(each, rows) for each in inputs)
    columns = [
        each for each in surveyed if not (each.is_label and each.distinct > _NEARLY * len(rows))
    ]
    if not columns:  # A lone counter is the input, such as the day or the dose.
        return ()
    by_variety = sorted(columns, key=lambda column: -column.distinct)
    for count in range(min(_MOST_STAMPS, len(columns) - 1), 0, -1):
        # A stamp has more values than there are originals, which the other inputs tell apart.
        rest = by_variety[count:]
        same_inputs = _telling_apart(rest, len(rows))[1]
        originals = _distinct(_mixed(same_inputs ^ targets.cells))
        are_stamps = by_variety[count - 1].distinct > originals
        if (
            are_stamps
            and _distinct(same_inputs) > _NEARLY * originals
            and (key := _key(rest, targets))
        ):
            return key
    return _key(columns, targets)


def _telling_apart(columns: Sequence[_Surveyed], rows: int) -> tuple[list[_Surveyed], np.ndarray]:
    """Those of the columns that tell further rows apart, and each row's cells in them as one."""
    key: list[_Surveyed] = []
    same, told_apart = np.zeros(rows, np.uint64), 1
    for column in columns:
        if told_apart == rows and len(key) >= _LEAST_KEY_COLUMNS:
            break
        distinct = _distinct(finer := _mixed(same ^ column.cells))
        if told_apart == rows or distinct > told_apart:
            key.append(column)
            same, told_apart = finer, distinct
    return key, same


def _key(columns: Sequence[_Surveyed], target: _Surveyed) -> tuple[str, ...]:
    """Rows repeat honestly where the inputs take few values.

    Keeping such rows together would hold out a whole case, or one outcome of it, and the model
    would never learn it.
    """
    rows = len(target.cells)
    key, same_inputs = _telling_apart(columns, rows)
    same_row = _mixed(same_inputs ^ target.cells)
    originals, names = np.unique(same_row, return_index=True)[1], [each.name for each in key]
    if len(originals) < limits.MIN_SPLIT_ROWS or len(originals) <= min(
        _FEW_CASES, rows // _ROWS_A_LEVEL
    ):
        return ()
    if not (repeats := _agreement(same_row)):
        return (*names, target.name)
    input_repeats, target_chance = _agreement(same_inputs), target.chance(originals)
    if input_repeats - repeats > input_repeats * (1 - target_chance) / 4:  # targets vary by case
        expected = input_repeats * target_chance
    else:  # A text that tells no more rows apart, as a shop's region, follows from the others.
        counted = (each for each in columns if each.name in names or not each.is_text)
        expected = float(np.prod([each.chance(originals) for each in counted]))
    return () if repeats <= _CHANCE_MARGIN * expected else (*names, target.name)


def _mixed(state: np.ndarray) -> np.ndarray:
    """SplitMix64. Stored jobs depend on every bit of it."""
    state = state + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


def _bits_of(column: Column) -> Callable[[np.ndarray], np.ndarray]:
    """Reads cells as 64 bits that depend on no numbering of texts and no width of floats."""

    def of_numbers(rows: np.ndarray) -> np.ndarray:
        values = np.add(column.values[rows], 0.0, dtype=np.float64)  # -0.0 becomes 0.0
        return np.where(np.isnan(values), np.uint64(1), values.view(np.uint64))

    def of_texts(rows: np.ndarray) -> np.ndarray:
        codes = column.values[rows]
        for code in np.unique(codes[(digests[codes] == 0) & (codes >= 0)]).tolist():
            digest = blake2b(column.categories[code].encode(), digest_size=8).digest()
            digests[code] = int.from_bytes(digest)
        return digests[codes]

    if column.kind != Kind.TEXT:
        return of_numbers
    digests = np.zeros(len(column.categories) + 1, np.uint64)  # the last is for missing cells
    return of_texts


def _distinct(cells: np.ndarray) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(cells))))


def _agreement(cells: np.ndarray) -> float:
    """The share of all pairs that are equal."""
    counts = np.unique(cells, return_counts=True)[1]
    return float(counts @ (counts - 1)) / max(len(cells) * (len(cells) - 1), 1)
