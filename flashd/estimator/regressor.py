"""`FlashRegressor`."""

import os
from collections.abc import Sequence
from dataclasses import fields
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
from flashctl.frames import as_table
from flashctl.table import Table
from flashd.backends.devices import Devices
from flashd.estimator.inputs import as_names, numbered, own_names, unnamed, with_column
from flashd.model.model import Model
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
        names = own_names(X)
        if names is None:
            X = unnamed(X, limits.MIN_ROWS)
        inputs = as_table(X, None if names else numbered(X.shape[1]))
        table, options = self._job(inputs, y, sample_weight, groups)
        with Devices(self.device, self._threads()) as devices:
            snapshot = train(table, options, devices, bool(self.verbose))
        self._adopt(snapshot.model, inputs.names, named=names is not None)
        self.summary_ = snapshot.summary
        shares = {each.name: each.share for each in self.summary_.importances}
        self.feature_importances_ = np.array([shares.get(name, 0.0) for name in inputs.names])
        return self

    def predict(self, X: Any, max_size: int | None = None) -> np.ndarray:
        """From the fused model, or from the best formula of at most `max_size` nodes."""
        model = self._fitted()
        data = self._read(X)
        if isinstance(data, Table):
            return model.predict(data, max_size=max_size, devices=self._devices(data.rows))
        return model.predict_matrix(data, max_size=max_size, devices=self._devices(len(data)))

    def predict_interval(
        self, X: Any, level: float = 0.9, max_size: int | None = None
    ) -> np.ndarray:
        """Bounds [row, (lower, upper)] that hold that share of new targets."""
        half_width = self._fitted().half_width(level, max_size)
        return self.predict(X, max_size)[:, None] + [-half_width, half_width]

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
        """From `save` or `flashctl export`. The file holds the model, not the training options."""
        model, estimator = Model.from_json(Path(path).read_bytes()), cls()
        names = [name for name, _ in model.encoding.schema]
        estimator._adopt(model, names, named=names != numbered(len(names)))
        return estimator

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self.model_

    def _adopt(self, model: Model, names: list[str], named: bool) -> None:
        self.model_, self.n_features_in_, self._names = model, len(names), names
        self._takes_every_column = len(model.encoding.schema) == len(names)
        if named:
            self.feature_names_in_ = np.array(names, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _job(
        self, inputs: Table, y: Any, sample_weight: Any, groups: Any
    ) -> tuple[Table, TrainingOptions]:
        options = {each.name for each in fields(TrainingOptions)}
        chosen = {name: value for name, value in self.get_params().items() if name in options}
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
        chosen["exclude"], chosen["start_from"] = as_names(self.exclude), as_names(self.start_from)
        chosen["functions"] = None if self.functions is None else as_names(self.functions, ",")
        return table, TrainingOptions(**chosen)

    def _read(self, X: Any) -> Table | np.ndarray:
        """A matrix in the model's order if that is to hand, and otherwise a table."""
        names, schema = own_names(X), self.model_.encoding.schema
        if names == self._names and hasattr(X, "iloc") and len(X) <= _MOST_COPIED_ROWS:
            matrix = X.to_numpy()
            if _is_matrix(matrix) and self._takes_every_column:
                return matrix
        if names is not None and (hasattr(self, "feature_names_in_") or self._names[0] in names):
            return as_table(X, schema=schema, lenient=True)
        if names is None and not _is_matrix(X):
            X = unnamed(X, 1)
        if (width := X.shape[1] if names is None else len(names)) != self.n_features_in_:
            raise InvalidInput(
                f"X has {width} features, but FlashRegressor is expecting "
                f"{self.n_features_in_} features as input"
            )
        if _is_matrix(X) and self._takes_every_column:
            return X
        return as_table(X, self._names, schema, lenient=True)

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
