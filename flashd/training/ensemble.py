"""A job's ensemble: hands out instances, takes in their outcomes, and keeps the job's record."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat

from flashd.data.classes import class_name
from flashd.data.splits import describe
from flashd.learners.learner import Outcome
from flashd.model.model import Choice, Model
from flashd.training.checkpoint import Checkpoint
from flashd.training.executor import Task
from flashd.training.portrait import Portrait
from flashd.training.scheme import Result
from flashd.training.setup import Setup
from flashd.training.standing import points_of, standing_of
from flashd.training.summary import Fusion, OutputSummary, StopReason, Summary
from flashd.training.verdict import Verdict, verdict_of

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
        self._outputs, self.progress = setup.outputs, setup.checkpoint
        self._searches, parts = setup.outputs.searches, setup.checkpoint.parts
        self._data = data = self._searches[0].data
        self.learners = [search.learner for search in self._searches]
        losses = {each.data.plan.loss.measure for each in self._searches}
        self.summary = Summary(
            data.source.table.rows,
            *self._outputs.schemes[0].counts,
            rows_without_target=setup.without_target,
            split=describe(parts[0].rule) + _FORECAST_NOTE * bool(parts[0].windows),
            columns=data.plan.encoding.notes,
            loss="" if data.loss.is_squared or len(losses) > 1 else losses.pop(),
            classes=tuple(map(class_name, parts[0].goal.classes)),
        )
        self._table = setup.table
        self._last: Result | None = None
        self._portrait = Portrait(setup.table, setup.options, data.plan.encoding, setup.rows)
        self._record()

    def ready(self) -> Iterator[int]:
        """The instances that can be planned now, from the next one to be absorbed on."""
        upcoming = self.progress.rota.instances(self._outputs)
        for index, (number, turn) in enumerate(upcoming, self.progress.instances):
            search = self._searches[number]
            if search.learner.waits_for(turn) <= search.state.turns:
                yield index

    @property
    def has_halted(self) -> bool:
        return len(self.progress.rota.resting) == len(self._outputs.schemes)

    def task(self, index: int, alone: bool) -> Task:
        number, turn = self._instance(index)
        search = self._searches[number]
        return Task(index, number, search.learner.plan(search.state.learner, turn), alone)

    def absorb(self, outcome: Outcome, seconds: float) -> Snapshot:
        index = self.progress.instances
        number, _ = self._instance(index)
        self._searches[number].absorb(outcome)
        result = self._outputs.result(owner := self._outputs.owners[number])
        validation, test = result.validation, result.test
        fusion = Fusion(
            index + 1, seconds, validation.rmse or 0.0, test.rmse, validation.loss, test.loss
        )
        self.progress = replace(
            self.progress,
            history=(*self.progress.history, fusion),
            rota=self.progress.rota.advanced(owner, self._outputs.schemes[owner].halted()),
        )
        return self._snapshot(result)

    def finish(self, reason: StopReason) -> Snapshot:
        result, best = self._outputs.last_result(), Choice(best=True)
        result = result._replace(model=self._portrait.of(result.model, self.summary))
        points = points_of(result.model, result.answers, self._table)
        outputs = [
            OutputSummary(
                model.outputs[0].name,
                model.described(choice=best),
                model.outputs[0].serves_best,
                own.validation.rmse,
                own.test.rmse,
                own.measures,
                *own_points,
            )
            for model, own, own_points in zip(
                result.model.each_output(),
                self._outputs.parts.values(),
                chain(points, repeat(())),
                strict=False,
            )
        ]
        self.summary = replace(
            self.summary,
            stop_reason=reason,
            importances=result.importances,
            best=result.model.described(choice=best) if outputs[1:] else outputs[0].best,
            serves_best=all(each.serves_best for each in outputs),
            actual=points[0][0],
            predicted=points[0][1],
            measures=result.measures,
            outputs=tuple(outputs) if outputs[1:] else (),
            notes=result.notes,
            standings=tuple(
                standing_of(result.model, at, each, self._table)
                for at, each in enumerate(result.answers)
            ),
            **self._portrait.rows_to_plot(result.model, result.answers[0]),
        )
        snapshot = self._snapshot(result)
        self._last = result._replace(model=snapshot.model)
        return snapshot

    def verdict(self, served: Model, unseen_rows: int) -> Verdict:
        """Once finished. The served model has not seen so many of the table's last rows."""
        assert self._last
        seen = max(self._table.rows - unseen_rows, 0)
        fair = [
            answers if answers.are_test_rows and seen >= part.ruled_rows else answers.from_row(seen)
            for answers, part in zip(self._last.answers, self.progress.parts, strict=True)
        ]
        return verdict_of(self._last.model, fair, served, self._table)

    def _instance(self, index: int) -> tuple[int, int]:
        instances = self.progress.rota.instances(self._outputs)
        return next(islice(instances, index - self.progress.instances, None))

    def _snapshot(self, result: Result) -> Snapshot:
        self._record()
        self.summary = replace(
            self.summary,
            validation_rmse=result.validation.rmse,
            test_rmse=result.test.rmse,
            validation_loss=result.validation.loss,
            test_loss=result.test.loss,
            weights=result.weights,
        )
        return Snapshot(self._portrait.of(result.model, self.summary), self.summary, self.progress)

    def _record(self) -> None:
        history, data = self.progress.history, self._data
        self.progress = replace(
            self.progress,
            searches=tuple(search.state for search in self._searches),
            rota=self.progress.rota.filled(self._outputs, data.options.width),
        )
        self.summary = replace(
            self.summary,
            devices=tuple(data.devices.holding(data.key)) or self.summary.devices,
            history=history,
            **(vars(history[-1]) if history else {}),
        )
