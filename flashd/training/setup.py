"""Splits a table and prepares a job's searches, afresh or from a checkpoint."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace as with_fields

from flashctl.errors import InvalidInput
from flashctl.table import Table
from flashd.backends.devices import Devices
from flashd.data import splits as splitting
from flashd.data.classes import is_yes_or_no
from flashd.data.columns import find
from flashd.data.encoding import Encoding
from flashd.data.features import Feature, Mean
from flashd.data.keys import Rank
from flashd.data.splits import Splits
from flashd.model.model import Model
from flashd.staging.forecast.origins import choose_windows, final_splits, trial_splits
from flashd.staging.forms import complete_rows
from flashd.staging.goal import Goal, of_class
from flashd.staging.job_data import JobData
from flashd.staging.options import TrainingOptions
from flashd.staging.plan import SAMPLE_ROWS, Plan, learn_encoding, learn_plan
from flashd.training import format_1
from flashd.training.checkpoint import Checkpoint, Part
from flashd.training.forecast import Forecast
from flashd.training.heritage import heritage_of
from flashd.training.holdout import Holdout
from flashd.training.outputs import Outputs
from flashd.training.scheme import Scheme
from flashd.training.search import Search, SearchState

# Up to so many rows, a split would cost a formula more than it could tell of it. Below the second
# number, too few could be held out to show that chains do better.
_FEW_ROWS, _ROWS_FOR_CHAINS = 256, 50


@dataclass(frozen=True)
class Stored:
    """What a job left. Its newest model is needed only beside a checkpoint of format 1."""

    checkpoint: bytes
    model: Model | None = None
    renewed: bool = False  # with the time budget and halting started afresh


class _Posed(NamedTuple):
    """One target's view of the job."""

    table: Table
    options: TrainingOptions
    rows: np.ndarray  # that can be learnt from
    left_out: int

    @staticmethod
    def of(goal: Goal, table: Table, options: TrainingOptions) -> "_Posed":
        table, options = goal.posed(table, options)
        rows, left_out = splitting.usable_rows(
            table, options.target, options.weighing, is_sigma=options.sigma is not None
        )
        complete = rows if options.form is None else complete_rows(table, options, rows)
        return _Posed(table, options, complete, left_out + len(rows) - len(complete))


