"""A forecast from an earlier origin, measured on the rows that follow it."""

import numpy as np

from flashd.backends.code import assemble
from flashd.fusion.members import Member
from flashd.programs.program import Programs, variable
from flashd.staging.forecast import ways
from flashd.training.search import Search


class Trial:
    """Misses are in units of `unit`, and those of the search as it was at the last `update`."""

    def __init__(self, search: Search, is_test: bool, unit: float) -> None:
        self.search, self.is_test, self.rows = search, is_test, len(search.data.splits.test)
        self._judge, self._unit = search.held_out, unit
        self.actual, self.places = self._judge.rows.target, self._judge.rows.places
        self._turns = -1
        self.misses = np.empty(0)  # [way, row]
        self.simplest_misses: np.ndarray | None = None  # of its one formula, if that held its own

    def update(self, is_last: bool) -> None:
        search, data = self.search, self.search.data
        if self._turns == search.state.turns and not is_last:
            return
        self._turns, fused, simplest = search.state.turns, search.fusion(None), search.simplest
        refitted = search.refitted(*fused.members, *filter(None, [simplest])) if is_last else {}
        held = fused.weights @ [self.misses_of(refitted.get(each, each)) for each in fused.members]
        features = np.vstack([self._judge.rows.features, self.actual + held * self._unit])
        chains = variable(data.feature_count)
        forecasts = [
            data.devices.predict(assemble(Programs.of([way])), features)
            for way in ways.forecasts(chains, data.plan.trend, data.target.never_negative).each()
        ]
        with np.errstate(all="ignore"):
            self.misses = np.fmax(np.fmin((forecasts - self.actual) / self._unit, 1e50), -1e50)
        self.simplest_misses = None
        if simplest:
            self.simplest_misses = self.misses_of(refitted.get(simplest, simplest))

    def misses_of(self, member: Member) -> np.ndarray:
        return self._judge.residuals(member) * (self.search.data.target.spread / self._unit)

    def rmse(self, misses: np.ndarray) -> np.ndarray:
        return np.sqrt(np.average(misses**2, axis=-1, weights=self._judge.rows.weights))

    def errors(self) -> np.ndarray:
        """Each way's RMSE, without the rows that all of them miss wildly."""
        weights = self._judge.rows.weights * ~ways.are_wild(np.abs(self.misses).min(axis=0))
        return np.sqrt(np.average(self.misses**2, axis=-1, weights=weights))

    def peer_of(self, formula: Member) -> Member:
        """Its best formula that is no larger."""
        front = self.search.state.front
        return [front[0], *(each for each in front if each.size <= formula.size)][-1]
