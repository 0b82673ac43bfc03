"""Any cell as text, and the texts that mean that there is no value."""

import unicodedata
from decimal import Decimal
from typing import Any

import numpy as np

MISSING_TEXT = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N")
# These can be categories, but are never numbers or dates.
MISSING_VALUE = (*MISSING_TEXT, "None", "none", "na", "Na", "n.a.", "NAN", "-nan", "Null", "NaT")


def tidy(text: str) -> str:
    """Without padding, and with each accent joined to its letter."""
    return unicodedata.normalize("NFC", text.strip().strip("\0"))


def is_number(cell: Any) -> bool:
    return isinstance(cell, int | float | np.integer | np.floating) and not isinstance(cell, bool)


def shown_text(cell: Any) -> str:
    """As a spreadsheet would show it. A period, such as a month, is its start."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return cell.decode()
    text = "" if cell is None else str(getattr(cell, "start_time", cell))
    if text in ("NaT", "nan", "<NA>"):
        return ""
    return text.removesuffix(".0") if isinstance(cell, float | np.floating) else text


def exact_text(cell: Any) -> str:
    """As `shown_text`, but 1.234 is 1234e-3, which no choice of decimal mark can change."""
    text = shown_text(cell)
    if not isinstance(cell, float | np.floating | Decimal) or "." not in text:
        return text
    is_negative, digits, exponent = Decimal(text).as_tuple()
    return f"{'-' * is_negative}{''.join(map(str, digits))}e{exponent}"
