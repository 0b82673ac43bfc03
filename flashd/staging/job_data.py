"""A job's own reading of a raw table: its splits, its encoding, and its resident blocks."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from flashctl.table import Table
from flashd.backends.devices import Devices
from flashd.backends.frame import Frame
from flashd.data.columns import release_pages
from flashd.data.encoding import Encoding
from flashd.data.splits import numbers, split_rows
from flashd.evolution.scoring import Layout
from flashd.programs.program import Program
from flashd.programs.reference import evaluate
from flashd.staging.options import TrainingOptions
from flashd.staging.views import centre_and_spread

T = TypeVar("T")

# Jobs that agree on these share their resident blocks.
_SHAPING_OPTIONS = (
    *("target", "seed", "validation_fraction", "test_fraction"),
    *("group", "split_by", "weight", "exclude", "start_from", "functions"),
)
_CHUNK_CELLS = 1 << 20
_SAMPLE_ROWS = 16_384  # for statistics, thresholds and formulas
_VALIDATION_ROWS = 65_536  # that steer. The errors reported at the end are over all rows.


class Rows(NamedTuple):
    """Encoded rows on the host, in float64."""

    features: np.ndarray  # [feature, row]
    target: np.ndarray
    weights: np.ndarray  # about 1 on average

    def take(self, rows: slice | np.ndarray) -> "Rows":
        return Rows(*(np.ascontiguousarray(each[..., rows]) for each in self))


class JobData:
    def __init__(self, table: Table, options: TrainingOptions, devices: Devices, key: str) -> None:
        self.table, self.options, self.devices = table, options, devices
        self.splits = split_rows(
            table,
            target=options.target,
            seed=options.seed,
            validation_fraction=options.validation_fraction,
            test_fraction=options.test_fraction,
            group=options.group,
            split_by=options.split_by,
            weight=options.weight,
        )
        train = self.splits.train
        ignored = (*options.exclude, *filter(None, [options.group]))
        self.encoding = Encoding.learn(
            table, train, target=options.target, weight=options.weight, ignored=ignored
        )
        self.feature_count = len(self.encoding.features)
        self.block_bytes = devices.block_bytes
        reading = [getattr(options, name) for name in _SHAPING_OPTIONS]
        self.key = f"{key}/{hashlib.sha256(repr(reading).encode()).hexdigest()[:12]}"

        many = train[: 64 * _SAMPLE_ROWS]
        weights = numbers(table, options.weight, many) if options.weight else None
        self._unit_weight = 1.0 if weights is None else weights.mean()
        target = numbers(table, options.target, many)
        self.centre, self.spread = centre_and_spread(target, weights)
        self.low, self.high = target.min(), target.max()
        self.sample = self.rows(train[: self.affordable(_SAMPLE_ROWS)], training=True)
        self.validation = self.rows(self.splits.validation[: self.affordable(_VALIDATION_ROWS)])

    def affordable(self, rows: int) -> int:
        """No more rows than make a modest array on a wide table."""
        return min(rows, max(1024, rows * 64 // (self.feature_count + 1)))

    def rows(self, rows: np.ndarray, training: bool = False) -> Rows:
        encode = self.encoding.encode_training if training else self.encoding.encode
        weight = self.options.weight
        weights = numbers(self.table, weight, rows) if weight else np.ones(len(rows))
        target = numbers(self.table, self.options.target, rows)
        return Rows(encode(self.table, rows), target, weights / self._unit_weight)

    def chunks(self, rows: np.ndarray, training: bool = False) -> Iterator[Rows]:
        step = max(256, _CHUNK_CELLS // (self.feature_count + 1))
        return (self.rows(rows[at : at + step], training) for at in range(0, len(rows), step))

    def extremes(self, rows: int) -> np.ndarray:
        """[feature, (least, greatest)] on that many training rows: a sample misses rare values."""
        beyond = self.splits.train[len(self.sample.target) : rows]
        parts = chain([self.sample], self.chunks(beyond, training=True))
        ends = np.array([(part.features.min(axis=1), part.features.max(axis=1)) for part in parts])
        return np.column_stack([ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)])

    def layout(self, inputs: int) -> Layout:
        """A block holds its inputs, then these three columns."""
        return Layout(inputs, inputs + 2 if self.options.weight else None, raw_target=inputs + 1)

    def blocks(self, inputs: int, most_rows: int) -> int:
        most_rows = min(most_rows, max(1024, self.block_bytes // (4 * (inputs + 3))))
        return -(-len(self.splits.train) // most_rows)

    def on_block(
        self,
        view: str,
        inputs: Sequence[Program],
        turn: int,
        work: Callable[[Frame], T],
        *,
        most_rows: int = 2**31 - 2**20,
        alone: bool = False,
    ) -> T:
        """Do some work on the training rows, or, if they are too many, on the turn's block."""
        blocks = self.blocks(len(inputs), most_rows)
        rows = np.array_split(self.splits.train, blocks)[turn % blocks]
        return self.on_rows(f"{view}/{turn % blocks}-of-{blocks}", inputs, rows, work, alone=alone)

    def on_rows(
        self,
        name: str,
        inputs: Sequence[Program],
        rows: np.ndarray,
        work: Callable[[Frame], T],
        *,
        alone: bool = False,
    ) -> T:
        """Do some work on a device that holds those inputs at those rows, under that name."""

        def build() -> np.ndarray:
            block, at = np.empty((len(inputs) + 3, len(rows)), np.float32), 0
            for features, target, weights in self.chunks(rows, training=True):
                into, at = block[:, at : at + len(target)], at + len(target)
                with np.errstate(over="ignore"):
                    for column, program in enumerate(inputs):
                        into[column] = evaluate(program, features)
                    into[-3:] = (target - self.centre) / self.spread, target, weights
            if 2 * len(rows) > self.table.rows:  # the only block, so the table has served
                release_pages(self.table)
            return block

        return self.devices.run(f"{self.key}/{name}", build, work, alone=alone)
