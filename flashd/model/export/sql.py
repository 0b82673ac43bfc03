"""A model as one query that DuckDB, SQLite and PostgreSQL all run.

They share no `min` of two values and no calendar, so those are spelled out. A part that is read
twice becomes a column of an earlier step.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from math import isqrt

from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.literals.texts import MISSING_VALUE
from flashctl.table import NO_ZONE, Kind
from flashd.data.kinds import Input
from flashd.model.export.lowering import results_of
from flashd.model.export.subject import Subject
from flashd.model.export.written import Cell, Written
from flashd.programs.infix import shortest

_MOST_COLUMNS = 1600  # of one step: PostgreSQL allows 1,664, and SQLite 2,000
_PARTS_AT_ONCE = 500  # before later ones wait for further steps
_LONGEST_CASE = 40  # branches, beyond which a search has two levels
_FUNCTIONS = {"log": "ln", "pow": "power"}
# A database may have loaded a column of these as booleans.
_TRUTHS = dict.fromkeys(("yes", "y", "t"), "true") | dict.fromkeys(("no", "n", "f"), "false")
# Without it, PostgreSQL and SQLite would write each step out again wherever it is read.
_FENCE = "LIMIT 9000000000000000 OFFSET 0"


def to_sql(subject: Subject) -> str:
    query = _Query()
    results = results_of(subject, query)
    for column in subject.kept:
        own = query.named(Cell(_column(column)))
        results[f"{column}_input" if column in results else column] = own
    steps = list(
        _steps(query.parts, frozenset[int]().union(*(each.reads for each in results.values())))
    )
    final = ",\n  ".join(f"{value.text} AS {_identifier(name)}" for name, value in results.items())
    lines = [
        f"step{at + 1} AS (SELECT\n  {step}\nFROM {f'step{at}' if at else 'input'} {_FENCE})"
        for at, step in enumerate(steps)
    ]
    source = f"step{len(steps)}" if steps else "input"
    return (
        "WITH " + ",\n".join(lines) + "\n" if lines else ""
    ) + f"SELECT\n  {final}\nFROM {source}"


def _steps(parts: Sequence[Cell], wanted: frozenset[int]) -> Iterator[str]:
    """Each one's columns: its own parts, and the earlier ones that are still needed."""
    steps: list[int] = []
    earliest = 1
    for at, part in enumerate(parts):
        if at and not at % _PARTS_AT_ONCE:
            earliest = max(steps)
        steps.append(
            max(earliest, 1 + max(steps[each] for each in part.reads)) if part.reads else 0
        )
    count = 1 + max(steps, default=-1)
    ends = Counter(dict.fromkeys(wanted, count))
    for at in reversed(range(len(parts))):
        for each in parts[at].reads if ends[at] else ():
            ends[each] = max(ends[each], steps[at])
    for step in range(count):
        own = [
            f"{part.text} AS v{at}" if steps[at] == step else f"v{at}"
            for at, part in enumerate(parts)
            if steps[at] <= step < ends[at]
        ]
        if len(own) > _MOST_COLUMNS:
            raise LimitExceeded(
                f"a step of this query would need {len(own):,} columns, "
                f"and databases allow {_MOST_COLUMNS:,}"
            )
        yield ",\n  ".join(own or ["1 AS one"])


