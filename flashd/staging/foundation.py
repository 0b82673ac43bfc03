"""An earlier model whose rows are not at hand. It is all that is known of them, so it stays whole,
and a job learns what to add to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256

import numpy as np
from msgspec.structs import replace as with_fields

from flashctl.table import Table
from flashd.backends import cpu
from flashd.backends.code import Code, assemble
from flashd.data.encoding import Encoding
from flashd.data.features import Feature, Value
from flashd.model.contents import Formula
from flashd.model.model import Model
from flashd.programs.program import Programs


@dataclass(frozen=True)
class Foundation:
    """The model's outputs are just those of the searches that share it."""

    model: Model
    # If it has learnt from this very table, as a job of format 1 has: its RMSE on the validation
    # rows before it learnt from those. Nothing can be added to it then, only set beside it.
    validation_rmse: float | None = None

    @cached_property
    def digest(self) -> str:
        return sha256(self.model.to_json()).hexdigest()

    def scores(self, table: Table, rows: np.ndarray) -> np.ndarray:
        """[output, row]"""
        features = self.model.encoding.encode(table, rows)
        return np.nan_to_num([cpu.predict(code, features) for code in self._codes])

    def beside(self, encoding: Encoding) -> Encoding:
        """With its own plain values, and with the features that its formulas read."""
        own = self.model.encoding
        values = {each.name: each for each in own.features if isinstance(each, Value)}
        encoding = encoding.having(
            values.get(each.name, each) if isinstance(each, Value) else each
            for each in encoding.features
        )
        programs = [each.program for output in self.model.outputs for each in output.front]
        read, _ = Programs.of(programs).reading_only(len(own.features))
        return self._joined(encoding, read.tolist())[0]

    def formulas(self, output: int, encoding: Encoding) -> list[Formula]:
        """Those of its front, over an encoding from `beside`."""
        front, own = self.model.outputs[output].front, self.model.encoding
        read, _ = Programs.of(each.program for each in front).reading_only(len(own.features))
        places = np.zeros(len(own.features), np.intp)
        places[read] = self._joined(encoding, read.tolist())[1]
        return [replace(each, program=each.program.renumbered(places)) for each in front]

    def steps(self, output: int, encoding: Encoding) -> tuple[Encoding, Programs]:
        """To its score, with the further features that they need."""
        read, steps = self.model.outputs[output].steps.reading_only(
            len(self.model.encoding.features)
        )
        encoding, places = self._joined(encoding, read.tolist())
        after = len(encoding.features) + np.arange(steps.number)
        return encoding, steps.renumbered(np.array([*places, *after], np.intp))

    @cached_property
    def _codes(self) -> list[Code]:
        return [assemble(each.steps) for each in self.model.outputs]

    def _joined(self, encoding: Encoding, wanted: Sequence[int]) -> tuple[Encoding, list[int]]:
        """The encoding with those of its features, and their places. A name may have to change."""
        features: dict[str, Feature] = {each.name: each for each in encoding.features}
        own, names = self.model.encoding, []
        for feature in (own.features[at] for at in wanted):
            while features.setdefault(feature.name, feature) != feature:
                feature = with_fields(feature, name=f"{feature.name}_earlier")
            names.append(feature.name)
        places = {name: at for at, name in enumerate(features)}
        joined = encoding.having(features.values()).contesting(own.contested)
        return joined, [places[name] for name in names]
