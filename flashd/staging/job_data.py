"""A search's own view of a raw table: its samples on the host, and its resident blocks."""

import hashlib
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from flashctl.table import Table
from flashd.backends.devices import Devices
from flashd.backends.frame import Frame
from flashd.backends.makeup import Descent, Makeup
from flashd.data.columns import release_pages
from flashd.data.shuffling import scrambled
from flashd.data.splits import Splits, numbers
from flashd.evolution.scoring import Roles
from flashd.fitting.newton import Aim
from flashd.losses.link import Link
from flashd.programs.monotone import Directions
from flashd.programs.primitives import ABS, RAMP
from flashd.programs.program import Program, Programs, call, constant, variable
from flashd.staging.blocks import BlockSource, recipes_of
from flashd.staging.constraints import domain_of, feature_directions
from flashd.staging.foundation import Foundation
from flashd.staging.goal import of_class
from flashd.staging.options import TrainingOptions
from flashd.staging.packing import packed
from flashd.staging.plan import SAMPLE_ROWS, TARGET_ROWS, Plan, plan_for_class
from flashd.staging.rows import Rows, RowSource, Weighing
from flashd.staging.table_key import TableKey

_VALIDATION_ROWS = 65_536  # that steer. The errors reported at the end are over more.
_MEASURED_ROWS = 16_384  # that calibrate intervals, and give the test error while a job runs
_EXTREMES = 4  # at each end
_MOST_BLOCK_ROWS = 2**31 - 2**20  # the kernels count rows in 32 bits


class JobData:
    """Searches that read a table alike share their blocks."""

    def __init__(
        self,
        table: Table,
        options: TrainingOptions,
        devices: Devices,
        table_key: TableKey,
        splits: Splits,
        plan: Plan,
        foundation: Foundation | None = None,
    ) -> None:
        self.options, self.devices, self.splits, self.plan = options, devices, splits, plan
        self.target, self.feature_count = plan.target, len(plan.encoding.features)
        self.loss = plan.loss.at(plan.target.scale)
        numbering = replace(plan.encoding, features=plan.numberings) if plan.numberings else None
        self.source = source = RowSource(
            table,
            plan.encoding,
            options.target,
            Weighing.by(options, plan.usual_weight),
            numbering,
            foundation,
        )
        self.foundation = foundation
        self.founded_on: int | None = 0 if foundation else None  # which of its outputs
        train = splits.train[: source.affordable(SAMPLE_ROWS)]
        reading = (
            plan,
            options.target,
            source.weighing,
            len(splits.train),
            train,
            foundation and foundation.digest,
        )
        self.key = f"{table_key.own}/{hashlib.sha256(packed(reading)).hexdigest()[:12]}"
        self.sampled, self.sample = self._with_extreme_targets(train)
        self.validation = self._held_out(splits.validation, _VALIDATION_ROWS)
        # These are only ever measured on: nothing that a search chooses depends on them.
        most = _MEASURED_ROWS if self.loss.is_squared else _VALIDATION_ROWS
        self.measured = self._held_out(splits.calibration, most)
        self.directions = feature_directions(table, options, plan.encoding)
        self.domain = domain_of(plan.encoding, plan.box.reshape(2, -1))
        other_columns = 3 + len(self.sample.foundation) + len(plan.numberings)
        self._blocks = BlockSource(source, plan.target, self.loss.link, other_columns)
        self._earlier_keys = tuple(f"{each}/" for each in table_key.earlier)
        self._class: int | None = None
        self.classes = 0  # that share these rows
        # Copies of a row say no more than the row does.
        self.copies = 1.0
        if splits.has_copies and options.form is None:
            self.copies = len(train) / len(np.unique(splits.rank(train)))

    def of_class(self, number: int, name: str, classes: int, plan: Plan | None) -> JobData:
        """Where the target numbers classes: for that one against the rest. All share their rows."""
        data, table = copy(self), of_class(self.source.table, self.options.target, number)
        data.source, data._class, data.classes = replace(self.source, table=table), number, classes
        if self.foundation:
            names = [each.name for each in self.foundation.model.outputs]
            data.founded_on = names.index(name) if name in names else None
        data.sample, data.validation, data.measured = (
            rows._replace(target=(rows.target == number) * 1.0)
            for rows in (self.sample, self.validation, self.measured)
        )
        data.plan = plan or plan_for_class(
            self.plan, data.source, self.splits, self.options, data.sample
        )
        data.target, data.loss = data.plan.target, data.plan.loss.at(data.plan.target.scale)
        data._blocks = self._blocks._replace(target=data.target, is_shared=True)
        return data

    def pose(self, frame: Frame, roles: Roles) -> None:
        """Give a frame that was taken from a block this search's own target."""
        if self._class is not None:
            distance = call(ABS, variable(roles.raw_target) - self._class)
            frame.assign(roles.target, call(RAMP, constant(1) - distance))

    def aim(self, rows: Rows) -> Aim:
        return Aim(self.loss, self.target.scale.targets(self.loss.link, rows.target), rows.weights)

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

    def _held_out(self, split: np.ndarray, most: int) -> Rows:
        """A sample of a split, with the rows that belong together side by side."""
        rows = split[: self.source.affordable(most)]
        return self.source.rows(rows[np.argsort(self.splits.rank(rows), kind="stable")])

    def roles(self, inputs: int) -> Roles:
        """In a block of so many inputs."""
        is_weighted = self.options.weighing or self.loss.link is not Link.IDENTITY
        return Roles(inputs, inputs + 2 if is_weighted else None, raw_target=inputs + 1)

    def foundation_score(self, inputs: int) -> Program | None:
        """In a block, and standardised. None if there is nothing to add to."""
        foundation = self.foundation
        if foundation is None or self.founded_on is None or foundation.validation_rmse is not None:
            return None
        return variable(inputs + 3 + self.founded_on) - self.target.centre * bool(self.classes)

    def directions_of(self, inputs: Programs, box: np.ndarray | None = None) -> Directions | None:
        """None without constraints. The features lie in the box, or else anywhere."""
        if not self.directions.any():
            return None
        return Directions.of(inputs, self.domain if box is None else box, self.directions)

    def blocks(self, inputs: int, most_rows: int) -> int:
        row_bytes = 4 * (inputs + self._blocks.other_columns)
        most_rows = min(most_rows, max(1024, self.plan.block_bytes // row_bytes))
        return -(-len(self.splits.train) // most_rows)

    def on_block[T](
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

    def on_rows[T](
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
            block = self._blocks.cells(inputs, rows)
            if 2 * len(rows) > self.source.table.rows:  # the only block, so the table has served
                release_pages(self.source.table)
            return block

        def descent() -> Descent:
            seed = self.options.seed
            recipes = partial(recipes_of, inputs, self.plan.encoding, (seed, rows.itemsize))
            return Descent(
                Makeup(scrambled(rows, seed), cache(recipes)),
                self._earlier_keys,
                lambda at, columns: self._blocks.cells(inputs.take(columns), rows[at]),
            )

        return self.devices.run(f"{self.key}/{name}", build, work, alone=alone, descent=descent)
