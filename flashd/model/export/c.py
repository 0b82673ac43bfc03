"""A model as one C99 function."""

import re

from flashctl.table import Kind
from flashd.data.features import TIME_LIMIT, Calendar, Feature, Level, Mean, Missing, Value
from flashd.model.export.subject import Subject
from flashd.programs.infix import SourceNotation, Text, write

_FILE = """\
/* A model of {target}, exported by Flash. Link with -lm.
 *
 * A missing number is NAN, a time is in seconds since 1970 (UTC), and a missing text is NULL.
{columns}
 */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
{helpers}
double predict({parameters})
{{
{body}
    return isnan(y) ? 0.0 : fmin(fmax(y, -DBL_MAX), DBL_MAX);
}}
"""
# Each goes into the file if the formula calls it.
_HELPERS = {
    "filled": """
static double filled(double cell, double fill) { return isfinite(cell) ? cell : fill; }
""",
    "lookup": """
struct level { const char *text; double value; };

static int compare(const void *text, const void *level)
{
    return strcmp((const char *)text, ((const struct level *)level)->text);
}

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
    def power(self, base: Text, exponent: float) -> Text:
        if exponent == 0.5:
            return self.call("sqrt", [base.text])
        return self.call("pow", [base.text, self.number(exponent).text])


def _string(text: str) -> str:
    """A literal that is safe in a comment too: no quote, slash, star or trigraph is left."""
    unsafe = rb"[^A-Za-z0-9 _.,:;()\[\]<>=+%#-]"
    return '"' + re.sub(unsafe, lambda byte: b"\\%03o" % byte[0][0], text.encode()).decode() + '"'


def _reading(name: str, feature: Feature, position: int, kind: Kind) -> list[str]:
    cell = f"text[{position}]" if kind == Kind.TEXT else f"x[{position}]"
    tables = []
    match feature:
        case Value():
            value = f"filled({cell}, {feature.fill!r})"
        case Calendar():
            value = f"calendar(filled({cell}, {feature.fill!r})).{feature.part}"
        case Missing():
            value = f"!{cell} || !*{cell}" if kind == Kind.TEXT else f"!isfinite({cell})"
        case Level():
            matches = (f"!strcmp({cell}, {_string(text)})" for text in feature.lookup())
            value = f"{cell} && ({' || '.join(matches)})"
        case Mean():
            # Code points sort as their UTF-8 bytes do, which is the order that bsearch needs.
            means = sorted(feature.lookup().items()) or [("", feature.default)]
            levels = (f"    {{{_string(text)}, {mean!r}}}," for text, mean in means)
            tables = [f"static const struct level means_{name}[] = {{", *levels, "};"]
            value = f"lookup({cell}, means_{name}, {len(means)}, {feature.default!r})"
    return [*tables, f"const double {name} = {value};"]


def to_c(subject: Subject) -> str:
    schema, variables = subject.encoding.schema, subject.variables()
    places = {name: (position, kind) for position, (name, kind) in enumerate(schema)}
    has_text = any(kind == Kind.TEXT for _, kind in schema)
    lines = ["(void)x, (void)text;" if has_text else "(void)x;"]
    for index, feature in subject.features.items():
        lines += _reading(variables[index], feature, *places[feature.column])
    parts, formula = write(subject.formula, variables, _C({"abs": "fabs"}), lambda part: f"t{part}")
    lines += [f"const double {name} = {text};" for name, text in [*parts, ("y", formula)]]
    body = "\n".join(f"    {line}" for line in lines)
    return _FILE.format(
        target=_string(subject.target),
        columns="\n".join(
            f" *   {'text' if kind == Kind.TEXT else 'x'}[{position}]  {_string(name)} ({kind})"
            for name, (position, kind) in places.items()
        ),
        helpers="".join(helper for name, helper in _HELPERS.items() if f"{name}(" in body),
        parameters="const double x[], const char *const text[]" if has_text else "const double x[]",
        body=body,
    )
