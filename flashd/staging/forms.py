"""A user's form on a table: the features that it reads, and the form in terms of those."""

import numpy as np

from flashctl import limits
from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.table import Column, Kind, Table
from flashd.data.columns import chunks, find, sample
from flashd.data.encoding import Encoding
from flashd.data.features import CodeEffect, Feature, Level, Value
from flashd.data.levels import contested_texts
from flashd.laws.evidence import SPARE_COLUMNS
from flashd.laws.form import ByLevel, Form, Use
from flashd.laws.form_text import FormText
from flashd.programs.primitives import VARIABLE
from flashd.programs.program import Program
from flashd.staging.options import TrainingOptions

_MEDIAN_ROWS = 4096


def read_form(table: Table, options: TrainingOptions) -> FormText:
    target = find(table, options.target).name
    barred = (*options.not_inputs, *filter(None, [options.exposure]))
    others = {find(table, name).name: "no input of this job" for name in barred}
    columns = [name for name in table.names if name not in (target, *others)]
    text = FormText(
        options.form or "", columns, target, others, list(options.defined(True).values())
    )
    for name in text.read:
        if find(table, name).kind == Kind.TEXT:
            raise InvalidInput(
                f"cannot use the form: {name!r} holds text. A constant can have a value for "
                f"each of its levels, as in a[{name}]"
            )
    return text


def complete_rows(table: Table, options: TrainingOptions, rows: np.ndarray) -> np.ndarray:
    """Those with every cell that the form reads: a filled gap would bias its constants."""
    text = read_form(table, options)
    for column in (find(table, name) for name in _columns(text)):
        parts = (column.values[rows[chunk]] for chunk in chunks(len(rows)))
        is_text = column.kind == Kind.TEXT
        rows = rows[np.concatenate([part >= 0 if is_text else np.isfinite(part) for part in parts])]
        if len(rows) < limits.MIN_ROWS:
            raise InvalidInput(
                f"too few rows: {len(rows)} have all that the form reads, such as {column.name!r}"
            )
    return rows


def form_encoding(table: Table, options: TrainingOptions, rows: np.ndarray) -> Encoding:
    text, contested = read_form(table, options), {}
    columns = [find(table, name) for name in _columns(text)]
    features: list[Feature] = [
        Value(each.name, each.name, _median(each, rows))
        for each in columns
        if each.name in text.read
    ]
    for column in columns:
        if any(each.by == column.name for each in text.constants):
            features += (indicators := _indicators(column, rows))
            if column.kind == Kind.TEXT:
                contested[column.name] = contested_texts(column, rows, indicators)
    if options.exposure:
        read = {find(table, options.exposure).name, *_columns(text)}
        columns = [each for each in table.columns if each.name in read]
    encoding = Encoding(
        tuple((each.name, each.kind) for each in columns),
        tuple(features),
        tuple(
            (name, "in the form" if name in _columns(text) else "not in the form")
            for name in text.names
        ),
        contested=contested,
        readings={each.name: each.reading for each in columns},
        missing=table.missing,
    )
    if (count := len(form_of(table, options, encoding).constants)) >= len(rows):
        raise InvalidInput(
            f"too few rows: the form has {count} constants, and there are {len(rows)} rows"
        )
    return encoding


def form_of(table: Table, options: TrainingOptions, encoding: Encoding) -> Form:
    first, features = len(encoding.features) + SPARE_COLUMNS, encoding.features
    defined = {op: each.body for op, each in options.defined(True).items()}
    if options.form is None:
        return Form.unknown(first, defined)
    text = read_form(table, options)
    places = {each.column: at for at, each in enumerate(features) if isinstance(each, Value)}
    numbers = [places.get(name, 0) for name in text.names]
    names: list[str] = []
    by_level: list[ByLevel] = []
    bounds: list[tuple[float, float]] = []
    for name, by, low, high in text.constants:
        levels = {
            at: _level_of(each)
            for at, each in enumerate(features)
            if each.column == by and not isinstance(each, Value)
        }
        by_level += [ByLevel(tuple(levels), len(names))] * bool(by)
        numbers.append(-len(text.uses) - len(by_level) if by else first + len(names))
        names += [f"{name}[{level}]" for level in levels.values()] or [name]
        bounds += [(low, high)] * (len(levels) or 1)
    if len(names) > limits.FORM_CONSTANTS:
        raise LimitExceeded(
            f"the form has {len(names):,} constants; the limit is {limits.FORM_CONSTANTS}"
        )

    def renumbered(program: Program) -> Program:
        args, is_named = program.args.copy(), (program.ops == VARIABLE) & (program.args >= 0)
        args[is_named] = np.take(numbers, args[is_named].astype(np.intp))
        return Program(program.ops, args)

    uses = [Use(use.function, tuple(map(renumbered, use.operands or ()))) for use in text.uses]
    ends = np.array(bounds, np.float64).reshape(-1, 2).T
    return Form(renumbered(text.program), first, (*uses, *by_level), tuple(names), ends, defined)


def _columns(text: FormText) -> list[str]:
    used = {*text.read, *(each.by for each in text.constants)}
    return [name for name in text.names if name in used]


def _median(column: Column, rows: np.ndarray) -> float:
    return float(np.median(column.values[sample(rows, _MEDIAN_ROWS)]))


def _indicators(column: Column, rows: np.ndarray) -> list[Feature]:
    levels = np.unique(column.values[rows]).tolist()
    if len(levels) > limits.FORM_CONSTANTS:
        raise LimitExceeded(
            f"{column.name!r} has {len(levels):,} levels; the limit is {limits.FORM_CONSTANTS}"
        )
    if column.kind == Kind.TEXT:
        texts = sorted(column.categories[code] for code in levels)
        return [Level(f"{column.name}_is_{text}", column.name, text) for text in texts]
    if column.kind == Kind.TIME:
        raise InvalidInput(
            f"cannot use the form: {column.name!r} holds times, which have no levels"
        )
    # Each is 1 at its own number, and 0 from the neighbouring numbers of float64 on.
    return [
        CodeEffect(
            f"{column.name}_is_{level:.15g}",
            column.name,
            (*np.nextafter(level, [-np.inf, level, np.inf]).tolist(),)
            if level
            else (-1e-300, 0.0, 1e-300),
            (0.0, 1.0, 0.0),
            float(2 * np.abs(levels).max() + 1),
        )
        for level in map(float, levels)
    ]


def _level_of(indicator: Feature) -> str:
    return indicator.name.removeprefix(f"{indicator.column}_is_")
