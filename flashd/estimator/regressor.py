"""`FlashRegressor`."""

import os
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from flashctl import limits
from flashctl.errors import InvalidInput
from flashctl.frames import as_table, dense_pieces
from flashctl.literals.rows import by_column, is_sparse
from flashctl.messages import as_names
from flashctl.results import Prediction
from flashctl.table import Kind, Table
from flashd.backends.devices import Devices
from flashd.estimator.inputs import (
    name_of,
    names_for,
    numbered,
    own_labels,
    source_of,
    unnamed,
    with_column,
)
from flashd.model.model import Model, Source
from flashd.staging.options import TrainingOptions

_FEW_ROWS = 256  # predicted on the calling thread
_MOST_COPIED_ROWS = 10_000  # of a frame, which is quicker to read whole than by columns


class FrontEntry(NamedTuple):
    size: int
    validation_rmse: float
    formula: str


class FlashRegressor(RegressorMixin, BaseEstimator):
    """Genetic programming on all cores or GPUs, fused into one model made of formulas.

    The keywords are the training options of `flashctl train`, with `random_state` for the seed.
    `device` is "auto", "cpu" or "gpu"; `n_jobs` counts threads, and is all cores by default;
    `verbose` prints progress. No test rows are held out unless `test_fraction` asks for them.

    After `fit` there are `model_`, `summary_`, `front_` and `feature_importances_`.
    """

    def __init__(
        self,
        preset: str = TrainingOptions.preset,
        *,
        time_budget: float | None = None,
        max_instances: int | None = None,
        population: int | None = None,
        generations: int | None = None,
        functions: Sequence[str] | None = None,
        exclude: Sequence[str] = (),
        group: str | None = None,
        weight: str | None = None,
        split_by: str | None = None,
        validation_fraction: float = TrainingOptions.validation_fraction,
        test_fraction: float = 0.0,
        racing: bool = True,
        start_from: Sequence[str] = (),
        sampling: str = TrainingOptions.sampling,
        sems_subsets: int = TrainingOptions.sems_subsets,
        sems_percent: float = TrainingOptions.sems_percent,
        interleave_probability: float = TrainingOptions.interleave_probability,
        subset_fraction: float = TrainingOptions.subset_fraction,
        subset_renewal: int = TrainingOptions.subset_renewal,
        random_state: int | np.random.RandomState | None = TrainingOptions.seed,
        device: str = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.preset = preset
        self.time_budget = time_budget
        self.max_instances = max_instances
        self.population = population
        self.generations = generations
        self.functions = functions
        self.exclude = exclude
        self.group = group
        self.weight = weight
        self.split_by = split_by
        self.validation_fraction = validation_fraction
        self.test_fraction = test_fraction
        self.racing = racing
        self.start_from = start_from
        self.sampling = sampling
        self.sems_subsets = sems_subsets
        self.sems_percent = sems_percent
        self.interleave_probability = interleave_probability
        self.subset_fraction = subset_fraction
        self.subset_renewal = subset_renewal
        self.random_state = random_state
        self.device = device
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows whose `y` is NaN are left out. The rows of one of `groups` stay in one split."""
        from flashd.estimator.fitting import train

        if y is None:
            raise InvalidInput("FlashRegressor requires y to be passed, but the target y is None")
        labels = own_labels(X := by_column(X))
        if labels is None:
            X = unnamed(X, limits.MIN_ROWS)
        source = self._with_roles(source_of(labels, len(labels) if labels else X.shape[1]))
        inputs = as_table(X, source.columns)
        table, options = self._job(inputs, source, y, sample_weight, groups)
        with Devices(self.device, self._threads()) as devices:
            snapshot = train(table, options, devices, bool(self.verbose))
        self._adopt(replace(snapshot.model, source=source), source)
        self.summary_ = snapshot.summary
        shares = {each.name: each.share for each in self.summary_.importances}
        self.feature_importances_ = np.array([shares.get(name, 0.0) for name in inputs.names])
        return self

    def predict(self, X: Any, max_size: int | None = None) -> np.ndarray:
        """From the fused model, or from the best formula of at most `max_size` nodes."""
        model = self._fitted()
        if is_sparse(X):
            return np.concatenate([self.predict(rows, max_size) for rows in dense_pieces(X)])
        data = self._read(X)
        if isinstance(data, Table):
            return model.predict(data, max_size=max_size, devices=self._devices(data.rows))
        return model.predict_matrix(data, max_size=max_size, devices=self._devices(len(data)))

    def predict_interval(
        self, X: Any, level: float = 0.9, max_size: int | None = None
    ) -> np.ndarray:
        """Bounds [row, (lower, upper)] that hold that share of new targets."""
        model = self._fitted()
        half_width = model.half_width(level, max_size)
        answer = Prediction(self.predict(X, max_size), 0, half_width, model.never_negative)
        return np.array([answer.lower, answer.upper]).T

    def formula(self, max_size: int | None = None) -> Any:
        """The fused model in SymPy, or the best formula of at most `max_size` nodes."""
        return self._fitted().sympy(max_size)

    def export(self, format: str = "text", max_size: int | None = None) -> str:
        """As `formula`, in "text", "latex", "python" or "c"."""
        return self._fitted().export(format, max_size)

    @property
    def front_(self) -> list[FrontEntry]:
        """The formulas that `max_size` picks from, smallest first."""
        front = sorted(self._fitted().front, key=lambda formula: formula.size)
        return [
            FrontEntry(each.size, each.validation_rmse, self.export("text", each.size))
            for each in front
        ]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file that `flashctl import` reads."""
        Path(path).write_bytes(self._fitted().to_json())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """From `save` or `flashctl export`. It keeps only `exclude`, `group` and `weight`."""
        model = Model.from_json(Path(path).read_bytes())
        names = [name for name, _ in model.encoding.schema]
        labels = None if names == numbered(len(names)) else names
        source = model.source or source_of(labels, len(names))
        estimator = cls(exclude=source.exclude, group=source.group, weight=source.weight)
        estimator._adopt(model, source)
        return estimator

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self.model_

    def _adopt(self, model: Model, source: Source) -> None:
        self.model_, self.n_features_in_, self._source = model, len(source.columns), source
        self._names = list(source.columns)
        # A matrix of floats would round a code of many digits.
        self._reads_text = any(kind == Kind.TEXT for _, kind in model.encoding.schema)
        if source.labels == "strings":
            self.feature_names_in_ = np.array(source.columns, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _with_roles(self, source: Source) -> Source:
        exclude = tuple(name_of(label, source) for label in as_names(self.exclude))
        group, weight = (c if c is None else name_of(c, source) for c in (self.group, self.weight))
        return replace(source, exclude=exclude, group=group, weight=weight)

    def _job(
        self, inputs: Table, source: Source, y: Any, sample_weight: Any, groups: Any
    ) -> tuple[Table, TrainingOptions]:
        options = {each.name for each in fields(TrainingOptions)}
        chosen = {name: value for name, value in self.get_params().items() if name in options}
        chosen |= {"exclude": source.exclude, "group": source.group, "weight": source.weight}
        if self.split_by is not None:
            chosen["split_by"] = name_of(self.split_by, source)
        name = getattr(y, "name", None)
        table, chosen["target"] = with_column(inputs, str(name or "y"), y, "y")
        for option, argument, values in (
            ("weight", "sample_weight", sample_weight),
            ("group", "groups", groups),
        ):
            if values is not None and chosen[option] is not None:
                raise InvalidInput(f"give either {argument} or a {option} column, not both")
            if values is not None:
                table, chosen[option] = with_column(table, argument, values, argument)
        chosen["seed"] = self.random_state
        if not isinstance(self.random_state, int | np.integer):
            chosen["seed"] = check_random_state(self.random_state).randint(2**31 - 1)
        chosen["start_from"] = as_names(self.start_from)
        chosen["functions"] = None if self.functions is None else as_names(self.functions, ",")
        return table, TrainingOptions(**chosen)

    def _read(self, X: Any) -> Table | np.ndarray:
        """A matrix in the model's order if that is to hand, and otherwise a table."""
        schema, labels = self.model_.encoding.schema, None
        if not _is_matrix(X):
            labels = own_labels(X := by_column(X))
        names = labels if labels == self._names else names_for(self._source, labels)
        if names == self._names and hasattr(X, "iloc") and len(X) <= _MOST_COPIED_ROWS:
            matrix = X.to_numpy()
            if _is_matrix(matrix) and not self._reads_text:
                return matrix
        if names is None:
            X = X if labels or _is_matrix(X) else unnamed(X, 1)
            width = len(labels) if labels else X.shape[1]
            if width not in (self.n_features_in_, len(schema)):
                raise InvalidInput(
                    f"X has {width} features, but FlashRegressor is expecting "
                    f"{self.n_features_in_} features as input"
                )
            if _is_matrix(X):
                return X
            names = self._names if width == self.n_features_in_ else [name for name, _ in schema]
        return as_table(X, names, schema, lenient=True)

    def _threads(self) -> int | None:
        return None if self.n_jobs is None else effective_n_jobs(self.n_jobs)

    def _devices(self, rows: int) -> Devices | None:
        if rows < _FEW_ROWS:
            return None
        return _serving("cpu" if self.device == "cpu" else "auto", self._threads(), os.getpid())


def _is_matrix(data: Any) -> bool:
    return type(data) is np.ndarray and data.ndim == 2 and data.dtype.kind in "fiub"


@cache
def _serving(device: str, threads: int | None, process: int) -> Devices:
    """Shared by all estimators. Threads do not survive a fork, so each process has its own."""
    return Devices(device, threads)
