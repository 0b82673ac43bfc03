"""A job's ensemble: hands out instances, takes in their outcomes, and keeps the job's record."""

from dataclasses import dataclass, replace

import numpy as np

from flashd.data.splits import describe
from flashd.learners.learner import Outcome
from flashd.model.model import Choice, Model
from flashd.training.checkpoint import Checkpoint
from flashd.training.executor import Task
from flashd.training.scheme import Result
from flashd.training.setup import Setup
from flashd.training.summary import Fusion, Share, StopReason, Summary

_MOST_AHEAD = 256
_PLOTTED_ROWS = 1000
_FORECAST_NOTE = (
    "; errors are those of models that saw only earlier rows, and the served model learns from all"
)


@dataclass(frozen=True)
class Snapshot:
    model: Model
    summary: Summary
    progress: Checkpoint

    def checkpoint(self) -> bytes:
        return self.progress.to_bytes()


class Ensemble:
    """One thread at a time may use it."""

    def __init__(self, setup: Setup) -> None:
        self._scheme, self.progress = setup.scheme, setup.checkpoint
        self._main = main = self._scheme.searches[0]
        self.learners = [search.learner for search in self._scheme.searches]
        # An instance that an earlier version ran belongs to no search.
        self._first = self.progress.instances - sum(s.state.turns for s in self._scheme.searches)
        self.summary = Summary(
            main.data.source.table.rows,
            *self._scheme.counts,
            rows_without_target=setup.without_target,
            split=describe(self.progress.rule) + _FORECAST_NOTE * bool(self.progress.windows),
            columns=main.data.plan.encoding.notes,
        )
        self._record_states()
        self._summarise()

    @property
    def lookahead(self) -> int:
        """How many instances can be planned now, from the next one to be absorbed on."""
        for ahead in range(_MOST_AHEAD):
            number, turn = self._turn(self.progress.instances + ahead)
            search = self._scheme.searches[number]
            if search.learner.waits_for(turn) > search.state.turns:
                return ahead
        return _MOST_AHEAD

    def task(self, index: int, alone: bool) -> Task:
        number, turn = self._turn(index)
        search = self._scheme.searches[number]
        return Task(index, number, search.learner.plan(search.state.learner, turn), alone)

    def absorb(self, outcome: Outcome, seconds: float) -> Snapshot:
        index = self.progress.instances
        self._scheme.searches[self._turn(index)[0]].absorb(outcome)
        result = self._scheme.result(is_last=False)
        fusion = Fusion(index + 1, seconds, result.validation_rmse, result.test_rmse)
        self.progress = replace(self.progress, history=(*self.progress.history, fusion))
        return self._snapshot(result)

    def halted(self) -> bool:
        """An exact model waits until every search has had its say, or the errors would be stale."""
        main, *others = self._scheme.searches
        if not main.halted():
            return False
        patience = main.learner.least_instances
        return main.state.turns >= patience or all(search.halted() for search in others)

    def finish(self, reason: StopReason) -> Snapshot:
        result = self._scheme.result(is_last=True)
        plotted = np.unique(np.linspace(0, len(result.actual) - 1, _PLOTTED_ROWS).astype(np.intp))
        self.summary = replace(
            self.summary,
            stop_reason=reason,
            importances=result.importances,
            best=result.model.described(choice=Choice(best=True)),
            serves_best=result.model.serves_best,
            actual=tuple(result.actual[plotted].tolist()),
            predicted=tuple(result.predicted[plotted].tolist()),
        )
        return self._snapshot(result)

    def _turn(self, index: int) -> tuple[int, int]:
        """An instance's search, and how many of that search's instances come before it."""
        turns = self._scheme.turns
        rounds, place = divmod(index - self._first, len(turns))
        number = turns[place]
        return number, rounds * turns.count(number) + turns[:place].count(number)

    def _record_states(self) -> None:
        states = tuple(search.state for search in self._scheme.searches)
        self.progress = replace(self.progress, searches=states)

    def _snapshot(self, result: Result) -> Snapshot:
        self._record_states()
        self._summarise()
        self.summary = replace(
            self.summary,
            validation_rmse=float(result.validation_rmse),
            test_rmse=result.test_rmse and float(result.test_rmse),
            weights=tuple(Share(str(name), share) for name, share in result.weights),
        )
        return Snapshot(result.model, self.summary, self.progress)

    def _summarise(self) -> None:
        history, data = self.progress.history, self._main.data
        self.summary = replace(
            self.summary,
            devices=tuple(data.devices.holding(data.key)) or self.summary.devices,
            instances=len(history),
            seconds=self.progress.seconds,
            validation_rmse=history[-1].validation_rmse if history else None,
            test_rmse=history[-1].test_rmse if history else None,
            history=history,
        )
