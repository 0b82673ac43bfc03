"""The distinct texts of a stored column. They stay on disk, as identifiers can outgrow memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np


class TextNumbering:
    """Numbers texts as they first appear, holding 12 bytes for each and not the text.

    Texts are told apart by Python's salted 64-bit hash. Among a million distinct texts, the chance
    that any two are taken for one is 3e-8.
    """

    def __init__(self) -> None:
        self.count = 0
        self._runs: list[tuple[np.ndarray, np.ndarray]] = []  # sorted hashes, and their numbers

    def number(self, codes: np.ndarray, categories: Sequence[str]) -> tuple[np.ndarray, list[str]]:
        """A batch's codes in the whole column's numbering, and the texts that are new."""
        used = _in_order_of_appearance(codes, len(categories))
        texts = [categories[code] for code in used.tolist()]
        hashes, firsts, positions = np.unique(
            np.array([hash(text) for text in texts], np.int64),
            return_index=True,
            return_inverse=True,
        )
        numbers = np.full(len(hashes), -1, np.int32)
        for known, known_numbers in self._runs:
            at = np.minimum(known.searchsorted(hashes), len(known) - 1)
            numbers = np.where(known[at] == hashes, known_numbers[at], numbers)
        is_new = numbers < 0
        new = np.sort(firsts[is_new])
        numbers[is_new] = self.count + new.searchsorted(firsts[is_new])
        if len(new):
            self._remember(hashes[is_new], numbers[is_new])
        renumbered = np.full(len(categories) + 1, -1, np.int32)  # the last is for missing cells
        renumbered[used] = numbers[positions]
        return renumbered[codes], [texts[position] for position in new.tolist()]

    def _remember(self, hashes: np.ndarray, numbers: np.ndarray) -> None:
        """Merging runs of like size keeps them few, and each text is merged few times."""
        self.count += len(hashes)
        while self._runs and len(self._runs[-1][0]) <= 2 * len(hashes):
            known, known_numbers = self._runs.pop()
            at = known.searchsorted(hashes)
            hashes, numbers = np.insert(known, at, hashes), np.insert(known_numbers, at, numbers)
        self._runs.append((hashes, numbers))


def _in_order_of_appearance(codes: np.ndarray, categories: int) -> np.ndarray:
    first_rows = np.full(categories + 1, len(codes))
    np.minimum.at(first_rows, codes, np.arange(len(codes)))
    return codes[np.sort(first_rows[:-1][first_rows[:-1] < len(codes)])]


class StoredTexts(Sequence[str]):
    """Text i is the UTF-8 in `content` up to `ends[i]`, from the end of the one before."""

    def __init__(self, content: np.ndarray, ends: np.ndarray) -> None:
        self._content, self._ends = content.data, ends

    def __len__(self) -> int:
        return len(self._ends)

    def __getitem__(self, index: Any) -> Any:
        position = range(len(self))[index]
        if isinstance(position, range):
            return [self[each] for each in position]
        start = self._ends[position - 1] if position else 0
        return str(self._content[start : self._ends[position]], "utf-8")
