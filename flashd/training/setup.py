"""Prepares a job's searches: afresh, from a checkpoint, or as an update of an earlier model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec.structs import replace as with_fields

from flashctl.errors import InvalidInput
from flashctl.table import Table
from flashd.backends.devices import Devices
from flashd.data import splits as splitting
from flashd.data.classes import Class, class_name
from flashd.data.columns import find
from flashd.data.encoding import Encoding
from flashd.data.features import Feature, Mean
from flashd.data.keys import Rank
from flashd.data.splits import Splits
from flashd.model.model import Model
from flashd.staging.forecast.origins import final_splits, trial_splits
from flashd.staging.foundation import Foundation
from flashd.staging.goal import Goal, of_class
from flashd.staging.job_data import JobData
from flashd.staging.legacy import with_fills_of, with_scales_of
from flashd.staging.options import TrainingOptions
from flashd.staging.plan import SAMPLE_ROWS, Plan, learn_encoding, learn_plan
from flashd.staging.table_key import TableKey
from flashd.training import format_1
from flashd.training.checkpoint import Checkpoint, Part
from flashd.training.forecast import Forecast
from flashd.training.holdout import Holdout
from flashd.training.outputs import Outputs
from flashd.training.parts import Posed, first_part, next_part
from flashd.training.scheme import Scheme
from flashd.training.search import Search, SearchState

type _State = SearchState[Any] | None


@dataclass(frozen=True)
class Stored:
    """What a job left, to continue exactly. Its newest model is needed only in format 1."""

    checkpoint: bytes
    model: Model | None = None
    renewed: bool = False  # with the time budget and halting started afresh


@dataclass(frozen=True)
class Earlier:
    """What an update goes on from."""

    served: Model
    checkpoint: bytes | None  # of its job, if the table holds the rows that it learnt from
    unseen_rows: int  # at the table's end, which the served model has not learnt from


@dataclass(frozen=True)
class Expected:
    """For a job that starts afresh: classes that later rows may have."""

    classes: tuple[Class, ...]


type Start = Stored | Earlier | Expected | None


class Setup:
    def __init__(
        self,
        table: Table,
        options: TrainingOptions,
        devices: Devices,
        table_key: TableKey,
        start: Start,
    ) -> None:
        self.table, self.options, self._devices, self._key = table, options, devices, table_key
        if len({find(table, name).name for name in options.targets}) < len(options.targets):
            raise InvalidInput("a target is named twice")
        self.checkpoint, self._before = _opened(start, table, options)
        known, self._states = self.checkpoint.parts, iter(self.checkpoint.searches)
        goals = [each.goal for each in known] or _goals(start, self._before, table, options)
        foundations = [*self.checkpoint.foundations(), *[None] * len(goals)]
        self._features: dict[str, Feature] = {}
        parts, schemes, self.first_row = [], [], table.rows  # that any target learns from
        for at, (goal, foundation) in enumerate(zip(goals, foundations, strict=False)):
            posed = Posed.of(goal, table, options)
            if known:
                parts.append(known[at])
            elif isinstance(start, Earlier):
                before = self._before.parts[at] if self._before.parts else None
                parts.append(next_part(goal, posed, before, start.unseen_rows, bool(foundation)))
            else:
                parts.append(first_part(goal, posed))
            schemes += self._schemes(parts[-1], posed, foundation)
            self.first_row = min(self.first_row, int(posed.rows[0]))
            if not at:  # as the splits are
                self.rows, self.without_target = posed.rows, posed.left_out
        self.checkpoint = replace(self.checkpoint, parts=tuple(parts))
        self.outputs = Outputs(schemes, goals)

    def _schemes(self, part: Part, posed: Posed, foundation: Foundation | None) -> list[Scheme]:
        (table, options, rows, _), rule, classes = posed, part.rule, len(part.goal.classes)
        rank: Rank = (
            format_1.rank(rule, table, rows, options)
            if rule.version == format_1.FORMAT
            else splitting.rank_of(rule, table, rows)
        )
        earlier = self._before.forerunners(part)

        def search(splits: Splits, before: _State) -> Search:
            state = next(self._states, None)
            plan = state.plan if state else self._plan(part, posed, splits, before, foundation)
            data = JobData(table, options, self._devices, self._key, splits, plan, foundation)
            return Search(data, state, before)

        if part.windows:
            share = options.validation_fraction
            parts = [
                final_splits(rank, rows, share, rule.seed),
                *(trial_splits(rank, rows, window, share, rule.seed) for window in part.windows),
            ]
            served, *trials = map(search, parts, earlier, strict=True)
            return [Forecast(served, trials, part.windows)]
        splits = splitting.split_rows(rank, rows, rule, bool(options.test_share))
        if classes <= 2:
            return [Holdout(search(splits, earlier[0]), has_intervals=not classes)]
        states = [next(self._states, None) for _ in range(classes)]
        # Texts' mean targets are those of the largest class. The others have level effects.
        numbers = splitting.numbers(table, options.target, splits.train[:SAMPLE_ROWS])
        largest = int(np.bincount(numbers.astype(np.intp)).argmax())
        if stored := states[largest]:
            plan = stored.plan
        else:
            of_largest = posed._replace(table=of_class(table, options.target, largest))
            before = next(filter(None, earlier), None)
            plan = self._plan(part, of_largest, splits, before, foundation)
        shared = JobData(table, options, self._devices, self._key, splits, plan, foundation)
        names = map(class_name, part.goal.classes)
        return [
            Holdout(
                Search(
                    shared.of_class(at, name, classes, state.plan if state else None), state, before
                ),
                has_intervals=False,
            )
            for at, (name, state, before) in enumerate(zip(names, states, earlier, strict=True))
        ]

    def _plan(
        self,
        part: Part,
        posed: Posed,
        splits: Splits,
        earlier: _State,
        foundation: Foundation | None,
    ) -> Plan:
        (table, options, *_), forecasts = posed, bool(part.windows)
        fold_key = part.rule.together
        if len(part.goal.classes) > 2:  # Each class sees its own target, and all share the folds.
            fold_key = tuple(name for name in fold_key if name != find(table, options.target).name)
        encoding = learn_encoding(table, options, splits, fold_key, forecasts)
        if earlier:
            encoding = with_fills_of(earlier.plan.encoding, encoding, table, splits.train)
        if self.options.more_targets:
            encoding = self._agreed(encoding, options.target)
        if foundation:
            encoding = foundation.beside(encoding)
        plan = learn_plan(table, options, splits, encoding, self._devices.block_bytes, forecasts)
        return with_scales_of(earlier.plan, plan) if earlier else plan

    def _agreed(self, encoding: Encoding, target: str) -> Encoding:
        """A name means the same in all targets' formulas, so a mean is named after its own."""
        return encoding.having(
            with_fields(each, name=f"{each.name}_{target[:40]}")
            if isinstance(each, Mean)
            else self._features.setdefault(each.name, each)
            for each in encoding.features
        )


