"""Numbers as people write them, and the numbers that mean missing."""

import re
from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from flashctl.literals.clocks import duration_of
from flashctl.literals.conventions import read_alike

CURRENCY = "[$\u20ac\u00a3\u00a5]"
GAPS = " '\u2019\u00a0\u202f"  # between thousands
MINUS = "\u2212"
TRUTHS = {"false": 0.0, "true": 1.0}


def number_pattern(decimal: str, grouped: bool) -> str:
    """With `grouped`, the mark that is not the decimal one may separate thousands."""
    separators = GAPS + (",.".replace(decimal, "") if grouped else "")
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{separators}][0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    suffix = rf"(?:[{GAPS}]?(?:%|{CURRENCY}))?"
    return rf"[-+{MINUS}]?(?:(?:{CURRENCY} ?-?)?{digits}{suffix}|(?i:inf(?:inity)?))"


def ornament_pattern(decimal: str) -> str:
    """What is dropped from a number before its digits are read."""
    return f"[{GAPS}%{',.'.replace(decimal, '')}]|{CURRENCY}"


@cache
def _number_patterns(decimal: str, grouped: bool) -> tuple[re.Pattern[str], re.Pattern[str]]:
    number = re.compile(number_pattern(decimal, grouped), re.ASCII)
    return number, re.compile(ornament_pattern(decimal))


def number_of(text: str, decimal: str, grouped: bool = True) -> float | None:
    number, ornament = _number_patterns(decimal, grouped)
    if not number.fullmatch(text):
        return TRUTHS[text.lower()] if text.lower() in TRUTHS else duration_of(text)
    bare = ornament.sub("", text).replace(MINUS, "-").replace(decimal, ".")
    try:
        # Shifting the exponent gives the very number that 12.3% stands for; dividing might not.
        return float(f"{bare}e-2" if text.endswith("%") and "e" not in bare.lower() else bare)
    except ValueError:  # two signs
        return None


def read_numbers(
    texts: Sequence[str], decimal: str, grouped: bool, missing: Sequence[str]
) -> np.ndarray:
    """With that decimal mark, or a point if none is known, unless the texts show the other."""
    usual = partial(number_of, decimal=decimal or ".", grouped=grouped)
    others = (partial(number_of, decimal=mark) for mark in ".,")
    return np.array(read_alike(texts, usual, others, missing), float)


def missing_numbers(missing: Sequence[str], decimal: str) -> list[float]:
    """The numbers among the cells that mean missing, so that -200 also covers -200.0."""
    numbers = []
    for text in missing:
        readings = (number_of(text, mark) for mark in (decimal or ".", ".", ","))
        if (number := next((each for each in readings if each is not None), None)) is not None:
            numbers.append(number)
            # -999.9 that has been through float32, unless that is a number that a person writes.
            with np.errstate(over="ignore"):
                rounded = float(np.float32(number))
            if float(f"{rounded:.10g}") != rounded:
                numbers.append(rounded)
    return [number for number in numbers if np.isfinite(number)]


def blanked(values: np.ndarray, numbers: Sequence[float]) -> np.ndarray:
    """With NaN in place of those numbers. A float32 is compared as a float32."""
    for number in numbers:
        with np.errstate(over="ignore"):
            is_marked = values == number
        if is_marked.any():
            values = np.where(is_marked, np.nan, values)
    return values
