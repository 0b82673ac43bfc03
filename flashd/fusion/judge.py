"""Members' errors on a sample of rows."""

from collections.abc import Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from flashd.backends.code import assemble
from flashd.data.numbering import looked_up
from flashd.fusion.members import Member, steps_of
from flashd.programs.program import Programs
from flashd.staging.job_data import JobData
from flashd.staging.precision import EXACT, row_scales, strict_error
from flashd.staging.rows import Rows

_BLOCKS = 128


class Judge:
    """Runs members in float64, just as they would be served. `inputs` are the derived ones."""

    def __init__(
        self, data: JobData, rows: Rows, inputs: Programs, is_held_out: bool = True
    ) -> None:
        self._is_held_out = is_held_out
        self._data, self._inputs, self.rows = data, inputs, rows
        self._frame, count = data.devices.precise(rows.features), len(rows.target)
        self.observations = count / data.copies
        blocks = min(count, _BLOCKS)
        self._starts = np.arange(blocks) * count // max(blocks, 1)
        self.block_rows = np.diff(self._starts, append=count)
        self._root_weights = np.sqrt(rows.weights / (rows.weights.mean() if count else 1))
        self._residuals: WeakKeyDictionary[Member, np.ndarray] = WeakKeyDictionary()
        self._strict_errors: WeakKeyDictionary[Member, float] = WeakKeyDictionary()

    def residuals(self, member: Member) -> np.ndarray:
        """In units of the target's spread, and always finite."""
        if (known := self._residuals.get(member)) is None:
            data, features = self._data, len(self.rows.features)
            steps = steps_of([member], np.ones(1), features, self._inputs)
            read, compact = steps.reading_only(features + len(member.lookups))
            lookups = [member.lookups[at] for at in read[read >= features] - features]
            more = [looked_up(values, self.rows.levels[column]) for column, values, _ in lookups]
            predictions = self._frame.outputs(
                assemble(compact),
                read[read < features],
                np.array(more).reshape(len(more), self._frame.rows),
            )
            with np.errstate(all="ignore"):
                errors = (predictions - self.rows.target) / data.target.spread
                if member.law and self._is_held_out:  # which it may have learnt from all the same
                    errors *= member.law.optimism
            known = self._residuals[member] = np.fmax(np.fmin(errors, 1e50), -1e50)
        return known

    def discount(self, member: Member, honest_error: float) -> None:
        """For a member that has learnt from these rows: judge it by its error before that."""
        if 0 < (error := self.error(member)) < honest_error:
            self._residuals[member] = self.residuals(member) * (honest_error / error)

    def weighted_residuals(self, members: Sequence[Member]) -> np.ndarray:
        return np.array([self.residuals(member) for member in members]) * self._root_weights

    def block_errors(self, weighted_residuals: np.ndarray) -> np.ndarray:
        """Squared errors summed over blocks of rows, which are independent of each other."""
        return np.add.reduceat(weighted_residuals**2, self._starts, axis=-1)

    def error(self, *members: Member) -> float:
        """The RMSE of the members' mean, in units of the target's spread."""
        return root_mean_square(self.weighted_residuals(members).mean(axis=0))

    def strict_error(self, member: Member) -> float:
        if (known := self._strict_errors.get(member)) is None:
            relative = self.residuals(member) / self._row_scales
            known = self._strict_errors[member] = strict_error(self.error(member), relative)
        return known

    def is_exact(self, member: Member) -> bool:
        return self.matches(self.residuals(member))

    def matches(self, residuals: np.ndarray) -> bool:
        """Whether every row is right but for rounding."""
        return bool((np.abs(residuals) <= EXACT * self._row_scales).all())

    @cached_property
    def _row_scales(self) -> np.ndarray:
        return np.maximum(row_scales(self.rows.target) / self._data.target.spread, 1e-250)


def root_mean_square(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))
