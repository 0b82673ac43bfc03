"""Members' errors on a sample of rows."""

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from flashd.backends.code import assemble
from flashd.data.numbering import looked_up
from flashd.fusion.members import FOUNDATION, Lookup, Member, ends_among_others, steps_of
from flashd.losses.link import Link
from flashd.staging.job_data import JobData
from flashd.staging.precision import EXACT, row_scales, strict_error
from flashd.staging.rows import Rows

_BLOCKS = 128
_FURTHEST_PULL = 3.0  # of one row on its own standardised score
_MUCH_LEARNT, _FINEST = 0.4, 0.05


class Judge:
    """Runs members in float64, just as they would be served."""

    def __init__(self, data: JobData, rows: Rows, is_held_out: bool = True) -> None:
        self._is_held_out = is_held_out
        self._data, self.rows = data, rows
        self._frame, count = data.devices.precise(rows.features), len(rows.target)
        self.observations = count / data.copies
        blocks = min(count, _BLOCKS)
        self._starts = np.arange(blocks) * count // max(blocks, 1)
        self.block_rows = np.diff(self._starts, append=count)
        self._root_weights = np.sqrt(rows.weights / (rows.weights.mean() if count else 1))
        self.loss, self.likelihood = data.loss, data.plan.loss.likelihood
        self._perfect = self.loss.link.scores(rows.target)
        self._targets = data.aim(rows).targets
        self._residuals: WeakKeyDictionary[Member, np.ndarray] = WeakKeyDictionary()
        self._strict_errors: WeakKeyDictionary[Member, float] = WeakKeyDictionary()

    def residuals(self, member: Member) -> np.ndarray:
        """Its scores less the perfect ones, in units of the target's spread, and always finite."""
        if (known := self._residuals.get(member)) is None:
            features = len(self.rows.features)
            steps = steps_of([member], np.ones(1), features, self._data.plan.standard)
            read, compact = steps.reading_only(features + len(member.lookups))
            lookups = [member.lookups[at] for at in read[read >= features] - features]
            more = list(map(self._looked_up, lookups))
            scores = self._frame.outputs(
                assemble(compact),
                read[read < features],
                np.array(more).reshape(len(more), self._frame.rows),
            )
            with np.errstate(all="ignore"):
                errors = self.residuals_of(scores)
                if member.law and self._is_held_out:  # which it may have learnt from all the same
                    errors = self.left_out(errors, member.law.optimism)
            known = self._residuals[member] = np.fmax(np.fmin(errors, 1e50), -1e50)
        return known

    def residuals_among_others(self, member: Member) -> np.ndarray:
        if not member.law:
            return self.residuals(member)
        ends = np.array(ends_among_others(self._data.target))
        return self.residuals(member).clip(*self.residuals_of(ends[:, None]))

    def _looked_up(self, lookup: Lookup) -> np.ndarray:
        if lookup.column == FOUNDATION.column:
            return self.rows.foundation[self._data.founded_on]
        return looked_up(lookup.values, self.rows.levels[lookup.column])

    def discount(self, member: Member, honest_error: float) -> None:
        """For a member that has learnt from these rows: judge it by its error before that."""
        if 0 < (error := self.error(member)) < honest_error:
            self._residuals[member] = self.residuals(member) * (honest_error / error)

    def left_out(self, residuals: np.ndarray, optimism: float) -> np.ndarray:
        """As if each row had not pulled the fit its own way."""
        if self.loss.is_squared or optimism == 1:
            return residuals * optimism
        steps, _ = self.loss.newton(self._targets, self._standardised(residuals))
        return residuals - np.clip((optimism - 1) * steps, -_FURTHEST_PULL, _FURTHEST_PULL)

    def scores(self, residuals: np.ndarray) -> np.ndarray:
        return residuals * self._data.target.spread + self._perfect

    def residuals_of(self, scores: np.ndarray) -> np.ndarray:
        return (scores - self._perfect) / self._data.target.spread

    def misfits(self, residuals: np.ndarray) -> np.ndarray:
        """Their squares are the rows' weighted losses, of which a constant's have a mean of 1."""
        if self.loss.is_squared:
            return residuals * self._root_weights
        values = self.loss.values(self._targets, self._standardised(residuals))
        return (
            np.sign(residuals)
            * np.sqrt(values / self._data.plan.loss.baseline)
            * self._root_weights
        )

    def linearised(self, residuals: np.ndarray, near: np.ndarray) -> np.ndarray:
        """Those whose blends have about the loss of the residuals' blends, as their square."""
        if self.loss.is_squared:
            return residuals * self._root_weights
        steps, curvatures = self.loss.newton(self._targets, self._standardised(near))
        return (residuals - near - steps) * np.sqrt(curvatures) * self._root_weights

    def block_errors(self, residuals: np.ndarray) -> np.ndarray:
        """Losses summed over blocks of rows, which are independent of each other."""
        return np.add.reduceat(self.misfits(residuals) ** 2, self._starts, axis=-1)

    def error(self, *members: Member) -> float:
        """The root of the loss of the members' mean, over a constant's: the RMSE, in spreads."""
        return root_mean_square(self.misfits(np.mean(list(map(self.residuals, members)), axis=0)))

    def strict_error(self, member: Member) -> float:
        if (known := self._strict_errors.get(member)) is None:
            known = self.error(member)
            if self.loss.is_squared:
                known = strict_error(known, self.residuals(member) / self._row_scales)
            self._strict_errors[member] = known
        return known

    def lead(self, error: float, other: float) -> float:
        """In nats, of a model with that error over one with the other."""
        own, others = (self.likelihood.surprise(each**2) + 1e-20 for each in (error, other))
        return float(np.log(others / own) * self.observations)

    def resolution(self, error: float) -> float:
        """The share of the usual gains that count. A loss of counts, or of classes, is mostly
        chance, which no model removes: all that can be learnt may be a percent of it."""
        if self.loss.is_squared:
            return 1.0
        return float(np.clip((1 - error) / _MUCH_LEARNT, _FINEST, 1))

    def is_exact(self, member: Member) -> bool:
        return self.matches(self.residuals(member))

    def matches(self, residuals: np.ndarray) -> bool:
        """Whether every row is right but for rounding."""
        return bool((np.abs(residuals) <= EXACT * self._row_scales).all())

    def _standardised(self, residuals: np.ndarray) -> np.ndarray:
        return residuals + (self._perfect - self._data.target.centre) / self._data.target.spread

    @cached_property
    def _row_scales(self) -> np.ndarray:
        if self.loss.link is not Link.IDENTITY:
            return np.ones(len(self._perfect))
        return np.maximum(row_scales(self.rows.target) / self._data.target.spread, 1e-250)


def root_mean_square(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))
