"""Which of a column's known texts a cell stands for."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

import numpy as np

from flashctl.literals.numbers import TRUTHS
from flashctl.literals.texts import MISSING_TEXT, tidy

_EXACT_NUMBER = re.compile(r"-?[0-9]+e-?[0-9]+")  # from `exact_text`


def fold(text: str) -> str:
    """The same for texts that differ only in letter case and spacing."""
    return "".join(unicodedata.normalize("NFD", text.casefold()).split())


def _spelled_number(text: str) -> float:
    return float(TRUTHS.get(text.lower(), text))


class Categories:
    """`contested` are the folded texts that training held in several spellings.

    Those are told apart, as are all texts if it is None.
    """

    def __init__(
        self, known: Iterable[str], contested: Collection[str] | None, missing: Sequence[str]
    ) -> None:
        texts = list(known)
        self.exact: dict[str, str | None] = dict.fromkeys((*MISSING_TEXT, *missing))
        self.exact.update(zip(texts, texts, strict=True))
        self.folded = {} if contested is None else {fold(text): text for text in texts}
        for key in contested or ():
            self.folded.pop(key, None)
        self._spellings: dict[float, str] = {}
        for text in texts:
            with suppress(ValueError):
                self._spellings.setdefault(_spelled_number(text), text)

    def of_text(self, text: str) -> str | None:
        """None if it is missing. An unknown text stays unknown."""
        if text in self.exact or (text := tidy(text)) in self.exact:
            return self.exact[text]
        if _EXACT_NUMBER.fullmatch(text):
            return self._spellings.get(float(text), text)
        return self.folded.get(fold(text), text)

    def of_number(self, number: float | np.floating) -> str | None:
        """A library took the column for numbers, so 7 may stand for "007"."""
        text = str(number)  # the shortest for its own precision
        if text in self.exact:
            return self.exact[text]
        return self._spellings.get(_spelled_number(text), text)
