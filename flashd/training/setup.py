"""Splits a table and prepares a job's searches, afresh or from a checkpoint."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from flashctl.table import Table
from flashd.backends.devices import Devices
from flashd.data import splits as splitting
from flashd.data.keys import Rank
from flashd.data.splits import Splits
from flashd.model.model import Model
from flashd.staging.forecast.origins import choose_windows, final_splits, trial_splits
from flashd.staging.forms import complete_rows
from flashd.staging.job_data import JobData
from flashd.staging.options import TrainingOptions
from flashd.staging.plan import learn_encoding, learn_plan
from flashd.training import format_1
from flashd.training.checkpoint import Checkpoint
from flashd.training.forecast import Forecast
from flashd.training.heritage import heritage_of
from flashd.training.holdout import Holdout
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
        self._table, self._options, self._devices, self._key = table, options, devices, table_key
        rows, self.without_target = splitting.usable_rows(
            table, options.target, options.weighing, is_sigma=options.sigma is not None
        )
        if options.form is not None:
            usable, rows = len(rows), complete_rows(table, options, rows)
            self.without_target += usable - len(rows)
        self._earlier = None
        if stored is None:
            self.checkpoint = self._first_checkpoint(rows)
        elif stored.checkpoint[0] == format_1.FORMAT:
            self.checkpoint = format_1.upgraded(stored.checkpoint, table, rows, options)
            self._earlier = stored.model
        else:
            self.checkpoint = Checkpoint.from_bytes(stored.checkpoint)
        if stored and stored.renewed:
            self.checkpoint = self.checkpoint.renewed()
        self.scheme = self._scheme(rows)

    def _first_checkpoint(self, rows: np.ndarray) -> Checkpoint:
        options = self._options
        is_free = not (options.test_fraction or options.group or options.split_by)
        learns_from_all = (
            is_free and options.preset == "auto" and (bool(options.form) or len(rows) <= _FEW_ROWS)
        )
        rule = splitting.learn_rule(
            self._table,
            rows,
            target=options.target,
            seed=options.seed,
            validation_fraction=options.validation_fraction,
            test_fraction=options.test_share,
            group=options.group,
            split_by=options.split_by,
            ignored=(*options.exclude, *filter(None, [options.weighing])),
            holds_out=not (learns_from_all and (options.form or len(rows) < _ROWS_FOR_CHAINS)),
        )
        rule = replace(rule, learns_from_all=learns_from_all)
        if options.split_by is None or options.preset != "auto" or options.form:
            return Checkpoint(rule)
        rank, has_test = splitting.rank_of(rule, self._table, rows), bool(options.test_share)
        windows = choose_windows(rank, rows, rule.cuts, options.validation_fraction, has_test)
        return Checkpoint(rule, windows)

    def _scheme(self, rows: np.ndarray) -> Scheme:
        options, rule, windows = self._options, self.checkpoint.rule, self.checkpoint.windows
        rank: Rank = (
            format_1.rank(rule, self._table, rows, options)
            if rule.version == format_1.FORMAT
            else splitting.rank_of(rule, self._table, rows)
        )
        states = self.checkpoint.searches or [None] * (1 + len(windows))
        if not windows:
            splits = splitting.split_rows(rank, rows, rule, bool(options.test_share))
            return Holdout(self._search(splits, states[0]))
        share = options.validation_fraction
        parts = [
            final_splits(rank, rows, share, rule.seed),
            *(trial_splits(rank, rows, window, share, rule.seed) for window in windows),
        ]
        served, *trials = map(self._search, parts, states)
        return Forecast(served, trials, windows)

    def _search(self, splits: Splits, state: SearchState[Any] | None) -> Search:
        table, options, earlier = self._table, self._options, self._earlier
        if state:
            plan = state.plan
        else:
            encoding = learn_encoding(table, options, splits, self.checkpoint.rule.together)
            # An equal encoding that is learnt now also has the folds, which a model lacks.
            if earlier and earlier.encoding.features != encoding.features:
                encoding = earlier.encoding
            forecasts = bool(self.checkpoint.windows)
            plan = learn_plan(
                table, options, splits, encoding, self._devices.block_bytes, forecasts
            )
        data = JobData(table, options, self._devices, self._key, splits, plan)
        if earlier:
            rmse = self.checkpoint.history[-1].validation_rmse
            return Search(data, None, heritage_of(earlier, plan, rmse))
        return Search(data, state)
