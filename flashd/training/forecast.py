"""The scheme for rows in order of time.

The served search learns from all the rows. Smaller ones, the trials, each learn from the rows
before an origin and forecast those after it. They say how far to trust each way of forecasting,
and they give the errors and the intervals.
"""

from collections.abc import Sequence

import numpy as np

from flashd.fusion.members import Assembly, Member
from flashd.model.model import Formula, Model, Output, calibrate
from flashd.programs.program import Programs, variable
from flashd.staging.forecast import ways
from flashd.staging.forecast.origins import Window
from flashd.training import assessment
from flashd.training.scheme import Errors, Result, RowCounts, Scheme
from flashd.training.search import Search
from flashd.training.summary import Share
from flashd.training.trial import Trial
from flashd.training.verdict import Answers

_AS_GOOD = 1.05  # formulas within this factor of the blend's error in the trials may stand alone


class Forecast(Scheme):
    def __init__(self, served: Search, trials: Sequence[Search], windows: Sequence[Window]) -> None:
        self.searches, self._served, self._data = [served, *trials], served, served.data
        # The served search gets half of the work, and the latest trial comes first.
        self.turns = tuple(turn for trial in range(len(trials), 0, -1) for turn in (0, trial))
        self._unit = served.data.target.spread
        self._trials = [
            Trial(search, window.is_test, self._unit)
            for search, window in zip(trials, windows, strict=True)
        ]
        test = sum(trial.rows for trial in self._trials if trial.is_test)
        validation = sum(trial.rows for trial in self._trials) - test
        rows = len(served.data.splits.train) + len(served.data.splits.validation)
        self.counts = RowCounts(rows - validation - test, validation, test)
        self._formulas: dict[tuple[Member, ...], Formula] = {}

    def result(self, is_last: bool) -> Result:
        search, data, trials = self._served, self._data, self._trials
        for trial in trials:
            trial.update(is_last)
        errors = [trial.errors() for trial in trials]
        trust = ways.trust(errors)
        # A window is forecast with the weights that those before it gave. The first has none before
        # it, and is never a test window, so it takes those of the others.
        misses = [
            ways.trust(errors[:at] or errors[1:]) @ trial.misses for at, trial in enumerate(trials)
        ]
        one_formula = search.simplest and (search.is_exact or self._formulas_do_as_well(trust))
        fused = search.chosen if one_formula else search.fusion(None)
        refitted = search.refitted(*fused.members, *search.state.front) if is_last else {}
        encoding, steps = search.assembled(fused.replacing(refitted))
        if one_formula:
            weights = fused.candidates
            misses = [
                blended if trial.simplest_misses is None else trial.simplest_misses
                for trial, blended in zip(trials, misses, strict=True)
            ]
        else:
            weights = tuple(zip(ways.Way, trust.tolist(), strict=True))
            chains = variable(len(encoding.features) + steps.number - 1)
            forecasts = ways.forecasts(chains, data.plan.trend, data.target.never_negative)
            steps = Programs.joined([steps, Programs.of([ways.blend(forecasts, trust)])])
        front = self._front(refitted)
        output = Output(
            data.options.target,
            steps,
            front,
            self._widest(misses),
            scale=data.target.scale,
            never_negative=data.target.never_negative,
            best=search.state.front.index(search.recommended),
            serves_best=bool(one_formula) and fused.members == (search.recommended,),
        )
        importances = assessment.importances(data, Assembly(encoding, steps)) if is_last else ()
        return Result(
            Model((output.name,), encoding, (output,)),
            Errors(self._rmse(misses, of_test=False) or 0.0),
            Errors(self._rmse(misses, of_test=True)),
            tuple(Share(str(name), share) for name, share in weights),
            importances=importances,
            answers=(self._answers(misses),) if is_last else (),
        )

    def _answers(self, misses: Sequence[np.ndarray]) -> Answers:
        """Of the windows that give its error."""
        has_tests = self._trials[-1].is_test
        trials = [each for each in self._trials if each.is_test == has_tests]
        actual = np.concatenate([each.actual for each in trials])
        lines = [t.search.linear for t in trials]
        linear = [trial.misses_of(line) for trial, line in zip(trials, lines, strict=True) if line]
        return Answers(
            np.concatenate([each.places for each in trials]),
            actual + np.concatenate(misses[-len(trials) :]) * self._unit,
            linear=actual + np.concatenate(linear) * self._unit if all(lines) else None,
            first_fair=len(actual) - len(trials[-1].actual),
        )

    def _formulas_do_as_well(self, trust: np.ndarray) -> bool:
        ratios = [
            np.inf
            if trial.simplest_misses is None
            else trial.rmse(trial.simplest_misses) / (trial.rmse(trust @ trial.misses) + 1e-100)
            for trial in self._trials
        ]
        return bool(np.mean(ratios) <= _AS_GOOD)

    def _rmse(self, misses: Sequence[np.ndarray], of_test: bool) -> float | None:
        """Over the test windows, or over the others, if there are any."""
        if not any(rows := [each.rows * (each.is_test == of_test) for each in self._trials]):
            return None
        errors = np.array(list(map(Trial.rmse, self._trials, misses, strict=True)))
        return self._unit * float(np.sqrt(np.average(errors**2, weights=rows)))

    def _widest(self, misses: Sequence[np.ndarray]) -> np.ndarray:
        """Errors that calibrate each interval by the window in which it had to be widest.

        A window's rows share their luck, so the windows are only a few draws of what may come.
        """
        count = len(calibrate(np.concatenate(misses)))
        levels = np.arange(1, count + 1) / count
        quantiles = [np.sort(np.abs(own))[(levels * len(own) - 0.5).astype(int)] for own in misses]
        return self._unit * np.max(quantiles, axis=0)

    def _front(self, refitted: dict[Member, Member]) -> tuple[Formula, ...]:
        keys = [
            (found, refitted.get(found, found), *(trial.peer_of(found) for trial in self._trials))
            for found in self._served.state.front
        ]
        self._formulas = {key: self._formulas.get(key) or self._formula(*key) for key in keys}
        return tuple(self._formulas.values())

    def _formula(self, found: Member, served: Member, *peers: Member) -> Formula:
        """Its forecasts are measured by those of its peer in each trial."""
        misses = list(map(Trial.misses_of, self._trials, peers, strict=True))
        validation_rmse = self._unit * self._served.learner.validation.error(found)
        test_rmse = self._rmse(misses, of_test=True)
        errors, statement = self._widest(misses), self._served.statement(served)
        return Formula(
            served.program, served.size, validation_rmse, test_rmse, errors, None, statement
        )
