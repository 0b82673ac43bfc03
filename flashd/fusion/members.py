"""The models that ARM fuses, and their errors on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from flashd.backends.code import assemble
from flashd.programs.program import Program, Programs, variables, weighted_sum
from flashd.staging.job_data import JobData, Rows

_BLOCKS = 128


@dataclass(frozen=True, eq=False)
class Member:
    """Predicts the target from the features, and from the derived inputs numbered after them."""

    name: str
    program: Program
    size: int = 0  # of a formula; 0 for a member that is no candidate for the front


def steps_of(
    members: Sequence[Member], weights: np.ndarray, features: int, inputs: Sequence[Program]
) -> Programs:
    """The inputs that the members read, then the members, then their weighted sum."""
    programs = Programs.of(member.program for member in members)
    read = Program(programs.ops, programs.args).columns()
    derived = read[read >= features]
    numbers = np.arange(features + len(inputs))
    numbers[derived] = features + np.arange(len(derived))
    steps = [Programs.of(inputs[i - features] for i in derived), programs.renumbered(numbers)]
    if len(members) > 1:
        outputs = variables(features + len(derived) + np.arange(len(members)))
        steps.append(Programs.of([weighted_sum(outputs, weights, 0.0)]))
    return Programs.joined(steps)


class Judge:
    """Runs members on some held-out rows, in float64, just as they would be served."""

    def __init__(self, data: JobData, rows: Rows, inputs: Sequence[Program]) -> None:
        self._data, self._inputs, self.rows = data, inputs, rows
        count = len(rows.target)
        blocks = min(count, _BLOCKS)
        self._starts = np.arange(blocks) * count // max(blocks, 1)
        self.block_rows = np.diff(self._starts, append=count)
        self._root_weights = np.sqrt(rows.weights / (rows.weights.mean() if count else 1))
        self._residuals: WeakKeyDictionary[Member, np.ndarray] = WeakKeyDictionary()

    def residuals(self, member: Member) -> np.ndarray:
        """In units of the target's spread, and always finite."""
        if (known := self._residuals.get(member)) is None:
            steps = steps_of([member], np.ones(1), self._data.feature_count, self._inputs)
            predictions = self._data.devices.predict(assemble(steps), self.rows.features)
            with np.errstate(all="ignore"):
                errors = (predictions - self.rows.target) / self._data.spread
            known = self._residuals[member] = np.fmax(np.fmin(errors, 1e50), -1e50)
        return known

    def weighted_residuals(self, members: Sequence[Member]) -> np.ndarray:
        return np.array([self.residuals(member) for member in members]) * self._root_weights

    def block_errors(self, weighted_residuals: np.ndarray) -> np.ndarray:
        """Squared errors summed over blocks of rows, which lie in random order."""
        return np.add.reduceat(weighted_residuals**2, self._starts, axis=-1)

    def error(self, *members: Member) -> float:
        """The RMSE of the members' mean, in units of the target's spread."""
        return root_mean_square(self.weighted_residuals(members).mean(axis=0))


def root_mean_square(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))
