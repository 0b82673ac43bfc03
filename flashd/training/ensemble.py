"""A job's ensemble: takes in one outcome after another, and says when it has learnt enough."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from flashd.backends.code import assemble
from flashd.fusion.front import formula_member, pareto_front
from flashd.fusion.halting import has_learnt
from flashd.fusion.members import Judge, Member, root_mean_square, steps_of
from flashd.fusion.mixing import Fused, fuse
from flashd.learners.auto import AutoLearner
from flashd.learners.instance import Clock, Instance
from flashd.learners.learner import Learner, MeanLearner, Outcome
from flashd.learners.paper import PaperLearner
from flashd.model.model import Formula, Model, calibrate
from flashd.programs.program import constant
from flashd.staging.job_data import JobData
from flashd.training import assessment
from flashd.training.checkpoint import Checkpoint
from flashd.training.summary import Fusion, Share, StopReason, Summary

_CALIBRATION_ROWS = 16_384
_PLOTTED_ROWS = 1000


@dataclass(frozen=True)
class Snapshot:
    model: Model
    summary: Summary
    progress: Checkpoint[Any]

    def checkpoint(self) -> bytes:
        return self.progress.to_bytes()


class Ensemble:
    """One thread at a time may use it."""

    def __init__(self, data: JobData, checkpoint: bytes | None, renewed: bool) -> None:
        self._data, splits = data, data.splits
        kind: type[Learner[Any]] = AutoLearner if data.options.preset == "auto" else PaperLearner
        kind = kind if data.feature_count else MeanLearner
        self.learner: Learner[Any] = kind(data)
        # These rows are only ever measured on: nothing that is chosen depends on them.
        held_out = data.rows(splits.calibration[: data.affordable(_CALIBRATION_ROWS)])
        self._held_out = Judge(data, held_out, self.learner.inputs)
        self._formulas: dict[Member, Formula] = {}
        if checkpoint is None:
            mean = formula_member("mean", constant(data.centre))
            self.progress = Checkpoint(self.learner.start(), data.block_bytes, (mean,))
        else:
            stored = Checkpoint.from_bytes(checkpoint, kind.state_type)
            self.progress = stored.renewed() if renewed else stored
            data.block_bytes = stored.block_bytes
        self.summary = Summary(
            rows=data.table.rows,
            train_rows=len(splits.train),
            validation_rows=len(splits.validation),
            test_rows=len(splits.test),
            rows_without_target=splits.without_target,
            split=splits.description,
            columns=data.encoding.notes,
        )
        self._summarise()

    def absorb(self, outcome: Outcome, seconds: float) -> Snapshot:
        learner, before = self.learner, self.progress
        formulas = [*before.front, *outcome.formulas]
        self.progress = replace(
            before,
            learner=learner.absorb(before.learner, before.instances, outcome.learnt),
            front=tuple(pareto_front(formulas, lambda member: member.size, learner.judge.error)),
        )
        fused = self._fuse(before.instances)
        error = self._data.spread * np.sqrt(fused.block_errors.sum() / self._validation_rows)
        test_rmse = self._test_rmse(fused.members, fused.weights)
        self.progress = replace(
            self.progress,
            history=(
                *before.history,
                Fusion(before.instances + 1, seconds, float(error), test_rmse),
            ),
            block_errors=(*before.block_errors, fused.block_errors),
        )
        self._summarise(weights=tuple(Share(*each) for each in fused.candidates))
        return Snapshot(self._model(fused, fused), self.summary, self.progress)

    def halted(self) -> bool:
        learner, progress = self.learner, self.progress
        if not progress.block_errors:
            return False
        return has_learnt(
            progress.block_errors, self._validation_rows, learner.least_instances
        ) and not learner.still_searching(progress.learner, progress.front)

    def finish(self, reason: StopReason) -> Snapshot:
        data, progress = self._data, self.progress
        fused = self._fuse(progress.instances - 1)
        instance = Instance.numbered(progress.instances, data.options, Clock())
        refitted = self.learner.refitted(progress.learner, fused.members, instance)
        served = replace(fused, members=tuple(refitted))
        # Without a test split the refit has used every row, so held-out errors must predate it.
        has_test = len(data.splits.test) > 0
        judged, plotted = (served, self._held_out) if has_test else (fused, self.learner.judge)
        model = self._model(served, judged)
        code = assemble(model.steps)
        validation_rmse = progress.history[-1].validation_rmse
        if len(data.splits.validation) > self._validation_rows and served.members == fused.members:
            validation_rmse = assessment.rmse(data, code, data.splits.validation)
        test_rmse = self._test_rmse(served.members, served.weights)
        if len(data.splits.test) > len(self._held_out.rows.target):
            test_rmse = assessment.rmse(data, code, data.splits.test)
        actual = plotted.rows.target[:_PLOTTED_ROWS]
        self._summarise(
            stop_reason=reason,
            weights=tuple(Share(*each) for each in fused.candidates),
            importances=assessment.importances(data, model.steps, code),
            actual=tuple(actual.tolist()),
            predicted=tuple((actual + self._errors(plotted, judged)[:_PLOTTED_ROWS]).tolist()),
        )
        self.summary = replace(self.summary, validation_rmse=validation_rmse, test_rmse=test_rmse)
        return Snapshot(model, self.summary, progress)

    @property
    def _validation_rows(self) -> int:
        return len(self._data.validation.target)

    def _fuse(self, index: int) -> Fused:
        members, alike = self.learner.members(self.progress.learner, self.progress.front)
        rng = np.random.default_rng([self._data.options.seed, index, 1])
        return fuse(members, alike, self.learner.judge, rng)

    def _errors(self, judge: Judge, fused: Fused) -> np.ndarray:
        residuals = np.array([judge.residuals(member) for member in fused.members])
        return fused.weights @ residuals * self._data.spread

    def _test_rmse(self, members: tuple[Member, ...], weights: np.ndarray) -> float | None:
        if not len(self._data.splits.test):
            return None
        residuals = weights @ self._held_out.weighted_residuals(members)
        return float(self._data.spread * root_mean_square(residuals))

    def _formula(self, member: Member) -> Formula:
        spread = self._data.spread
        return self._formulas.get(member) or Formula(
            member.program,
            member.size,
            float(spread * self.learner.judge.error(member)),
            self._test_rmse((member,), np.ones(1)),
            calibrate(spread * self._held_out.residuals(member)),
        )

    def _model(self, served: Fused, calibrated: Fused) -> Model:
        data = self._data
        self._formulas = {member: self._formula(member) for member in self.progress.front}
        return Model(
            data.options.target,
            data.encoding,
            steps_of(served.members, served.weights, data.feature_count, self.learner.inputs),
            tuple(self._formulas.values()),
            calibrate(self._errors(self._held_out, calibrated)),
        )

    def _summarise(self, **changes: Any) -> None:
        history = self.progress.history
        self.summary = replace(
            self.summary,
            devices=tuple(self._data.devices.holding(self._data.key)) or self.summary.devices,
            instances=len(history),
            seconds=self.progress.seconds,
            validation_rmse=history[-1].validation_rmse if history else None,
            test_rmse=history[-1].test_rmse if history else None,
            history=history,
            **changes,
        )
