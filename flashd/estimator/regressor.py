"""`FlashRegressor`."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from flashctl import limits
from flashctl.drafts import replacing
from flashctl.errors import InvalidInput
from flashctl.frames import as_table, dense_pieces
from flashctl.literals.rows import by_column, is_sparse
from flashctl.option_kinds import as_names
from flashctl.options import OPTIONS, Options, takes_options
from flashctl.results import Prediction
from flashctl.table import Kind, Table
from flashd.backends.devices import Devices
from flashd.cluster import open_hardware
from flashd.estimator.inputs import (
    name_of,
    names_for,
    numbered,
    own_labels,
    source_of,
    unnamed,
    with_column,
)
from flashd.model.contents import Statement
from flashd.model.model import Choice, Model, Source

_FEW_ROWS = 256  # predicted on the calling thread
_MOST_COPIED_ROWS = 10_000  # of a frame, which is quicker to read whole than by columns
_ROLES = ("exclude", "group", "weight", "sigma")  # which a model file keeps
_KEYWORDS = [name for name in OPTIONS if name != "seed"]  # which is `random_state` here


class FrontEntry(NamedTuple):
    size: int
    validation_rmse: float
    formula: str


class FlashRegressor(RegressorMixin, BaseEstimator):
    """Genetic programming on all cores or GPUs, fused into one model made of formulas.

    The keywords are the training options of `flashctl train`, with `random_state` for the seed.
    `device` is "auto", "cpu" or "gpu"; `n_jobs` counts threads, and is all cores by default;
    `cluster` is the address of a Ray cluster to train on, or "auto"; `verbose` prints progress.
    No test rows are held out unless `test_fraction` asks for them.

    After `fit` there are `model_`, `summary_`, `front_`, `constants_`, `statement_` and
    `feature_importances_`.
    """

    @takes_options("seed")
    def __init__(
        self,
        preset: str = Options.preset,
        *,
        test_fraction: float = 0.0,
        random_state: int | np.random.RandomState | None = Options.seed,
        device: str = "auto",
        n_jobs: int | None = None,
        cluster: str | None = None,
        verbose: bool = False,
        **options: Any,
    ) -> None:
        options |= {"preset": preset, "test_fraction": test_fraction}
        for name in _KEYWORDS:
            setattr(self, name, options.pop(name, OPTIONS[name].default))
        if options:
            raise TypeError(f"FlashRegressor got an unexpected keyword argument {min(options)!r}")
        self.random_state = random_state
        self.device = device
        self.n_jobs = n_jobs
        self.cluster = cluster
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows whose `y` is NaN are left out. The rows of one of `groups` stay in one split."""
        from flashd.estimator.fitting import train

        if y is None:
            raise InvalidInput("FlashRegressor requires y to be passed, but the target y is None")
        labels = own_labels(X := by_column(X))
        if labels is None:
            X = unnamed(X, limits.MIN_ROWS)
        source = source_of(labels, len(labels) if labels else X.shape[1])
        chosen = self._chosen(source)
        source = replace(source, **{role: chosen[role] for role in _ROLES})
        inputs = as_table(X, source.columns)
        table, target = with_column(inputs, str(getattr(y, "name", None) or "y"), y, "y")
        table, chosen = _with_arguments(table, chosen, sample_weight, groups)
        with open_hardware(self.device, self._threads(), self.cluster) as hardware:
            snapshot = train(table, target, chosen, hardware, bool(self.verbose))
        self._adopt(replace(snapshot.model, source=source), source)
        self.summary_ = snapshot.summary
        shares = {each.name: each.share for each in self.summary_.importances}
        self.feature_importances_ = np.array([shares.get(name, 0.0) for name in inputs.names])
        return self

    def predict(self, X: Any, max_size: int | None = None, *, best: bool = False) -> np.ndarray:
        """From the served model, the best formula of at most `max_size` nodes, or the `best`."""
        self._fitted()
        if is_sparse(X):
            return np.concatenate(
                [self.predict(rows, max_size, best=best) for rows in dense_pieces(X)]
            )
        return self._predict(self._read(X), Choice(max_size, best))

    def predict_interval(
        self, X: Any, level: float = 0.9, max_size: int | None = None, *, best: bool = False
    ) -> np.ndarray:
        """Bounds [row, (lower, upper)] that hold that share of new targets."""
        model, choice, bounds = self._fitted(), Choice(max_size, best), []
        for rows in map(self._read, dense_pieces(X) if is_sparse(X) else [X]):
            values = self._predict(rows, choice)
            widths = model.half_widths(level, rows, values, choice)
            answer = Prediction(values, 0, None, model.never_negative, widths)
            bounds.append(np.array([answer.lower, answer.upper]).T)
        return np.concatenate(bounds)

    def formula(self, max_size: int | None = None, *, best: bool = False) -> Any:
        """In SymPy: the served model, or a formula as `predict` chooses it."""
        return self._fitted().sympy(Choice(max_size, best))

    def export(
        self, format: str = "text", max_size: int | None = None, *, best: bool = False
    ) -> str:
        """As `formula`, in "text", "latex", "python" or "c"."""
        return self._fitted().export(format, Choice(max_size, best))

    @property
    def front_(self) -> list[FrontEntry]:
        """The formulas that `max_size` picks from, smallest first."""
        front = sorted(self._fitted().front, key=lambda formula: formula.size)
        return [
            FrontEntry(each.size, each.validation_rmse, self.export("text", each.size))
            for each in front
        ]

    @property
    def statement_(self) -> Statement | None:
        """Of the best formula: its constants and their units, its range, and its rivals."""
        best = self._fitted().formula(Choice(best=True))
        return best.statement if best else None

    @property
    def constants_(self) -> dict[str, tuple[float, float]]:
        """Of the best formula, by name: the value and its standard error."""
        constants = self.statement_.constants if self.statement_ else ()
        return {each.name: (each.value, each.error) for each in constants}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file that `flashctl import` reads."""
        with replacing(Path(path)) as file:
            file.write(self._fitted().to_json())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """From `save` or `flashctl export`. Of the options it keeps those that name columns."""
        model = Model.from_json(Path(path).read_bytes())
        names = [name for name, _ in model.encoding.schema]
        labels = None if names == numbered(len(names)) else names
        source = model.source or source_of(labels, len(names))
        estimator = cls(**{role: getattr(source, role) for role in _ROLES})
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

    def _predict(self, rows: Table | np.ndarray, choice: Choice) -> np.ndarray:
        if isinstance(rows, Table):
            return self.model_.predict(rows, choice, self._devices(rows.rows))
        return self.model_.predict_matrix(rows, choice, self._devices(len(rows)))

    def _adopt(self, model: Model, source: Source) -> None:
        self.model_, self.n_features_in_, self._source = model, len(source.columns), source
        self._names = list(source.columns)
        # A matrix of floats would round a code of many digits.
        self._reads_text = any(kind == Kind.TEXT for _, kind in model.encoding.schema)
        if source.labels == "strings":
            self.feature_names_in_ = np.array(source.columns, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _chosen(self, source: Source) -> dict[str, Any]:
        """The training options, with each column's label turned into its name."""
        chosen = {name: getattr(self, name) for name in _KEYWORDS}
        for name, value in chosen.items():
            kind = OPTIONS[name].kind
            if kind.names_columns and kind.repeats:
                chosen[name] = tuple(name_of(label, source) for label in as_names(value))
            elif kind.names_columns and value is not None:
                chosen[name] = name_of(value, source)
        chosen["seed"] = self.random_state
        if not isinstance(self.random_state, int | np.integer):
            chosen["seed"] = check_random_state(self.random_state).randint(2**31 - 1)
        return chosen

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


def _with_arguments(
    table: Table, chosen: dict[str, Any], sample_weight: Any, groups: Any
) -> tuple[Table, dict[str, Any]]:
    """With `fit`'s arguments as columns, and options that name them."""
    for option, argument, values in (
        ("weight", "sample_weight", sample_weight),
        ("group", "groups", groups),
    ):
        if values is None:
            continue
        if chosen[option] is not None:
            raise InvalidInput(f"give either {argument} or a {option} column, not both")
        table, column = with_column(table, argument, values, argument)
        chosen = {**chosen, option: column}
    return table, chosen


def _is_matrix(data: Any) -> bool:
    return type(data) is np.ndarray and data.ndim == 2 and data.dtype.kind in "fiub"


@cache
def _serving(device: str, threads: int | None, process: int) -> Devices:
    """Shared by all estimators. Threads do not survive a fork, so each process has its own."""
    return Devices(device, threads)
