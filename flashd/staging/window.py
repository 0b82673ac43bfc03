"""`window`: only the rows within a span of the latest are learnt from."""

import re

import numpy as np

from flashctl.errors import InvalidInput
from flashctl.table import Column, Kind
from flashd.data.columns import chunks

_DAY = 86_400
_SECONDS = {
    "second": 1,
    "minute": 60,
    "hour": 3600,
    "day": _DAY,
    "week": 7 * _DAY,
    "month": 365.25 / 12 * _DAY,
    "year": 365.25 * _DAY,
}
_SPAN = re.compile(r"\s*(\d+\.?\d*(?:e\+?\d{1,3})?)\s*([a-z]*)\s*", re.ASCII)


def span_of(window: str) -> tuple[float, bool]:
    """Its length, and whether that is in seconds. A unit may be cut short while it is clear."""
    match = _SPAN.fullmatch(window.lower())
    stem = match[2].removesuffix("s") or match[2] if match else ""
    units = [seconds for name, seconds in _SECONDS.items() if name.startswith(stem)]
    if not (match and float(match[1]) > 0 and (len(units) == 1 or not stem)):
        raise InvalidInput(
            f"the window must be a positive number, for times with one of the units "
            f"{', '.join(_SECONDS)}, as in '18 months' or 90d; not {window[:60]!r}"
        )
    return float(match[1]) * (units[0] if stem else 1), bool(stem)


def latest(order: Column) -> float:
    parts = (order.values[chunk] for chunk in chunks(len(order.values)))
    return max(float(np.max(each, where=np.isfinite(each), initial=-np.inf)) for each in parts)


def start_of(window: str, order: Column, end: float) -> float:
    """Rows up to here are forgotten."""
    span, is_time = span_of(window)
    if is_time != (order.kind == Kind.TIME):
        need = "a unit, as in '18 months'" if order.kind == Kind.TIME else "a bare number"
        raise InvalidInput(f"{order.name!r} holds {order.kind}s, so the window needs {need}")
    return end - span


def in_window(window: str, order: Column, rows: np.ndarray) -> np.ndarray:
    """Those of the rows."""
    parts = [rows[chunk] for chunk in chunks(len(rows))]
    end = max(latest(Column(order.name, order.kind, order.values[part])) for part in parts)
    start = start_of(window, order, end)
    return np.concatenate([part[order.values[part] > np.float64(start)] for part in parts])
