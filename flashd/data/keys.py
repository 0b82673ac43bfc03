"""A row's key: the cells that decide its split, so that its copies share that split."""

from collections.abc import Callable, Sequence
from hashlib import blake2b

import numpy as np

from flashctl import limits
from flashctl.table import Column, Kind

# Maps row numbers to numbers that order the rows. Rows of equal rank stay together.
Rank = Callable[[np.ndarray], np.ndarray]

_LEVELS, _ROWS_A_LEVEL = 64, 10  # a column with so few values, so often each, is like a category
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


def choose_key(inputs: Sequence[Column], target: Column, rows: np.ndarray) -> tuple[str, ...]:
    """Columns that tell those rows apart; none if equal rows are separate observations.

    Rows repeat honestly where the inputs take few values. Keeping such rows together would hold
    out a whole case, or one outcome of it, and the model would never learn it.
    """
    key: list[Column] = []
    cells: list[np.ndarray] = []
    same_inputs = np.zeros(len(rows), np.uint64)
    for column in inputs:
        own = _bits_of(column)(rows)
        finer = _mixed(same_inputs ^ own)
        if _is_identifier(column, rows, own):
            continue
        told_apart = _distinct(same_inputs)
        if told_apart == len(rows) and len(key) >= _LEAST_KEY_COLUMNS:
            break
        if told_apart == len(rows) or _distinct(finer) > told_apart:
            key.append(column)
            cells.append(own)
            same_inputs = finer
    targets = _bits_of(target)(rows)
    same_row = _mixed(same_inputs ^ targets)
    originals = np.unique(same_row, return_index=True)[1]

    def chance(column: Column, own: np.ndarray) -> float:
        """That two separate observations agree in the column."""
        is_category = _has_few_levels(own, len(own) if column.kind == Kind.TEXT else _LEVELS)
        return _agreement(own if is_category else own[originals])

    repeats, input_repeats = _agreement(same_row), _agreement(same_inputs)
    target_chance = chance(target, targets)
    if input_repeats - repeats > input_repeats * (1 - target_chance) / 4:  # targets vary by case
        expected = input_repeats * target_chance
    else:
        expected = float(np.prod(list(map(chance, key, cells))))
    too_few = len(originals) < limits.MIN_ROWS or _has_few_levels(same_row, _LEVELS // 2)
    if too_few or 0 < repeats <= _CHANCE_MARGIN * expected:
        return ()
    return tuple(column.name for column in (*key, target))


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


def _has_few_levels(cells: np.ndarray, most: int) -> bool:
    return _distinct(cells) <= min(most, len(cells) // _ROWS_A_LEVEL)


def _is_identifier(column: Column, rows: np.ndarray, cells: np.ndarray) -> bool:
    """A row number or a stamp differs between copies, and must not hide that they are copies."""
    with np.errstate(invalid="ignore"):
        is_label = column.kind != Kind.NUMBER or not (column.values[rows] % 1).any()
    return is_label and _distinct(cells) == len(cells)
