"""The usual scheme: one search, with some rows held out to measure it on.

A law that has learnt from every row is measured by leaving each of them out.
"""

from dataclasses import replace

import numpy as np

from flashd.fusion.judge import Judge, root_mean_square
from flashd.fusion.members import Member
from flashd.fusion.mixing import Fused, alone
from flashd.model.contents import Spread
from flashd.model.model import Formula, Model, calibrate
from flashd.programs.program import Program, Programs, constant, variable
from flashd.training import assessment, spreads
from flashd.training.scheme import Result, RowCounts, Scheme
from flashd.training.search import Search
from flashd.training.summary import Share

_NOISE_ROWS = 4096
# The error for each whole range by which a row lies outside a feature's: of a formula, in its
# RMSEs; and of chains, which stay level out there, in spreads of that feature's effect.
_FORMULA_DRIFT, _CHAIN_DRIFT = 3.0, 2.5


class Holdout(Scheme):
    turns = (0,)

    def __init__(self, search: Search) -> None:
        self.searches, self._search, self._data = [search], search, search.data
        splits = search.data.splits
        self._split = RowCounts(len(splits.train), len(splits.validation), len(splits.test))
        self.counts = self._split
        if splits.learns_from_all:
            held_out = 0 if splits.is_whole else len(splits.validation) + len(splits.calibration)
            self.counts = RowCounts(len(splits.train) + held_out, 0, 0)
        self._formulas: dict[tuple[Member, ...], Formula] = {}

    def result(self, is_last: bool) -> Result:
        search, data = self._search, self._data
        chosen, front, best = search.chosen, search.state.front, search.recommended
        refitted = search.refitted(*chosen.members, *front) if is_last else {}
        served, serves_best = chosen.replacing(refitted), chosen.members == (best,)
        keys = [(m, refitted.get(m, m), *(search.rivals if m is best else ())) for m in front]
        known = {} if is_last else self._formulas
        self._formulas = {key: known.get(key) or self._formula(is_last, *key) for key in keys}
        formulas, assembly = tuple(self._formulas.values()), search.assembled(served)
        importances = assessment.importances(data, assembly) if is_last else ()
        # Without a test split the refit has used every row, so held-out errors must predate it.
        measured = served if self._split.test else chosen
        plotted = search.held_out if self._split.test else search.learner.validation
        model = Model(
            data.options.target,
            *assembly,
            formulas,
            calibrate(self._errors(search.held_out, measured)),
            never_negative=data.target.never_negative,
            best=front.index(best),
            serves_best=serves_best,
        )
        validation_rmse = self._rmse(
            search.learner.validation, chosen, data.splits.validation if is_last else None
        )
        test_rmse = self._test_rmse(measured, is_last)
        if serves_best:
            formula = formulas[front.index(best)]
            model = replace(model, errors=formula.errors, spread=formula.spread)
            if data.splits.learns_from_all:
                validation_rmse, test_rmse = formula.validation_rmse, formula.test_rmse
                plotted = search.learner.training
        elif is_last:
            model = replace(model, spread=self._spread_of_chains(chosen, measured, importances))
        actual = plotted.rows.target
        predicted = actual + self._errors(plotted, measured)
        return Result(
            model, validation_rmse, test_rmse, chosen.candidates, actual, predicted, importances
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

    def _test_rmse(self, measured: Fused, is_last: bool) -> float | None:
        whole = self._data.splits.test if is_last else None
        is_wanted = self._data.options.test_share and len(self._data.splits.calibration)
        return self._rmse(self._search.held_out, measured, whole) if is_wanted else None

    def _formula(self, is_last: bool, found: Member, served: Member, *rivals: Member) -> Formula:
        search, data, law = self._search, self._data, served.law
        statement = search.statement(served, rivals)
        if law and law.honest_rmse is not None:
            observations, others = (
                search.learner.knowledge.observations,
                (each.law for each in rivals),
            )
            spread, errors = spreads.of_law(data, observations, law, list(filter(None, others)))
            test_rmse = law.honest_rmse if data.options.test_share else None
            return Formula(
                served.program, served.size, law.honest_rmse, test_rmse, errors, spread, statement
            )
        validation = search.learner.validation
        measured = alone(
            served if self._split.test else found,
            search.held_out if self._split.test else validation,
        )
        return Formula(
            served.program,
            served.size,
            data.target.spread * validation.error(found),
            self._test_rmse(measured, is_last=False),
            calibrate(self._errors(search.held_out, measured)),
            self._spread_of_formula(found, measured) if is_last else None,
            statement,
        )

    def _spread_of_formula(self, found: Member, measured: Fused) -> Spread:
        search, data, law = self._search, self._data, measured.members[0].law
        validation = search.learner.validation
        read, rmse = found.program.columns().tolist(), validation.error(found)
        variance = spreads.beyond_range(data, dict.fromkeys(read, _FORMULA_DRIFT * rmse))
        before = law.variance(data.feature_count + 1, data.target.spread) if law else None
        variance += variable(data.feature_count + before.number) if before else 0.0
        noise = constant(rmse * data.target.spread)
        if found is search.recommended:  # The others are many, and would slow a short job's end.
            noise = self._noise(alone(found, validation))
        return self._calibrated(
            spreads.scale_from(noise, variance, data.target.spread, before), measured
        )

    def _spread_of_chains(
        self, chosen: Fused, measured: Fused, importances: tuple[Share, ...]
    ) -> Spread:
        data, shares = self._data, {each.name: each.share for each in importances}
        slopes = {
            at: _CHAIN_DRIFT * shares.get(each.column, 0) ** 0.5
            for at, each in enumerate(data.plan.encoding.features)
            if each.name == each.column
        }
        variance = spreads.beyond_range(data, slopes)
        return self._calibrated(
            spreads.scale_from(self._noise(chosen), variance, data.target.spread), measured
        )

    def _noise(self, fused: Fused) -> Program:
        """Training rows show where the errors are larger too, if validation rows are few."""
        learner, features, targets = self._search.learner, [], []
        errors: list[np.ndarray] = []
        is_enough = len(learner.validation.rows.target) >= _NOISE_ROWS // 2
        for judge in (learner.validation, learner.training)[: 2 - is_enough]:
            own, rows = (
                self._errors(judge, fused)[:_NOISE_ROWS],
                judge.rows.take(slice(_NOISE_ROWS)),
            )
            features.append(rows.features)
            targets.append(rows.target + own)
            errors.append(
                own * (np.abs(errors[0]).mean() / (np.abs(own).mean() or 1) if errors else 1)
            )
        return spreads.noise_of(*map(np.hstack, (features, targets, errors)))

    def _calibrated(self, steps: Programs, measured: Fused) -> Spread:
        rows, errors = self._search.held_out.rows, self._errors(self._search.held_out, measured)
        return spreads.calibrated(self._data, steps, rows.features, rows.target + errors, errors)
