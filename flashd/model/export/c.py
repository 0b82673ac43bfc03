"""A model as one C99 function."""

import re
from collections.abc import Iterable
from textwrap import wrap
from typing import NamedTuple

from flashctl.literals.times import Shifts
from flashctl.table import Kind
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
from flashd.model.contents import LEAST_LOG_ODDS, Contents
from flashd.model.export.c_texts import CATEGORY, category_lines, literal
from flashd.model.export.subject import Subject, time_unit
from flashd.programs.infix import SourceNotation
from flashd.programs.primitives import ABS, BY_OP, MAX, MIN

_FILE = """\
/* A model of {target}, exported by Flash. Link with -lm.
 *
 * {answer}
 * A missing number or time is NAN. A text is in UTF-8, and a missing one is NULL.
{columns}
 */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
{helpers}
{result} predict({parameters})
{{
{body}
}}
"""
# Each goes into the file if the formula, or a helper after it, mentions it.
_HELPERS = {
    "filled": """
static double filled(double cell, double fill) { return isfinite(cell) ? cell : fill; }
""",
    "saturated": """
static double saturated(double y) { return isnan(y) ? 0.0 : fmin(fmax(y, -DBL_MAX), DBL_MAX); }
""",
    "likeliest": f"""
/* Turns the classes' log-odds into their probabilities. */
static int likeliest(double *out, int count)
{{
    double total = 0;
    int best = 0, i;
    for (i = 0; i < count; i++) total += out[i] = 1 / (1 + exp(-fmax(out[i], {LEAST_LOG_ODDS})));
    for (i = 0; i < count; i++) out[i] /= total;
    for (i = 0; i < count; i++) best = out[i] > out[best] ? i : best;
    return best;
}}
""",
    "compare": """
/* For bsearch, among structs that start with a text. */
static int compare(const void *text, const void *entry)
{
    return strcmp((const char *)text, *(const char *const *)entry);
}
""",
    "category": CATEGORY,
    "place": """
/* How many of the ascending points are at most x. */
static size_t place(double x, const double *points, size_t count)
{
    size_t low = 0;
    while (low < count) {
        const size_t middle = (low + count) / 2;
        if (points[middle] <= x) low = middle + 1; else count = middle;
    }
    return low;
}
""",
    "clock_time": """
/* `offsets[i]` holds up to `changes[i]`, and the last one ever after. */
static double clock_time(double time, const double *changes, const double *offsets, size_t count)
{
    return time + offsets[place(time, changes, count)];
}
""",
    "interpolated": """
static double interpolated(double x, const double *xs, const double *ys, size_t count)
{
    const size_t i = place(x, xs, count);
    if (i == 0 || i == count) return ys[i ? i - 1 : 0];
    return ys[i - 1] + (ys[i] - ys[i - 1]) / (xs[i] - xs[i - 1]) * (x - xs[i - 1]);
}
""",
    "lookup": """
struct level { const char *text; double value; };

static double lookup(const char *text, const struct level *levels, size_t count, double otherwise)
{
    const void *found = text ? bsearch(text, levels, count, sizeof *levels, compare) : NULL;
    return found ? ((const struct level *)found)->value : otherwise;
}
""",
    "calendar": f"""
struct date {{ double hour, weekday, day, month, yearday; }};

/* Days from 1970 to the first of a month, in the Gregorian calendar. */
static double month_start(double year, double month)
{{
    const double y = month > 2 ? year : year - 1, m = month > 2 ? month - 3 : month + 9;
    return 365 * y + floor(y / 4) - floor(y / 100) + floor(y / 400) + floor((153 * m + 2) / 5)
        - 719468;
}}

static struct date calendar(double time)
{{
    const double seconds = fmin(fmax(time, -{TIME_LIMIT:g}), {TIME_LIMIT:g});
    const double days = floor(seconds / 86400);
    double year = 1971 + floor(days / 365.2425);
    struct date date;
    while (month_start(year, 1) > days) year--;
    for (date.month = 12; month_start(year, date.month) > days; date.month--) {{}}
    date.hour = (seconds - days * 86400) / 3600;
    date.weekday = days + 3 - 7 * floor((days + 3) / 7);
    date.day = days - month_start(year, date.month) + 1;
    date.yearday = days - month_start(year, 1) + 1;
    return date;
}}
""",
}


class _C(SourceNotation):
    def function(self, op: int) -> str:
        return "f" * (op in (MIN, MAX, ABS)) + BY_OP[op].name


def _cell(column: Input, position: int) -> list[str]:
    """Statements that define the variable `cell` of that position."""
    name = f"cell{position}"
    if column.categories:
        return category_lines(name, f"text[{position}]", column.categories)
    marked = " || ".join(f"x[{position}] == {marker!r}" for marker in column.markers)
    return [f"const double {name} = {f'{marked} ? NAN : ' if marked else ''}x[{position}];"]