def _opened(start: Start, table: Table, options: TrainingOptions) -> tuple[Checkpoint, Checkpoint]:
    """The job's own checkpoint, and the one that it takes over from. Either may be empty."""
    empty = Checkpoint(())
    if isinstance(start, Stored):
        if start.checkpoint[0] == format_1.FORMAT:
            assert start.model
            own = format_1.upgraded(start.checkpoint, start.model, table, options)
        else:
            own = Checkpoint.from_bytes(start.checkpoint)
        return own.renewed() if start.renewed else own, empty
    if not isinstance(start, Earlier) or (start.checkpoint or b"\0")[0] == format_1.FORMAT:
        return empty, empty
    if start.checkpoint is None:
        return replace(empty, foundation=start.served.to_json()), empty
    before = Checkpoint.from_bytes(start.checkpoint)
    # One that has learnt from these rows could no longer be judged on them, once they are re-split.
    return replace(empty, foundation=before.foundation * (before.foundation_rmse is None)), before


def _goals(start: Start, before: Checkpoint, table: Table, options: TrainingOptions) -> list[Goal]:
    if isinstance(start, Expected):
        options.check_classes(options.target, len(start.classes))
        return [Goal(options.target, "logistic", start.classes).on(table)]
    if before.parts:
        return [each.goal.on(table) for each in before.parts]
    if not isinstance(start, Earlier):
        return [Goal.of(table, options, target) for target in options.targets]
    losses = (each.loss.name for each in start.served.outputs)
    return [
        Goal(target, loss, start.served.classes).on(table)
        for target, loss in zip(options.targets, losses, strict=False)
    ]
