"""A model as a Python module that needs only NumPy."""

import ast
import inspect
from importlib import import_module
from textwrap import fill

from flashctl.table import Kind
from flashctl.zones import shifts_of
from flashd.data.features import (
    TIME_LIMIT,
    ByText,
    Calendar,
    CodeEffect,
    Feature,
    Level,
    Missing,
    Value,
)
from flashd.data.kinds import Input
from flashd.model.contents import LEAST_LOG_ODDS
from flashd.model.export.subject import Subject
from flashd.programs.infix import ATOM, POWER, SourceNotation, Text, shortest
from flashd.programs.primitives import BARE_SQRT, spelling_of

_MODULE = '''\
"""A model exported by Flash."""

import math

import numpy as np

TARGET = {target!r}
COLUMNS = {columns!r}
FITTED_TO = {source}  # the other order that a matrix may have
MISSING = {missing!r}
{entries}

def _outputs(data):
    cells = _columns(data)
    out = np.empty((len(cells[COLUMNS[0]]), {outputs}))
    with np.errstate(all="ignore"):
        columns = _read(cells)
        for start in range(0, len(out), 4096):
            rows = slice(start, start + 4096)
            part = {{name: values[rows] for name, values in columns.items()}}
            for output, values in enumerate(_formulas(part)):
                out[rows, output] = values
    return np.nan_to_num(out)


def _formulas(columns):
{body}


def _read(cells):
    return {{
{readers}
    }}
'''
_OF_NUMBERS = '''

def predict(data):
    """Predictions for a data frame, dicts of columns or rows, or a matrix ordered as COLUMNS."""
    return _outputs(data){only}
'''
_OF_CLASSES = '''CLASSES = {classes!r}


def predict(data):
    """The likeliest class of each row. See `predict_proba`."""
    return np.array(CLASSES)[predict_proba(data).argmax(axis=1)]


def predict_proba(data):
    """[row, class], for a data frame, dicts of columns or rows, or a matrix ordered as COLUMNS."""
    scores = _outputs(data)
    scores = np.hstack([-scores, scores]) if len(CLASSES) == 2 else scores
    chances = 1 / (1 + np.exp(-scores.clip({least})))
    return chances / chances.sum(axis=1, keepdims=True)
'''
# Each goes into the module if the formula, or a helper before it, calls it.
_HELPERS = {
    "_columns": """
def _columns(data):
    data = data.toarray() if is_sparse(data) else by_column(data)
    if (labels := labels_of(data)) is None:
        matrix = np.atleast_2d(_cells(data))
        labels = FITTED_TO if matrix.shape[1] == len(FITTED_TO) else COLUMNS
        data = dict(zip(labels, matrix.T, strict=True))
    places = dict(zip(FITTED_TO, candidates(FITTED_TO, list(map(str, labels)))))
    if unclear := [name for name in COLUMNS if len(places[name]) != 1]:
        raise KeyError(unclear[0])
    return {name: _typed(_cells(data[labels[places[name][0]]])) for name in COLUMNS}


def _typed(cells):
    if cells.dtype != object or not all(is_number(cell) or not shown_text(cell) for cell in cells):
        return cells
    return np.array([cell if is_number(cell) else np.nan for cell in cells])


def _cells(values):
    # NumPy would lose the zones, periods and intervals of Polars and Arrow.
    kind = str(getattr(values, "type", None) or getattr(values, "dtype", ""))
    if "pandas." in kind:
        values = values.to_arrow() if hasattr(values, "to_arrow") else values.combine_chunks()
        values = values.dictionary_decode() if kind.startswith("dict") else values
        is_valid = values.is_valid().to_pylist()
        values = values.drop_null().to_pandas().astype(object)
        values = np.append(values, None)[np.where(is_valid, np.cumsum(is_valid) - 1, -1)]
    elif "tz=" in kind or "time_zone='" in kind or kind.startswith("dictionary"):
        values = values.to_pylist() if hasattr(values, "to_pylist") else list(values)
    return np.atleast_1d(np.array(values, object) if isinstance(values, (list, tuple)) else values)
""",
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
    "_filled": """
def _filled(values, fill):
    return np.where(np.isfinite(values), values, fill)
""",
    "_lookup": """
def _lookup(texts, values, default):
    return np.array([values.get(text, default) for text in texts], float)
""",
    "_numbers": """
def _numbers(cells, decimal, grouped, markers):
    if cells.dtype.kind == "m":
        cells = cells / np.timedelta64(1, "s")
    elif cells.dtype.kind not in "fiub":
        cells = read_numbers(list(map(exact_text, cells)), decimal, grouped, MISSING)
    return blanked(cells, markers).astype(float)
""",
    "_times": """
def _times(cells, order, zone, markers):
    if cells.dtype.kind == "M":
        clocks = (cells.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
        cells = placed(clocks, np.nan, zone)
    elif cells.dtype.kind not in "fiu":
        cells = read_times(list(map(shown_text, cells)), order, zone, MISSING)
    return blanked(cells, markers).astype(float)
""",
    "_texts": """
def _texts(cells, categories, markers):
    if cells.dtype.kind in "fiu" and not (cells.dtype.kind != "f" and (abs(cells) > 2**53).any()):
        return list(map(categories.of_number, blanked(cells, markers)))
    return [categories.of_text(exact_text(cell)) for cell in cells]
""",
}
_LITERALS = "flashctl.literals"
_MODULES = {Kind.NUMBER: "numbers", Kind.TIME: "times", Kind.TEXT: "categories"}