def _array(name: str, numbers: Iterable[str]) -> list[str]:
    rows = (f"    {row}" for row in wrap(", ".join(numbers), 90, break_on_hyphens=False))
    return [f"static const double {name}[] = {{", *rows, "};"]


def _zone(shifts: Shifts, position: int) -> list[str]:
    changes, offsets = (map(str, numbers.astype(int).tolist()) for numbers in shifts)
    # C has no empty arrays, so the changes end with one that never comes.
    return _array(f"changes{position}", [*changes, "DBL_MAX"]) + _array(
        f"offsets{position}", offsets
    )


def _feature(name: str, feature: Feature, position: int, kind: Kind) -> list[str]:
    cell, tables = f"cell{position}", []
    match feature:
        case Value():
            value = f"filled({cell}, {feature.fill!r})"
        case Calendar():
            time = f"filled({cell}, {feature.fill!r})"
            if shifts := feature.shifts():
                time = f"clock_time({time}, changes{position}, offsets{position}, {len(shifts[0])})"
            value = f"calendar({time}).{feature.part}"
        case Missing():
            value = f"!{cell}" if kind == Kind.TEXT else f"!isfinite({cell})"
        case Level():
            matches = (f"!strcmp({cell}, {literal(text)})" for text in feature.lookup())
            value = f"{cell} && ({' || '.join(matches)})"
        case ByText():
            default = feature.table[1]
            values = sorted(feature.lookup().items()) or [("", default)]
            levels = (f"    {{{literal(text)}, {each!r}}}," for text, each in values)
            tables = [f"static const struct level levels_{name}[] = {{", *levels, "};"]
            value = f"lookup({cell}, levels_{name}, {len(values)}, {default!r})"
        case CodeEffect():
            tables = _array(f"codes_{name}", map(repr, feature.codes))
            tables += _array(f"effects_{name}", map(repr, feature.effects))
            points = f"codes_{name}, effects_{name}, {len(feature.codes)}"
            value = f"interpolated(filled({cell}, {feature.fill!r}), {points})"
    return [*tables, f"const double {name} = {value};"]


def _helpers(body: str) -> str:
    code = re.sub(r'"[^"]*"', "", body)  # a user's text calls nothing
    helpers = ""
    for name, helper in reversed(_HELPERS.items()):
        if re.search(rf"\b{name}[()]", code + helpers):
            helpers = helper + helpers
    return helpers


def _describe(column: Input, position: int) -> str:
    cell = f"{'text' if column.kind == Kind.TEXT else 'x'}[{position}]"
    kind = f"time, in {time_unit(column)}" if column.kind == Kind.TIME else column.kind
    return f" *   {cell}  {literal(column.name)} ({kind})"


class _Ending(NamedTuple):
    result: str
    parameters: list[str]
    lines: list[str]
    words: str


def _ending(model: Contents, values: list[str]) -> _Ending:
    if len(values) == 1 and not model.classes:
        return _Ending("double", [], [f"return {values[0]};"], "It returns the prediction.")
    names = model.class_names or model.targets
    lines = [f"out[{at}] = {each};" for at, each in enumerate(values, len(names) - len(values))]
    listed = "".join(f"\n *   out[{at}]  {literal(name)}" for at, name in enumerate(names)) + "\n *"
    if not model.classes:
        return _Ending("void", ["double out[]"], lines, f"It writes the predictions:{listed}")
    lines += [*["out[0] = -out[1];"] * (len(values) == 1), f"return likeliest(out, {len(names)});"]
    words = f"It writes the classes' probabilities, and returns the place of the largest:{listed}"
    return _Ending("int", ["double out[]"], lines, words)


def to_c(subject: Subject) -> str:
    inputs, variables = subject.encoding.inputs, subject.variables()
    places = {name: position for position, name in enumerate(inputs)}
    has_text = any(each.kind == Kind.TEXT for each in inputs.values())
    lines = ["(void)x, (void)text;" if has_text else "(void)x;"]
    for column in subject.inputs():
        lines += _cell(column, places[column.name])
    calendars = (each for each in subject.features.values() if isinstance(each, Calendar))
    for name, shifts in {each.column: each.shifts() for each in calendars}.items():
        lines += _zone(shifts, places[name]) if shifts else []
    for index, feature in subject.features.items():
        name = feature.column
        lines += _feature(variables[index], feature, places[name], inputs[name].kind)
    parts, formulas = subject.written(variables, _C(), lambda part: f"t{part}")
    lines += [f"const double {name} = {text};" for name, text in parts]
    ending = _ending(subject.model, [f"saturated({each})" for each in formulas])
    body = "\n".join(f"    {line}" for line in lines + ending.lines)
    parameters = ["const double x[]", *["const char *const text[]"] * has_text, *ending.parameters]
    return _FILE.format(
        target=literal(subject.model.target),
        answer=ending.words,
        result=ending.result,
        columns="\n".join(map(_describe, inputs.values(), places.values(), strict=True)),
        helpers=_helpers(body),
        parameters=", ".join(parameters),
        body=body,
    )
