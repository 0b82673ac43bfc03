"""From a raw table to finite numbers in the user's own units."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile

import numpy as np

from flashctl.errors import InvalidInput
from flashctl.frames import match_columns
from flashctl.literals.numbers import blanked
from flashctl.table import UNKNOWN, Column, Kind, Reading, Table
from flashd.data.choice import choose_features
from flashd.data.columns import RowIndex, chunks, find, gather, transpose
from flashd.data.features import Feature, Mean, Value, known_texts
from flashd.data.kinds import Input
from flashd.data.levels import folds_of

__all__ = ["Encoding", "Feature"]

_ALL = slice(None)
_FEW_CELLS = 2**14  # up to here, the number of NumPy calls is all that matters


@dataclass(frozen=True)
class Encoding:
    schema: tuple[tuple[str, Kind], ...]  # the input columns, unused ones too
    features: tuple[Feature, ...]
    notes: tuple[tuple[str, str], ...] = ()  # how each column is used, in words
    # By column, the means that leave out each fold. Only training needs them.
    folds: dict[str, tuple[Mean, ...]] = field(default_factory=dict, compare=False, repr=False)
    # By text column, the folded texts that training held in several spellings, which are told
    # apart. A column with no entry, as in a file of version 1, tells all its spellings apart.
    contested: dict[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    readings: dict[str, Reading] = field(default_factory=dict, hash=False)  # those that are known
    missing: tuple[str, ...] = ()  # cells that mean missing, besides NA and its like
    fold_key: tuple[str, ...] = field(default=(), compare=False)  # rows alike in it share a fold

    @staticmethod
    def learn(
        table: Table,
        rows: np.ndarray,
        *,
        target: str,
        weight: str | None = None,
        ignored: Sequence[str] = (),
        fold_key: tuple[str, ...] = (),
    ) -> Encoding:
        """Learn from those rows alone. The target, the weight and `ignored` are no inputs."""
        targets = find(table, target)
        weights = find(table, weight) if weight is not None else None
        others = {find(table, name).name for name in ignored}
        others |= {column.name for column in (targets, weights) if column}
        inputs = [column for column in table.columns if column.name not in others]
        if not inputs:
            raise InvalidInput(f"no column is left to predict {target!r} from")
        schema = tuple((column.name, column.kind) for column in inputs)
        readings = {each.name: each.reading for each in inputs if each.reading != UNKNOWN}
        choice = choose_features(
            inputs, rows, targets, weights, [find(table, name) for name in fold_key]
        )
        return Encoding(schema, *choice, readings, table.missing, fold_key)

    def only(self, features: Sequence[int]) -> Encoding:
        """The encoding that makes just those features."""
        return self.having(self.features[index] for index in features)

    def having(self, features: Iterable[Feature]) -> Encoding:
        return replace(self, features=tuple(features))

    def contesting(self, more: Mapping[str, tuple[str, ...]]) -> Encoding:
        """One that also tells the spellings of those texts apart."""
        merged = {
            name: (*sorted({*texts, *self.contested.get(name, ())}),)
            for name, texts in more.items()
        }
        return replace(self, contested=self.contested | merged)

    @cached_property
    def inputs(self) -> dict[str, Input]:
        """How each column is read, in the schema's order."""
        features, inputs = defaultdict(list), {}
        for feature in self.features:
            features[feature.column].append(feature)
        for name, kind in self.schema:
            how, known = self.readings.get(name, UNKNOWN), known_texts(features[name])
            inputs[name] = Input.of(name, kind, how, self.missing, known, self.contested.get(name))
        return inputs

    def encode(self, table: Table, rows: RowIndex = _ALL) -> np.ndarray:
        """The features as float64 [feature, row]. Columns are matched by name."""
        return self._encode(self._matched(table), rows, None)

    def encode_training(self, table: Table, rows: RowIndex = _ALL) -> np.ndarray:
        """As `encode`, but no row's own target is part of its mean over many texts."""
        key = [find(table, name) for name in self.fold_key] if self.folds else None
        return self._encode(self._matched(table), rows, key)

    def encode_matrix(self, matrix: np.ndarray) -> np.ndarray:
        """As `encode`, for numbers [row, column] in the schema's order."""
        if matrix.ndim != 2 or matrix.shape[1] != len(self.schema):
            raise InvalidInput(
                f"the model takes rows of {len(self.schema)} columns, not shape {matrix.shape}"
            )
        for markers, is_theirs in self._markers.items():
            matrix = np.where(is_theirs, blanked(matrix, markers), matrix)
        if matrix.size <= _FEW_CELLS and not self._derived:
            out = matrix.T.take(self._sources, axis=0).astype(np.float64, copy=False)
            return self._fill_gaps(out)
        out = np.empty((len(self.features), len(matrix)))
        if plain := len(self._sources):
            transpose(matrix, self._sources, out[:plain])
            self._fill_gaps(out[:plain])
        for source in self._derived:
            column = Column(self.schema[source][0], Kind.NUMBER, matrix[:, source])
            self._derive(source, column, _ALL, None, out)
        return out

    @cached_property
    def _names(self) -> list[str]:
        return [name for name, _ in self.schema]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self._names)}

    @cached_property
    def _plain(self) -> list[Value]:
        """The leading features that copy a column, which are all copied at once."""
        return list(takewhile(lambda feature: isinstance(feature, Value), self.features))  # type: ignore[arg-type]

    @cached_property
    def _sources(self) -> np.ndarray:
        return np.array([self._positions[feature.column] for feature in self._plain], np.intp)

    @cached_property
    def _fills(self) -> np.ndarray:
        return np.array([feature.fill for feature in self._plain])[:, None]

    @cached_property
    def _markers(self) -> dict[tuple[float, ...], np.ndarray]:
        """The numbers that mean missing, with a mask of the columns in which they do."""
        markers = [each.markers for each in self.inputs.values()]
        return {ours: np.array([ours == each for each in markers]) for ours in set(markers) if ours}

    @cached_property
    def _derived(self) -> dict[int, list[int]]:
        """The other features, by their column's place in the schema."""
        derived = defaultdict(list)
        for index in range(len(self._plain), len(self.features)):
            derived[self._positions[self.features[index].column]].append(index)
        return dict(derived)

    @cached_property
    def _mean_names(self) -> dict[str, str]:
        """By column, the first mean. Any other is that of an earlier model's rows."""
        means = (each for each in reversed(self.features) if isinstance(each, Mean))
        return defaultdict(str, {each.column: each.name for each in means})

    def _matched(self, table: Table) -> Sequence[Column]:
        names = table.names
        if names == self._names:
            return table.columns
        return [table.columns[position] for position in match_columns(self._names, names)]

    def _encode(
        self, columns: Sequence[Column], rows: RowIndex, fold_key: Sequence[Column] | None
    ) -> np.ndarray:
        total = len(columns[0].values)
        count = len(range(total)[rows]) if isinstance(rows, slice) else len(rows)
        out = np.empty((len(self.features), count))
        if rows is _ALL and out.size <= _FEW_CELLS:
            self._encode_chunk(columns, rows, fold_key, out)
            return out
        for chunk in chunks(count):
            if isinstance(rows, slice):
                span = range(total)[rows][chunk]
                part: RowIndex = slice(span.start, span.stop if span.stop >= 0 else None, span.step)
            else:
                part = rows[chunk].astype(np.intp)
            self._encode_chunk(columns, part, fold_key, out[:, chunk])
        return out

    def _encode_chunk(
        self,
        columns: Sequence[Column],
        rows: RowIndex,
        fold_key: Sequence[Column] | None,
        out: np.ndarray,
    ) -> None:
        sources, number = self._sources.tolist(), Kind.NUMBER
        plain = out[: len(sources)]
        arrays = [columns[source].values for source in sources if columns[source].kind is number]
        if len(arrays) < len(sources) or self._markers:
            arrays = [self.inputs[self._names[at]].read(columns[at], rows).values for at in sources]
            gather(arrays, _ALL, plain)
        elif arrays and rows is _ALL:
            np.concatenate(arrays, out=plain.reshape(-1))
        elif arrays:
            gather(arrays, rows, plain)
        self._fill_gaps(plain)
        for source in self._derived:
            self._derive(source, columns[source], rows, fold_key, out)

    def _fill_gaps(self, plain: np.ndarray) -> np.ndarray:
        finite = np.isfinite(plain)
        if np.count_nonzero(finite) < finite.size:
            np.copyto(plain, self._fills, where=~finite)
        return plain

    def _derive(
        self,
        source: int,
        column: Column,
        rows: RowIndex,
        fold_key: Sequence[Column] | None,
        out: np.ndarray,
    ) -> None:
        name = self._names[source]
        cells = self.inputs[name].read(column, rows)
        for index in self._derived[source]:
            feature = self.features[index]
            is_learnt = name in self.folds and feature.name == self._mean_names[name]
            if is_learnt and fold_key is not None:
                numbers = rows
                if isinstance(numbers, slice):
                    numbers = np.arange(*numbers.indices(len(column.values)))
                means = [mean.encode(cells) for mean in self.folds[name]]
                out[index] = np.choose(folds_of(fold_key, numbers), means)
            else:
                out[index] = feature.encode(cells)
