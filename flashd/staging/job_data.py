"""A search's own view of a raw table: its samples on the host, and its resident blocks."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from flashctl.table import Table
from flashd.backends.devices import Devices
from flashd.backends.frame import Frame
from flashd.data.columns import release_pages
from flashd.data.splits import Splits, numbers
from flashd.evolution.scoring import Roles
from flashd.programs.program import Programs
from flashd.programs.reference import evaluate_all
from flashd.staging.options import TrainingOptions
from flashd.staging.packing import packed
from flashd.staging.plan import SAMPLE_ROWS, TARGET_ROWS, Plan
from flashd.staging.rows import Rows, RowSource, Weighing

T = TypeVar("T")

_VALIDATION_ROWS = 65_536  # that steer. The errors reported at the end are over all rows.
_EXTREMES = 4  # at each end
_MOST_BLOCK_ROWS = 2**31 - 2**20  # the kernels count rows in 32 bits


class JobData:
    """`table_key` names the table's content. Searches that read it alike share their blocks."""

    def __init__(
        self,
        table: Table,
        options: TrainingOptions,
        devices: Devices,
        table_key: str,
        splits: Splits,
        plan: Plan,
    ) -> None:
        self.options, self.devices, self.splits, self.plan = options, devices, splits, plan
        self.target, self.feature_count = plan.target, len(plan.encoding.features)
        numbering = replace(plan.encoding, features=plan.numberings) if plan.numberings else None
        self.source = source = RowSource(
            table, plan.encoding, options.target, Weighing.by(options, plan.usual_weight), numbering
        )
        train = splits.train[: source.affordable(SAMPLE_ROWS)]
        reading = (plan, options.target, source.weighing, len(splits.train), train)
        self.key = f"{table_key}/{hashlib.sha256(packed(reading)).hexdigest()[:12]}"
        self.sampled, self.sample = self._with_extreme_targets(train)
        self.validation = self.held_out(splits.validation, _VALIDATION_ROWS)
        # Copies of a row say no more than the row does.
        self.copies = 1.0
        if splits.has_copies and options.form is None:
            self.copies = len(train) / len(np.unique(splits.rank(train)))

    def _with_extreme_targets(self, sampled: np.ndarray) -> tuple[np.ndarray, Rows]:
        """A sample would miss a few huge targets, and a formula that misses them would seem exact.

        So they come first, each with the weight of its chance to be sampled.
        """
        rest = self.splits.train[len(sampled) // 2 : TARGET_ROWS]
        if len(self.splits.train) <= SAMPLE_ROWS // 2 and len(sampled) == len(self.splits.train):
            return sampled, self.source.rows(sampled, training=True)
        targets = numbers(self.source.table, self.options.target, rest)
        places = np.argpartition(targets, [_EXTREMES, -_EXTREMES])
        sampled = np.concatenate([rest[places[:_EXTREMES]], rest[places[-_EXTREMES:]], sampled])
        rows = self.source.rows(sampled, training=True)
        rows.weights[: 2 * _EXTREMES] *= min(1, len(sampled) / len(rest) / 4)
        return sampled, rows

    @cached_property
    def all_rows(self) -> Rows:
        """Of a table that is learnt from whole; or, of a large one, a sample."""
        splits = self.splits
        if splits.is_whole:
            return self.sample
        rows = np.concatenate([splits.train, splits.validation, splits.calibration])
        return self.source.rows(rows, training=True)

    def held_out(self, split: np.ndarray, most: int) -> Rows:
        """A sample of a split, with the rows that belong together side by side."""
        rows = split[: self.source.affordable(most)]
        return self.source.rows(rows[np.argsort(self.splits.rank(rows), kind="stable")])

    def roles(self, inputs: int) -> Roles:
        """A block holds its inputs, then these three columns, then the plan's numbered ones."""
        return Roles(inputs, inputs + 2 if self.options.weighing else None, raw_target=inputs + 1)

    def blocks(self, inputs: int, most_rows: int) -> int:
        most_rows = min(
            most_rows,
            max(1024, self.plan.block_bytes // (4 * (inputs + 3 + len(self.plan.numberings)))),
        )
        return -(-len(self.splits.train) // most_rows)

    def on_block(
        self,
        view: str,
        inputs: Programs,
        turn: int,
        work: Callable[[Frame], T],
        *,
        most_rows: int = _MOST_BLOCK_ROWS,
        alone: bool = False,
    ) -> T:
        """Do some work on the training rows, or, if they are too many, on the turn's block."""
        blocks = self.blocks(inputs.number, most_rows)
        rows = np.array_split(self.splits.train, blocks)[turn % blocks]
        return self.on_rows(f"{view}/{turn % blocks}-of-{blocks}", inputs, rows, work, alone=alone)

    def on_rows(
        self,
        name: str,
        inputs: Programs,
        rows: np.ndarray,
        work: Callable[[Frame], T],
        *,
        alone: bool = False,
    ) -> T:
        """Do some work on a device that holds those inputs at those rows, under that name."""

        def build() -> np.ndarray:
            first = inputs.number
            block, at = np.empty((first + 3 + len(self.plan.numberings), len(rows)), np.float32), 0
            for features, target, weights, levels in self.source.chunks(rows, training=True):
                into, at = block[:, at : at + len(target)], at + len(target)
                centred = (target - self.target.centre) / self.target.spread
                with np.errstate(over="ignore"):
                    evaluate_all(inputs, features, out=into[:first])
                    into[first:] = centred, target, weights, *levels
            if 2 * len(rows) > self.source.table.rows:  # the only block, so the table has served
                release_pages(self.source.table)
            return block

        return self.devices.run(f"{self.key}/{name}", build, work, alone=alone)
