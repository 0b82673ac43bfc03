"""What every export is made from."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from flashctl.table import Kind
from flashd.data.encoding import Encoding
from flashd.data.features import Feature, Missing, Value, meaning
from flashd.programs.expression import Expression


@dataclass(frozen=True)
class Subject:
    target: str
    encoding: Encoding
    formula: Expression
    features: dict[int, Feature]  # those that the formula reads, by number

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
        kinds = dict(self.encoding.schema)
        gapped = {each.column for each in self.encoding.features if isinstance(each, Missing)}
        for feature in self.features.values():
            is_time = isinstance(feature, Value) and kinds[feature.column] == Kind.TIME
            if is_time or feature.column in gapped or not isinstance(feature, Value):
                unit = " (seconds since 1970, UTC)" if is_time else ""
                yield f"{quote(feature.name)}: {meaning(feature)}{unit}"