class _Query(Written):
    """Only a part that reads no other may read the table."""

    def name_of(self, part: int) -> str:
        return f"v{part}"

    def literal(self, size: float) -> str:
        """With an exponent, since a plain number would be an integer or a decimal."""
        return text if "e" in (text := shortest(size)) else f"{text}e0"

    def is_missing(self, column: Input) -> Cell:
        if column.kind == Kind.TIME:
            return self.filled(
                "CASE WHEN {} IS NULL THEN 1 ELSE 0 END", self._present(column, "TEXT")
            )
        number = self._present(column, "DOUBLE PRECISION")
        markers = "".join(f" AND {{0}} <> {self.number(each).text}" for each in column.markers)
        return self.filled(f"CASE WHEN abs({{0}}) < 1.797e308{markers} THEN 0 ELSE 1 END", number)

    def cell(self, column: Input, to_instants: Callable[[Cell], Cell]) -> Cell:
        if column.kind == Kind.NUMBER:
            return self._present(column, "DOUBLE PRECISION")
        text = self._present(column, "TEXT")
        iso = self.named(self.filled("CASE WHEN {0} LIKE '____-__-__%' THEN {0} END", text))
        clock, offset = self._clock_and_offset(iso)
        instant = clock
        if column.reading.zone != NO_ZONE:
            instant = self.or_else(self.sum([(1, clock), (-1, offset)]), to_instants(clock))
        return self.shared(
            self.filled(
                "CASE WHEN {0} IS NULL THEN CAST({1} AS DOUBLE PRECISION) ELSE {2} END",
                iso,
                text,
                instant,
            )
        )

    def level(self, column: Input, exact: dict[str, int], loose: dict[str, int]) -> Cell:
        text = self.named(Cell(f"trim(coalesce(CAST({_column(column.name)} AS TEXT), ''))"))

        loose = {_TRUTHS[key]: at for key, at in loose.items() if key in _TRUTHS} | loose

        def case(of: str, numbers: dict[str, int], otherwise: str) -> str:
            branches = "".join(
                f" WHEN {_text(key)} THEN {at}" for key, at in numbers.items() if "\0" not in key
            )
            return f"CASE {of}{branches} ELSE {otherwise} END" if branches else otherwise

        return self.made(
            case(text.text, exact, case(f"lower(replace({text.text}, ' ', ''))", loose, "0")),
            [text],
        )

    def call(self, name: str, *operands: Cell) -> Cell:
        if name in ("min", "max"):
            a, b = map(self.shared, operands)
            return self.if_below(a, b, *((a, b) if name == "min" else (b, a)))
        return self.filled(
            f"{_FUNCTIONS.get(name, name)}({', '.join(['{}'] * len(operands))})", *operands
        )

    def if_below(self, value: Cell, bound: Cell, then: Cell | None, otherwise: Cell | None) -> Cell:
        branches = (each or Cell("NULL") for each in (then, otherwise))
        return self.filled("CASE WHEN {} < {} THEN {} ELSE {} END", value, bound, *branches)

    def or_else(self, value: Cell, default: Cell) -> Cell:
        return self.filled("coalesce({}, {})", value, default)

    def rank(self, value: Cell, knots: Sequence[float]) -> Cell:
        value, bounds = self.shared(value), [self.number(each).text for each in knots]
        return self.made(
            _search(value.text, bounds, list(map(str, range(len(knots) + 1)))), [value]
        )

    def look_up(self, place: Cell, table: Sequence[float] | Sequence[str]) -> Cell:
        texts = [_text(each) if isinstance(each, str) else self.number(each).text for each in table]
        changes = [at for at in range(1, len(texts)) if texts[at] != texts[at - 1]]
        found = _search(
            (place := self.shared(place)).text,
            list(map(str, changes)),
            [texts[at] for at in (0, *changes)],
        )
        return self.made(
            found if isinstance(table[0], str) else f"CAST({found} AS DOUBLE PRECISION)", [place]
        )

    def _present(self, column: Input, kind: str) -> Cell:
        """NULL for a text that means missing, as a table that was read from a file may hold."""
        own = _column(column.name)
        absent = (_text(each) for each in (*MISSING_VALUE, *column.missing) if "\0" not in each)
        return self.named(
            Cell(
                f"CASE WHEN trim(CAST({own} AS TEXT)) NOT IN ({', '.join(absent)}) "
                f"THEN CAST({own} AS {kind}) END"
            )
        )

    def _clock_and_offset(self, iso: Cell) -> tuple[Cell, Cell]:
        """Of a text such as 2025-06-01 14:30:05+02:00. The offset is NULL if it has none."""

        def part(start: str | int, length: str | int = 2, after: int = 0) -> Cell:
            number = f"CAST(substr({{0}}, {start}, {length}) AS DOUBLE PRECISION)"
            return self.named(
                self.filled(
                    f"CASE WHEN length({{0}}) - {{1}} > {after} THEN {number} ELSE 0 END", iso, tail
                )
            )

        def whole(value: Cell, divisor: int) -> Cell:
            return self.call("floor", self.product([value], [self.number(divisor)]))

        signs = "".join(
            f" WHEN substr({{0}}, length({{0}}) - {n - 1}, 1) IN ('+', '-') THEN {n}"
            for n in (6, 5, 3)
        )
        tail = self.named(
            self.filled(
                f"CASE WHEN length({{0}}) < 17 THEN 0{signs} "
                f"WHEN {{0}} LIKE '%Z' THEN 1 ELSE 0 END",
                iso,
            )
        )
        is_early = self.named(
            self.if_below(part(6), self.number(3), self.number(1), self.number(0))
        )
        year = self.named(self.sum([(1, part(1, 4)), (-1, is_early)]))
        month = whole(self.sum([(153, part(6)), (153 * 12, is_early)], 2 - 3 * 153), 5)
        leaps = ((sign, whole(year, n)) for sign, n in ((1, 4), (-1, 100), (1, 400)))
        days = self.sum([(365, year), *leaps, (1, month), (1, part(9))], -719_469)
        seconds = part(18, "length({0}) - {1} - 17", after=17)
        clock = self.sum(
            [(86_400, days), (3600, part(12, after=12)), (60, part(15, after=15)), (1, seconds)]
        )
        start, number = "length({0}) - {1} + 1", "CAST(substr({{0}}, {}, 2) AS DOUBLE PRECISION)"
        sign = f"CASE WHEN substr({{0}}, {start}, 1) = '-' THEN -60 ELSE 60 END"
        hours, last = number.format(start + " + 1"), number.format("length({0}) - 1")
        minutes = f"60*{hours} + CASE WHEN {{1}} > 3 THEN {last} ELSE 0 END"
        offset = self.filled(
            f"CASE WHEN {{1}} = 1 THEN 0 WHEN {{1}} > 1 THEN {sign}*({minutes}) END", iso, tail
        )
        return self.named(clock), self.shared(offset)


def _search(value: str, bounds: Sequence[str], results: Sequence[str]) -> str:
    """The result before the first bound that the value is below, or else the last."""
    if len(bounds) > _LONGEST_CASE:
        step = isqrt(len(results)) + 1
        starts = range(0, len(results), step)
        blocks = [
            _case(value, bounds[at : at + step - 1], results[at : at + step]) for at in starts
        ]
        return _case(value, bounds[step - 1 :: step], blocks)
    return _case(value, bounds, results)


def _case(value: str, bounds: Sequence[str], results: Sequence[str]) -> str:
    branches = "".join(
        f" WHEN {value} < {b} THEN {r}" for b, r in zip(bounds, results, strict=False)
    )
    return f"CASE{branches} ELSE {results[-1]} END" if branches else results[-1]


def _column(name: str) -> str:
    """With its table, or SQLite would take an unknown one for a text."""
    return f"input.{_identifier(name)}"


def _identifier(name: str) -> str:
    return '"' + _without_null(name).replace('"', '""') + '"'


def _text(text: str) -> str:
    return "'" + _without_null(text).replace("'", "''") + "'"


def _without_null(text: str) -> str:
    if "\0" in text:
        raise InvalidInput(f"SQL cannot hold the null character in {text[:60]!r}")
    return text