class _Python(SourceNotation):
    def function(self, op: int) -> str:
        return "np.sqrt" if op == BARE_SQRT else f"np.{spelling_of(op).numpy}"

    def power(self, base: Text, exponent: float) -> Text:
        if exponent == 0.5:
            return super().power(base, exponent)
        return Text(f"{self.bound(base, ATOM)}**{shortest(exponent)}", POWER)


def to_python(subject: Subject) -> str:
    inputs, variables = {each.name: each for each in subject.inputs()}, subject.variables()
    parts, formulas = subject.written(variables, _Python(), lambda part: f"t{part}")
    features = [
        (variables[index], _feature(feature, inputs[feature.column].kind))
        for index, feature in subject.features.items()
    ]
    lines = [
        *(f"{name} = {text}" for name, text in features + parts),
        f"return [{', '.join(formulas)}]",
    ]
    model, columns = subject.model, list(subject.encoding.inputs)
    fitted_to = list(model.source.columns) if model.source else []
    entries = _OF_CLASSES if model.classes else _OF_NUMBERS
    source = _MODULE.format(
        target=model.targets[0] if len(model.targets) == 1 else list(model.targets),
        entries=entries.format(
            least=LEAST_LOG_ODDS, classes=list(model.classes), only="[:, 0]" * (len(formulas) == 1)
        ),
        outputs=len(formulas),
        columns=columns,
        source=fitted_to if len(fitted_to) > len(columns) else "COLUMNS",
        missing=list(subject.encoding.missing),
        body="\n".join(f"    {line}" for line in lines),
        readers="\n".join(f"        {name!r}: {_reader(each)}," for name, each in inputs.items()),
    )
    for name, helper in _HELPERS.items():
        if f"{name}(" in source:
            source += "\n" + helper
    modules: dict[str, str] = {}
    for name in ("rows", "numbers", *(_MODULES[each.kind] for each in inputs.values())):
        _include(f"{_LITERALS}.{name}", modules)
    source += "\n\n# The rest is the code with which Flash itself reads cells.\n\n"
    return source + "\n\n".join(modules.values()) + _tables(list(inputs.values()), subject)


def _feature(feature: Feature, kind: Kind) -> str:
    cells = f"columns[{feature.column!r}]"
    match feature:
        case Value():
            return f"_filled({cells}, {feature.fill!r})"
        case Calendar():
            seconds = f"_filled({cells}, {feature.fill!r})"
            if feature.shifts():
                seconds = f"to_clocks({seconds}, ZONES[{feature.zone!r}])"
            return f"_calendar({seconds}, {feature.part!r})"
        case Level():
            return f"_lookup({cells}, {feature.lookup()!r}, 0)"
        case ByText():
            return f"_lookup({cells}, {feature.lookup()!r}, {feature.table[1]!r})"
        case CodeEffect():
            points = f"{feature.codes!r}, {feature.effects!r}"
            return f"np.interp(_filled({cells}, {feature.fill!r}), {points})"
        case Missing() if kind == Kind.TEXT:
            return f"_lookup({cells}, {{None: 1}}, 0)"
    return f"~np.isfinite({cells}) * 1.0"


def _reader(column: Input) -> str:
    cells, how, markers = f"cells[{column.name!r}]", column.reading, list(column.markers)
    if column.kind == Kind.TEXT:
        return f"_texts({cells}, CATEGORIES[{column.name!r}], {markers!r})"
    if column.kind == Kind.TIME:
        return f"_times({cells}, {how.date_order!r}, ZONES[{how.zone!r}], {markers!r})"
    return f"_numbers({cells}, {how.decimal!r}, {how.grouped!r}, {markers!r})"


def _include(module: str, sources: dict[str, str]) -> None:
    """Adds a module's source, after that of the others that it imports."""
    if module in sources:
        return
    source = inspect.getsource(import_module(module))
    lines = source.splitlines(keepends=True)
    for node in reversed(ast.parse(source).body):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith(_LITERALS):
            _include(str(node.module), sources)
            del lines[node.lineno - 1 : node.end_lineno]
    sources[module] = "".join(lines)


def _tables(inputs: list[Input], subject: Subject) -> str:
    lines = ["", "", "CATEGORIES, ZONES = {}, {}"]
    for column in inputs:
        if column.categories:
            known = [text for text in column.categories.exact.values() if text is not None]
            arguments = f"{known!r}, {subject.encoding.contested.get(column.name)!r}, MISSING"
            lines.append(f"CATEGORIES[{column.name!r}] = Categories({arguments})")
    for zone in dict.fromkeys(each.reading.zone for each in inputs if each.kind == Kind.TIME):
        arrays = [f"np.array({each.astype(int).tolist()})" for each in shifts_of(zone) or ()]
        table = fill(f"({', '.join(arrays)})", 90, subsequent_indent="    ") if arrays else "None"
        lines.append(f"ZONES[{zone!r}] = {table}")
    return "\n".join(lines) + "\n"
