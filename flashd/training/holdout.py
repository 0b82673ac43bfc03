"""The usual scheme: one search, with some rows held out to measure it on."""

import numpy as np

from flashd.fusion.judge import Judge, root_mean_square
from flashd.fusion.members import Member
from flashd.fusion.mixing import Fused
from flashd.model.model import Formula, Model, calibrate
from flashd.training import assessment
from flashd.training.scheme import Result, RowCounts, Scheme
from flashd.training.search import Search


class Holdout(Scheme):
    turns = (0,)

    def __init__(self, search: Search) -> None:
        self.searches, self._search, self._data = [search], search, search.data
        splits = search.data.splits
        self.counts = RowCounts(len(splits.train), len(splits.validation), len(splits.test))
        self._formulas: dict[tuple[Member, Member], Formula] = {}

    def result(self, is_last: bool) -> Result:
        search, data = self._search, self._data
        chosen, front, validation = search.chosen, search.state.front, search.learner.validation
        refitted = search.refitted(*chosen.members, *front) if is_last else {}
        served = chosen.replacing(refitted)
        # Without a test split the refit has used every row, so held-out errors must predate it.
        measured, plotted = (served, search.held_out) if self.counts.test else (chosen, validation)
        pairs = [(member, refitted.get(member, member)) for member in front]
        self._formulas = {pair: self._formulas.get(pair) or self._formula(*pair) for pair in pairs}
        model = Model(
            data.options.target,
            *search.assembled(served),
            tuple(self._formulas.values()),
            calibrate(self._errors(search.held_out, measured)),
            never_negative=data.target.never_negative,
        )
        return Result(
            model,
            self._rmse(validation, chosen, data.splits.validation if is_last else None),
            self._test_rmse(served, is_last),
            chosen.candidates,
            plotted.rows.target,
            plotted.rows.target + self._errors(plotted, measured),
        )

    def _errors(self, judge: Judge, fused: Fused) -> np.ndarray:
        residuals = np.array([judge.residuals(member) for member in fused.members])
        return fused.weights @ residuals * self._data.target.spread

    def _rmse(self, judge: Judge, fused: Fused, whole: np.ndarray | None) -> float:
        """On the judge's sample, or on the whole split if that is given."""
        data = self._data
        if whole is not None and len(whole) > len(judge.rows.target):
            return assessment.rmse(data, self._search.assembled(fused), whole)
        residuals = fused.weights @ judge.weighted_residuals(fused.members)
        return data.target.spread * root_mean_square(residuals)

    def _test_rmse(self, served: Fused, is_last: bool) -> float | None:
        whole = self._data.splits.test if is_last else None
        return self._rmse(self._search.held_out, served, whole) if self.counts.test else None

    def _formula(self, found: Member, served: Member) -> Formula:
        spread, held_out = self._data.target.spread, self._search.held_out
        return Formula(
            served.program,
            served.size,
            spread * self._search.learner.validation.error(found),
            spread * held_out.error(served) if self.counts.test else None,
            calibrate(spread * held_out.residuals(served if self.counts.test else found)),
        )
