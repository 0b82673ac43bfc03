"""What every export is made from."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from flashctl.table import NO_ZONE, Kind
from flashd.data.encoding import Encoding
from flashd.data.features import Feature, Missing, Value, meaning
from flashd.data.kinds import Input
from flashd.model.contents import Contents
from flashd.programs.expression import Expression
from flashd.programs.infix import Notation, write


@dataclass(frozen=True)
class Subject:
    model: Contents
    formulas: Sequence[Expression]  # for each output: its prediction, or a class's log-odds
    features: dict[int, Feature]  # those that the formulas read, by number
    kept: Sequence[str] = ()  # columns that the result has too

    @property
    def encoding(self) -> Encoding:
        return self.model.encoding

    @property
    def results(self) -> list[str]:
        """What the formulas are called."""
        return [
            f"{'log_odds_' * bool(self.model.classes)}{each.name}" for each in self.model.outputs
        ]

    def written(
        self, symbols: Mapping[int, str], notation: Notation, label: Callable[[int], str]
    ) -> tuple[list[tuple[str, str]], list[str]]:
        """The named parts of all the formulas, and each formula in terms of those."""
        parts: list[tuple[str, str]] = []
        texts = []

        def next_label(part: int) -> str:
            return label(len(parts) + part)

        for formula in self.formulas:
            own, text = write(formula, symbols, notation, next_label)
            parts += own
            texts.append(text)
        return parts, texts

    def inputs(self) -> list[Input]:
        """The columns that the formulas read, knowing only the texts that they ask about."""
        used = {feature.column for feature in self.features.values()}
        inputs = self.encoding.only(list(self.features)).inputs
        return [each for name, each in inputs.items() if name in used]

    def variables(self) -> dict[int, str]:
        """Names for source code, which no keyword, macro or other variable can have."""
        names: dict[int, str] = {}
        taken: set[str] = set()
        for index, feature in self.features.items():
            name = "_".join(re.findall("[A-Za-z0-9]+", feature.name[:60]))
            names[index] = f"x{index}_{name}" if name in taken else f"x_{name}"
            taken.add(name)
        return names

    def part_prefix(self) -> str:
        """For the names of a formula's parts, such that none is the name of a feature."""
        names = [*self.results, *(feature.name for feature in self.features.values())]
        taken = {name.rstrip("0123456789") for name in names if name[-1:].isdigit()}
        prefix = "t"
        while prefix in taken:
            prefix += "t"
        return prefix

    def legend(self, quote: Callable[[str], str]) -> Iterator[str]:
        """A line for each symbol that is more than a column of numbers without gaps."""
        if len(classes := self.model.classes) == 2:
            yield f"the log-odds that {self.model.target!r} is {classes[1]!r}, not {classes[0]!r}"
        elif classes:
            yield "the probabilities add up to 1, each in proportion to 1/(1 + exp(-log_odds))"
        gapped = {each.column for each in self.encoding.features if isinstance(each, Missing)}
        for feature in self.features.values():
            column = self.encoding.inputs[feature.column]
            is_time = isinstance(feature, Value) and column.kind == Kind.TIME
            reads_gaps = isinstance(feature, Value | Missing) and bool(column.missing)
            if is_time or reads_gaps or column.name in gapped or not isinstance(feature, Value):
                notes = [time_unit(column)] if is_time else []
                if reads_gaps:
                    notes.append(f"missing includes {', '.join(map(repr, column.missing))}")
                aside = f" ({'; '.join(notes)})" if notes else ""
                yield f"{quote(feature.name)}: {meaning(feature)}{aside}"


def time_unit(column: Input) -> str:
    return (
        f"seconds since 1970, {'by the local clock' if column.reading.zone == NO_ZONE else 'UTC'}"
    )
