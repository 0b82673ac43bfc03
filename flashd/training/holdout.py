"""The usual scheme: one search, with some rows held out to measure it on.

A law that has learnt from every row is measured by leaving each of them out.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from flashd.data.columns import find
from flashd.fusion.judge import Judge
from flashd.fusion.members import Member
from flashd.fusion.mixing import Fused, alone
from flashd.learners.formulas.finishing import LAWLIKE
from flashd.losses.link import Link
from flashd.model.contents import Spread
from flashd.model.model import Formula, Model, Output, calibrate
from flashd.programs.program import Program, Programs, constant, variable
from flashd.training import assessment, balance, spreads
from flashd.training.gauge import Gauge, Scored
from flashd.training.scheme import Errors, Result, RowCounts, Scheme
from flashd.training.search import Search
from flashd.training.summary import Share
from flashd.training.verdict import Answers
from flashd.training.wild import wild_note

_NOISE_ROWS = 4096
_MOST_VALIDATING = 2**18  # rows; they give the last RMSE to a few parts in a thousand
_ROWS_TO_RECALIBRATE = 50  # with fewer held out, a foundation's own intervals are the better guide
# The error for each whole range by which a row lies outside a feature's: of a formula, in its
# RMSEs; and of chains, which stay level out there, in spreads of that feature's effect.
_FORMULA_DRIFT, _CHAIN_DRIFT = 3.0, 2.5


class Holdout(Scheme):
    turns = (0,)

    def __init__(self, search: Search, has_intervals: bool) -> None:
        self.searches, self._search, self._data = [search], search, search.data
        splits = search.data.splits
        self._split = RowCounts(len(splits.train), len(splits.validation), len(splits.test))
        self.counts = self._split
        if splits.learns_from_all:
            held_out = 0 if splits.is_whole else len(splits.validation) + len(splits.calibration)
            self.counts = RowCounts(len(splits.train) + held_out, 0, 0)
        self._gauge, self._link = Gauge(search.data), search.data.loss.link
        self._has_intervals, exposure = has_intervals, search.data.options.exposure
        self._exposure = exposure and find(search.data.source.table, exposure).name
        self._formulas: dict[tuple[Member, ...], Formula] = {}

    def result(self, is_last: bool) -> Result:
        search, data, gauge = self._search, self._data, self._gauge
        chosen, front, best = search.chosen, search.state.front, search.recommended
        served, refitted = self._refitted(chosen, front) if is_last else (chosen, {})
        serves_best = chosen.members == (best,) and not chosen.stairs
        keys = [(m, refitted.get(m, m), *(search.rivals if m is best else ())) for m in front]
        known = {} if is_last else self._formulas
        self._formulas = {key: known.get(key) or self._formula(is_last, *key) for key in keys}
        formulas, assembly = tuple(self._formulas.values()), search.assembled(served)
        importances = assessment.importances(data, assembly) if is_last else ()
        # Without a test split the refit has used every row, so held-out errors must predate it.
        measured = served if self._split.test else chosen
        validated = _scored(search.learner.validation, chosen)
        shown = _scored(search.held_out, measured) if self._split.test else validated
        output = Output(
            data.options.target,
            assembly.steps,
            formulas,
            self._calibration_errors(measured),
            link=self._link,
            loss=data.plan.loss,
            scale=data.target.scale,
            never_negative=data.target.never_negative or self._link is not Link.IDENTITY,
            best=front.index(best),
            serves_best=serves_best,
        )
        validating = data.splits.validation[:_MOST_VALIDATING] if is_last else None
        validation = self._errors(validated, chosen, validating)
        test = self._test_errors(measured, is_last)
        if serves_best:
            formula = formulas[front.index(best)]
            output = replace(output, errors=formula.errors, spread=formula.spread)
            if data.splits.learns_from_all and data.loss.is_squared:
                validation, test = Errors(formula.validation_rmse), Errors(formula.test_rmse)
                shown = _scored(search.learner.training, measured)
        elif is_last and self._has_intervals:
            output = replace(output, spread=self._spread_of_chains(chosen, measured, importances))
        if data.foundation and self._has_intervals and len(output.errors) < _ROWS_TO_RECALIBRATE:
            errors = max(output.errors, data.foundation.model.outputs[0].errors, key=len)
            output = (
                output if errors is output.errors else replace(output, errors=errors, spread=None)
            )
        return Result(
            Model((output.name,), assembly.encoding, (output,), exposure=self._exposure),
            validation,
            test,
            tuple(Share(*each) for each in chosen.candidates),
            (validated, shown),
            importances,
            gauge.measures(shown) if is_last else (),
            self._notes(chosen, measured) if is_last else (),
            (self._answers(chosen, measured),) if is_last else (),
        )

    def _answers(self, chosen: Fused, measured: Fused) -> Answers:
        search, data, gauge = self._search, self._data, self._gauge
        law, line = None if chosen.members[1:] else chosen.members[0].law, search.linear
        is_left_out = law and data.splits.learns_from_all and data.loss.is_squared
        judged = [(Judge(data, data.all_rows) if is_left_out else search.held_out, measured)]
        if not (self._split.test or data.splits.is_whole or is_left_out):
            judged.append((search.learner.validation, chosen))
        actual = np.concatenate([gauge.actual(judge.rows) for judge, _ in judged])
        if law and is_left_out:
            errors = spreads.errors_left_out(data, search.learner.knowledge.observations, law)
        else:
            errors = np.concatenate([gauge.errors(_scored(*each)) for each in judged])
        answers = Answers(
            np.concatenate([judge.rows.places for judge, _ in judged]),
            actual + errors,
            bool(self._split.test),
        )
        if data.splits.is_whole and not law:
            answers = answers._replace(first_fair=len(actual))
        if line is None:
            return answers
        optimism = 1.0
        if is_left_out or data.splits.is_whole:
            optimism = spreads.optimism_of_line(data, judged[0][0].rows, line.program)
        parts = (Scored(j.rows, j.left_out(j.residuals(line), optimism)) for j, _ in judged)
        errors = np.concatenate(list(map(gauge.errors, parts)))
        return answers._replace(linear=actual + errors)

    def _refitted(
        self, chosen: Fused, front: Sequence[Member]
    ) -> tuple[Fused, dict[Member, Member]]:
        """What is served, and the formulas, after their last fit."""
        search, data = self._search, self._data
        refitted = search.refitted(*chosen.members, *front)
        served = chosen.replacing(refitted)
        if data.plan.loss.name != "poisson" or data.options.form:  # a form keeps its own constants
            return served, refitted
        formulas, rows = [refitted.get(each, each) for each in front], search.rows_to_learn_from()
        shift, *shifts = balance.shortfalls(data, search.assembled(served), formulas, rows)
        balanced = dict(
            zip(front, map(balance.shifted, formulas, shifts, strict=True), strict=True)
        )
        if len(chosen.members) == 1 and chosen.members[0] in balanced:
            return chosen.replacing(balanced), balanced
        return served.replacing(
            {each: balance.shifted(each, shift) for each in served.members}
        ), balanced

    def _notes(self, chosen: Fused, measured: Fused) -> tuple[str, ...]:
        search = self._search
        law = search.simplest and search.simplest.law
        # Where noise grows with the target, a close law's largest errors are as they should be.
        if not self._data.loss.is_squared or (law and law.noise.power and law.error < LAWLIKE):
            return ()
        parts = [
            _scored(each, chosen) for each in (search.learner.training, search.learner.validation)
        ]
        note = wild_note(self._data.options.target, [*parts, _scored(search.held_out, measured)])
        return (note,) if note else ()

    def _errors(self, scored: Scored, fused: Fused, whole: np.ndarray | None = None) -> Errors:
        """On a judge's sample. The RMSE is on more rows of its split, if they are given."""
        parts: Iterable[Scored] = [scored]
        if whole is not None and len(whole) > len(scored.residuals) and self._has_intervals:
            parts = assessment.scored(self._data, self._search.assembled(fused), whole)
        return Errors(self._gauge.rmse(parts), self._gauge.loss(scored))

    def _test_errors(self, measured: Fused, is_last: bool) -> Errors:
        splits = self._data.splits
        if not (self._data.options.test_share and len(splits.calibration)):
            return Errors()
        scored = _scored(self._search.held_out, measured)
        return self._errors(scored, measured, splits.test if is_last else None)

    def _calibration_errors(self, measured: Fused) -> np.ndarray:
        if not self._has_intervals:
            return np.empty(0)
        return calibrate(self._gauge.errors(_scored(self._search.held_out, measured)))

    def _formula(self, is_last: bool, found: Member, served: Member, *rivals: Member) -> Formula:
        search, data, law = self._search, self._data, served.law
        shown_as = self._link if self._has_intervals else Link.IDENTITY  # a class's log-odds
        statement = search.statement(served, rivals, shown_as, self._exposure)
        if law and law.honest_rmse is not None:
            observations = search.learner.knowledge.observations
            others = (each.law for each in rivals)
            spread, errors = spreads.of_law(data, observations, law, list(filter(None, others)))
            test_rmse = law.honest_rmse if data.options.test_share else None
            return Formula(
                served.program, served.size, law.honest_rmse, test_rmse, errors, spread, statement
            )
        as_found = alone(found, search.learner.validation)
        measured = alone(served, search.held_out) if self._split.test else as_found
        validated = _scored(search.learner.validation, as_found)
        test = self._test_errors(measured, False)
        return Formula(
            served.program,
            served.size,
            rmse := self._gauge.rmse([validated]),
            test.rmse,
            self._calibration_errors(measured),
            self._spread_of_formula(as_found, rmse, measured)
            if is_last and self._has_intervals
            else None,
            statement,
            self._gauge.loss(validated),
            test.loss,
        )

    def _spread_of_formula(self, found: Fused, rmse: float, measured: Fused) -> Spread:
        data, unit, (formula,) = self._data, self._gauge.unit, found.members
        # Under a link, what the constants leave open is not in the target's units.
        law = measured.members[0].law if self._link is Link.IDENTITY else None
        read = formula.program.columns().tolist()
        variance = spreads.beyond_range(data, dict.fromkeys(read, _FORMULA_DRIFT * rmse / unit))
        before = law.variance(data.feature_count + 1, unit) if law else None
        variance += variable(data.feature_count + before.number) if before else 0.0
        # The others are many, and would slow a short job's end.
        is_worth_it = formula is self._search.recommended or self._link is Link.LOG
        noise = self._noise(found) if is_worth_it else constant(rmse)
        return self._calibrated(spreads.scale_from(noise, variance, unit, before), measured)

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
            spreads.scale_from(self._noise(chosen), variance, self._gauge.unit), measured
        )

    def _noise(self, fused: Fused) -> Program:
        """Training rows show where the errors are larger too, if validation rows are few."""
        learner, features, targets = self._search.learner, [], []
        errors: list[np.ndarray] = []
        is_enough = len(learner.validation.rows.target) >= _NOISE_ROWS // 2
        for judge in (learner.validation, learner.training)[: 2 - is_enough]:
            own = self._gauge.errors(_scored(judge, fused))[:_NOISE_ROWS]
            rows = judge.rows.take(slice(_NOISE_ROWS))
            features.append(rows.features)
            targets.append(self._gauge.actual(rows) + own)
            errors.append(
                own * (np.abs(errors[0]).mean() / (np.abs(own).mean() or 1) if errors else 1)
            )
        noise = spreads.noise_of(*map(np.hstack, (features, targets, errors)))
        return self._with_growth(noise, np.hstack(targets).max())

    def _with_growth(self, noise: Program, highest: float) -> Program:
        """A rate times an exposure may lie far beyond any prediction that was seen."""
        if self._link is not Link.LOG or not highest > 0:
            return noise
        is_a_sum = self._data.options.exposure or self._data.plan.loss.name == "poisson"
        return spreads.growing(noise, self._data.feature_count, highest, 0.5 if is_a_sum else 1.0)

    def _calibrated(self, steps: Programs, measured: Fused) -> Spread:
        scored = _scored(self._search.held_out, measured)
        errors, rows = self._gauge.errors(scored), scored.rows
        predictions = self._gauge.actual(rows) + errors
        return spreads.calibrated(self._data, steps, rows.features, predictions, errors)


def _scored(judge: Judge, fused: Fused) -> Scored:
    return Scored(judge.rows, fused.residuals(judge))
