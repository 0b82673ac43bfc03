"""A model's encoding in the operations of a `Machine`."""

import string

import numpy as np

from flashctl.literals.categories import fold
from flashctl.table import Kind
from flashctl.zones import shifts_of
from flashd.data.features import DAY, ByText, Calendar, CodeEffect, Feature, Level, Missing, Value
from flashd.data.kinds import Input
from flashd.model.export.machine import Machine
from flashd.model.export.subject import Subject

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase, " ")
_DAYS_BEFORE_1970, _DAYS_IN_400_YEARS = 719_468, 146_097  # counted from 1 March of the year 0


class Features[V]:
    def __init__(self, subject: Subject, machine: Machine[V]) -> None:
        self._features, self._machine = subject.features, machine
        self._inputs = {each.name: each for each in subject.inputs()}
        self._read: dict[tuple[str, str], V] = {}
        self._texts: dict[str, list[str]] = {}

    def value_of(self, index: int) -> V:
        feature = self._features[index]
        column = self._inputs[feature.column]
        of = self._of_text if column.kind == Kind.TEXT else self._of_number
        return self._machine.shared(of(feature, column))

    def _of_number(self, feature: Feature, column: Input) -> V:
        machine, name = self._machine, column.name
        if (name, "gap") not in self._read:
            self._read[name, "gap"] = machine.shared(machine.is_missing(column))
            self._read[name, "cell"] = machine.cell(
                column, lambda clocks: self._to_instants(clocks, column)
            )
        if isinstance(feature, Missing):
            return self._read[name, "gap"]
        assert isinstance(feature, Value | CodeEffect | Calendar)
        value = machine.if_below(
            self._read[name, "gap"],
            machine.number(0.5),
            self._read[name, "cell"],
            machine.number(feature.fill),
        )
        if isinstance(feature, CodeEffect):
            return self._between(machine.shared(value), feature)
        return (
            self._calendar(machine.shared(value), feature)
            if isinstance(feature, Calendar)
            else value
        )

    def _of_text(self, feature: Feature, column: Input) -> V:
        """Level 0 is an unknown text, and 1 a missing one."""
        machine, name, known = self._machine, column.name, column.categories
        assert known
        if name not in self._texts:
            self._texts[name] = [each for each in dict.fromkeys(known.exact.values()) if each]
            numbers = {None: 1} | {text: at for at, text in enumerate(self._texts[name], 2)}
            exact = {text: numbers[meant or None] for text, meant in known.exact.items()}
            loose = {
                key: numbers[text]
                for text in self._texts[name]
                if fold(text) in known.folded
                for key in (text.lower().replace(" ", ""), text.translate(_ASCII_LOWER))
            }
            self._read[name, "level"] = machine.shared(machine.level(column, exact, loose))
        if isinstance(feature, Level | ByText):
            values = feature.lookup()
            default = feature.table[1] if isinstance(feature, ByText) else 0.0
            table = [default, default, *(values.get(text, default) for text in self._texts[name])]
        else:
            table = [0.0, 1.0, *[0.0] * len(self._texts[name])]
        return machine.look_up(self._read[name, "level"], table)

    def _between(self, value: V, feature: CodeEffect) -> V:
        machine, codes, effects = self._machine, feature.codes, feature.effects
        place = machine.shared(machine.rank(value, codes))
        slopes = [0.0, *(np.diff(effects) / np.diff(codes)).tolist(), 0.0]
        start, slope, level = (
            machine.look_up(place, each)
            for each in ([codes[0], *codes], slopes, [effects[0], *effects])
        )
        beyond = machine.product([slope, machine.sum([(1, value), (-1, start)])])
        return machine.sum([(1, level), (1, beyond)])

    def _to_instants(self, clocks: V, column: Input) -> V:
        """As `flashctl.literals.times.to_instants`."""
        if not (shifts := shifts_of(column.reading.zone)):
            return clocks
        changes, offsets = shifts
        return self._shifted(clocks, changes + np.maximum(offsets[:-1], offsets[1:]), -offsets)

    def _shifted(self, seconds: V, changes: np.ndarray, offsets: np.ndarray) -> V:
        machine = self._machine
        if not len(changes):
            return machine.sum([(1, seconds)], float(offsets[0]))
        seconds = machine.shared(seconds)
        offset = machine.look_up(
            machine.shared(machine.rank(seconds, changes.tolist())), offsets.tolist()
        )
        return machine.sum([(1, seconds), (1, offset)])

    def _calendar(self, seconds: V, feature: Calendar) -> V:
        """Years run from March, so that a leap day is their last (after Howard Hinnant)."""
        machine = self._machine

        def sum_of(*terms: tuple[float, V], plus: float = 0.0) -> V:
            return machine.shared(machine.sum(terms, plus))

        def whole(value: V, divisor: float) -> V:
            return machine.shared(
                machine.call("floor", machine.product([value], [machine.number(divisor)]))
            )

        if shifts := feature.shifts():
            seconds = machine.shared(self._shifted(seconds, *shifts))
        days = whole(seconds, DAY)
        if feature.part == "hour":
            return machine.product([sum_of((1, seconds), (-DAY, days))], [machine.number(3600)])
        if feature.part == "weekday":
            return sum_of((1, days), (-7, whole(sum_of((1, days), plus=3), 7)), plus=3)
        days = sum_of((1, days), plus=_DAYS_BEFORE_1970)
        days = sum_of((1, days), (-_DAYS_IN_400_YEARS, whole(days, _DAYS_IN_400_YEARS)))
        leaps = (-1, whole(days, 1460)), (1, whole(days, 36_524)), (-1, whole(days, 146_096))
        year = whole(sum_of((1, days), *leaps), 365)
        day = sum_of((1, days), (-365, year), (-1, whole(year, 4)), (1, whole(year, 100)))
        month = whole(sum_of((5, day), plus=2), 153)
        if feature.part == "month":
            return sum_of((1, month), (-12, whole(month, 10)), plus=3)
        if feature.part == "day":
            return sum_of((1, day), (-1, whole(sum_of((153, month), plus=2), 5)), plus=1)
        before = sum_of((1, year), plus=-1)
        rules = [
            (sign * way, whole(y, n))
            for way, y in ((1, year), (-1, before))
            for sign, n in ((1, 4), (-1, 100), (1, 400))
        ]
        return machine.if_below(
            month,
            machine.number(10),
            sum_of((1, day), *rules, plus=60),
            sum_of((1, day), plus=-305),
        )
