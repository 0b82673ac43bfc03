"""A model as a Python module that needs only NumPy."""

from flashctl.table import Kind
from flashd.data.features import TIME_LIMIT, Calendar, Feature, Level, Mean, Missing, Value
from flashd.model.export.subject import Subject
from flashd.programs.infix import SourceNotation, write

_MODULE = '''\
"""A model exported by Flash."""

import numpy as np

TARGET = {target!r}
COLUMNS = {columns!r}


def predict(data):
    """Predictions for a data frame, a dict of columns, or a matrix in the order of COLUMNS."""
    if isinstance(data, (np.ndarray, list)):
        data = dict(zip(COLUMNS, np.atleast_2d(data).T, strict=True))
    columns = {{name: np.atleast_1d(data[name]) for name in COLUMNS}}
    out = np.empty(len(columns[COLUMNS[0]]))
    with np.errstate(all="ignore"):
        for start in range(0, len(out), 4096):
            rows = slice(start, start + 4096)
            out[rows] = _formula({{name: cells[rows] for name, cells in columns.items()}})
    return np.nan_to_num(out)


def _formula(columns):
{body}
'''
# Each goes into the module if the formula, or a helper before it, calls it.
_HELPERS = {
    "_calendar": f"""
def _calendar(seconds, part):
    seconds = np.clip(seconds, -{TIME_LIMIT:g}, {TIME_LIMIT:g})
    days = np.floor(seconds / 86400)
    dates = days.astype(np.int64).astype("M8[D]")
    return {{
        "hour": (seconds - days * 86400) / 3600,
        "weekday": (days + 3) % 7,
        "day": (dates - dates.astype("M8[M]")).astype(np.int64) + 1.0,
        "month": dates.astype("M8[M]").astype(np.int64) % 12 + 1.0,
        "yearday": (dates - dates.astype("M8[Y]")).astype(np.int64) + 1.0,
    }}[part]
""",
    "_time": '''
def _time(cells, fill=np.nan):
    """Seconds since 1970 (UTC), from those, datetimes or ISO 8601 text."""
    if cells.dtype.kind in "OU":
        cells = np.array([_moment(cell) for cell in cells], "M8[us]")
    if cells.dtype.kind == "M":
        cells = (cells - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return _number(cells, fill)


def _moment(cell):
    if _is_missing(cell):
        return None
    if getattr(cell, "tzinfo", None):
        return cell.replace(tzinfo=None) - cell.utcoffset()
    return np.datetime64(round(cell * 1e6), "us") if isinstance(cell, (int, float)) else cell
''',
    "_number": """
def _number(cells, fill=np.nan):
    if cells.dtype.kind == "O":
        cells = [np.nan if _is_missing(cell) else cell for cell in cells]
    cells = np.asarray(cells, float)
    return np.where(np.isfinite(cells), cells, fill)
""",
    "_lookup": """
def _lookup(cells, values, default):
    if cells.dtype.kind in "fiu":  # a reader took codes such as 007 for numbers
        codes = (text for text in values if text and text.isdecimal())
        values = {text.lstrip("0") or "0": values[text] for text in codes} | values
        cells = [int(cell) if cell % 1 == 0 else cell for cell in cells]
    texts = (None if _is_missing(cell) else str(cell) for cell in cells)
    return np.array([values.get(text, default) for text in texts], float)
""",
    "_is_missing": """
def _is_missing(cell):
    if isinstance(cell, str):
        return not cell
    return cell is None or str(cell) in ("nan", "NaT", "<NA>")
""",
}
_PYTHON = SourceNotation({"asin": "arcsin"}, prefix="np.")


def _reading(feature: Feature, kind: Kind) -> str:
    cells = f"columns[{feature.column!r}]"
    number = "_time" if kind == Kind.TIME else "_number"
    match feature:
        case Value():
            return f"{number}({cells}, {feature.fill!r})"
        case Calendar():
            return f"_calendar(_time({cells}, {feature.fill!r}), {feature.part!r})"
        case Level():
            return f"_lookup({cells}, {feature.lookup()!r}, 0)"
        case Mean():
            return f"_lookup({cells}, {feature.lookup()!r}, {feature.default!r})"
        case Missing() if kind == Kind.TEXT:
            return f"_lookup({cells}, {{None: 1}}, 0)"
    return f"np.isnan({number}({cells})) * 1.0"


def to_python(subject: Subject) -> str:
    kinds, variables = dict(subject.encoding.schema), subject.variables()
    parts, formula = write(subject.formula, variables, _PYTHON, lambda part: f"t{part}")
    readings = [
        (variables[index], _reading(feature, kinds[feature.column]))
        for index, feature in subject.features.items()
    ]
    lines = [*(f"{name} = {text}" for name, text in readings + parts), f"return {formula}"]
    body = "\n".join(f"    {line}" for line in lines)
    source = _MODULE.format(target=subject.target, columns=list(kinds), body=body)
    for name, helper in _HELPERS.items():
        if f"{name}(" in source:
            source += "\n" + helper
    return source