class Setup:
    """`table_key` names the table's content."""

    def __init__(
        self,
        table: Table,
        options: TrainingOptions,
        devices: Devices,
        table_key: str,
        stored: Stored | None,
    ) -> None:
        self._devices, self._key, self._earlier = devices, table_key, None
        self._has_several_targets = bool(options.more_targets)
        if stored is None:
            self.checkpoint = Checkpoint(())
        elif stored.checkpoint[0] == format_1.FORMAT:
            self.checkpoint = format_1.upgraded(stored.checkpoint, table, options)
            self._earlier = stored.model
        else:
            self.checkpoint = Checkpoint.from_bytes(stored.checkpoint)
        if stored and stored.renewed:
            self.checkpoint = self.checkpoint.renewed()
        if len({find(table, name).name for name in options.targets}) < len(options.targets):
            raise InvalidInput("a target is named twice")
        known, self._states = self.checkpoint.parts, iter(self.checkpoint.searches)
        goals = [each.goal for each in known]
        goals = goals or [Goal.of(table, options, target) for target in options.targets]
        self._features: dict[str, Feature] = {}
        parts, schemes, self.without_target = [], [], 0
        for at, goal in enumerate(goals):
            posed = _Posed.of(goal, table, options)
            parts.append(known[at] if known else _first_part(goal, posed))
            schemes += self._schemes(parts[-1], posed)
            self.without_target = self.without_target if at else posed.left_out  # as the splits
        self.checkpoint = replace(self.checkpoint, parts=tuple(parts))
        self.outputs = Outputs(schemes, goals)

    def _schemes(self, part: Part, posed: _Posed) -> list[Scheme]:
        (table, options, rows, _), rule, classes = posed, part.rule, len(part.goal.classes)
        rank: Rank = (
            format_1.rank(rule, table, rows, options)
            if rule.version == format_1.FORMAT
            else splitting.rank_of(rule, table, rows)
        )
        if part.windows:
            share = options.validation_fraction
            parts = [
                final_splits(rank, rows, share, rule.seed),
                *(trial_splits(rank, rows, window, share, rule.seed) for window in part.windows),
            ]
            served, *trials = (self._search(part, posed, splits) for splits in parts)
            return [Forecast(served, trials, part.windows)]
        splits = splitting.split_rows(rank, rows, rule, bool(options.test_share))
        if classes <= 2:
            return [Holdout(self._search(part, posed, splits), has_intervals=not classes)]
        states = [next(self._states, None) for _ in range(classes)]
        # Texts' mean targets are those of the largest class. The others have level effects.
        numbers = splitting.numbers(table, options.target, splits.train[:SAMPLE_ROWS])
        largest = int(np.bincount(numbers.astype(np.intp)).argmax())
        of_largest = posed._replace(table=of_class(table, options.target, largest))
        plan = self._plan(part, of_largest, splits, states[largest])
        shared = JobData(table, options, self._devices, self._key, splits, plan)
        return [
            Holdout(
                Search(shared.of_class(at, classes, state.plan if state else None), state),
                has_intervals=False,
            )
            for at, state in enumerate(states)
        ]

    def _search(self, part: Part, posed: _Posed, splits: Splits) -> Search:
        state = next(self._states, None)
        plan = self._plan(part, posed, splits, state)
        data = JobData(posed.table, posed.options, self._devices, self._key, splits, plan)
        if self._earlier:
            rmse = self.checkpoint.history[-1].validation_rmse
            return Search(data, None, heritage_of(self._earlier, plan, rmse))
        return Search(data, state)

    def _plan(
        self, part: Part, posed: _Posed, splits: Splits, state: SearchState[Any] | None
    ) -> Plan:
        if state:
            return state.plan
        (table, options, *_), earlier, forecasts = posed, self._earlier, bool(part.windows)
        encoding = learn_encoding(table, options, splits, part.rule.together, forecasts)
        # An equal encoding that is learnt now also has the folds, which a model lacks.
        if earlier and earlier.encoding.features != encoding.features:
            encoding = earlier.encoding
        if self._has_several_targets:
            encoding = self._agreed(encoding, options.target)
        return learn_plan(table, options, splits, encoding, self._devices.block_bytes, forecasts)

    def _agreed(self, encoding: Encoding, target: str) -> Encoding:
        """A name means the same in all targets' formulas, so a mean is named after its own."""
        features = (
            with_fields(each, name=f"{each.name}_{target[:40]}")
            if isinstance(each, Mean)
            else self._features.setdefault(each.name, each)
            for each in encoding.features
        )
        return replace(encoding, features=tuple(features))


def _first_part(goal: Goal, posed: _Posed) -> Part:
    table, options, rows, _ = posed
    is_free = (
        not (options.test_fraction or options.group or options.split_by)
        and options.preset == "auto"
    )
    is_whole = is_free and (bool(options.form) or len(rows) < _ROWS_FOR_CHAINS)
    has_two_values = goal.loss == "logistic" and is_yes_or_no(find(table, goal.target))
    rule = splitting.learn_rule(
        table,
        rows,
        target=options.target,
        seed=options.seed,
        validation_fraction=options.validation_fraction,
        test_fraction=options.test_share,
        group=options.group,
        split_by=options.split_by,
        ignored=(*options.exclude, *filter(None, [options.weighing])),
        holds_out=not is_whole,
        needs_intervals=not goal.classes,
        classes=len(goal.classes) or 2 * has_two_values,
    )
    is_plain = goal.loss == "squared"
    rule = replace(
        rule, learns_from_all=is_whole or (is_free and is_plain and len(rows) <= _FEW_ROWS)
    )
    # A forecast's trend and seasons are fitted by least squares, and heed no constraint.
    is_by_least_squares = is_plain and options.preset == "auto" and not options.is_constrained
    if options.split_by is None or options.form or not is_by_least_squares:
        return Part(goal, rule)
    rank, has_test = splitting.rank_of(rule, table, rows), bool(options.test_share)
    return Part(
        goal, rule, choose_windows(rank, rows, rule.cuts, options.validation_fraction, has_test)
    )
