"""What every export is made from."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from flashctl.table import NO_ZONE, Kind
from flashd.data.encoding import Encoding
from flashd.data.features import Feature, Missing, Value, meaning
from flashd.data.kinds import Input
from flashd.programs.expression import Expression


@dataclass(frozen=True)
class Subject:
    target: str
    encoding: Encoding
    formula: Expression
    features: dict[int, Feature]  # those that the formula reads, by number
    source: Sequence[str]  # the columns of an estimator's `X`, whether inputs or not

    def inputs(self) -> list[Input]:
        """The columns that the formula reads, knowing only the texts that it asks about."""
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
        names = [self.target, *(feature.name for feature in self.features.values())]
        taken = {name.rstrip("0123456789") for name in names if name[-1:].isdigit()}
        prefix = "t"
        while prefix in taken:
            prefix += "t"
        return prefix

    def legend(self, quote: Callable[[str], str]) -> Iterator[str]:
        """A line for each symbol that is more than a column of numbers without gaps."""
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
