"""What `FlashRegressor` and `FlashClassifier` have in common."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, wraps
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from flashctl import limits
from flashctl.drafts import replacing
from flashctl.errors import InvalidInput
from flashctl.frames import as_table, dense_pieces
from flashctl.literals.rows import by_column, is_sparse
from flashctl.option_kinds import as_names
from flashctl.options import OPTIONS, Options, takes_options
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


class FrontEntry(NamedTuple):
    size: int
    validation_rmse: float
    formula: str


class FlashEstimator(BaseEstimator):
    """With several outputs, what is about one formula comes as a dict by the output's name."""

    _SETTLED: ClassVar[dict[str, Any]] = {}  # options that the kind of estimator decides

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
        for name in self._keywords():
            setattr(self, name, options.pop(name, OPTIONS[name].default))
        if options:
            raise TypeError(
                f"{type(self).__name__} got an unexpected keyword argument {min(options)!r}"
            )
        self.random_state = random_state
        self.device = device
        self.n_jobs = n_jobs
        self.cluster = cluster
        self.verbose = verbose

    def __init_subclass__(cls, **keywords: Any) -> None:
        """scikit-learn reads an estimator's parameters off its own `__init__`."""
        if "_SETTLED" in vars(cls):

            @wraps(FlashEstimator.__init__)
            def initialise(self: Self, *arguments: Any, **options: Any) -> None:
                FlashEstimator.__init__(self, *arguments, **options)

            cls.__init__ = takes_options("seed", *cls._SETTLED)(initialise)  # type: ignore[method-assign]
        super().__init_subclass__(**keywords)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows whose `y` is NaN are left out. The rows of one of `groups` stay in one split."""
        from flashd.estimator.fitting import train

        if y is None:
            raise InvalidInput(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        labels = own_labels(X := by_column(X))
        if labels is None:
            X = unnamed(X, limits.MIN_ROWS)
        source = source_of(labels, len(labels) if labels else X.shape[1])
        chosen = self._chosen(source)
        source = replace(source, **{role: chosen[role] for role in _ROLES})
        inputs = as_table(X, source.columns)
        table, targets = self._with_targets(inputs, y)
        table, chosen = _with_arguments(table, chosen, sample_weight, groups)
        with open_hardware(self.device, self._threads(), self.cluster) as hardware:
            snapshot = train(table, targets, chosen, hardware, bool(self.verbose))
        self._adopt(replace(self._trained(snapshot.model), source=source), source)
        self.summary_ = snapshot.summary
        shares = {each.name: each.share for each in self.summary_.importances}
        self.feature_importances_ = np.array([shares.get(name, 0.0) for name in inputs.names])
        return self

    def formula(self, max_size: int | None = None, *, best: bool = False) -> Any:
        """In SymPy: the served model, or a formula as `predict` chooses it."""
        return self._by_output(lambda model: model.sympy(Choice(max_size, best))[0])

    def export(
        self, format: str = "text", max_size: int | None = None, *, best: bool = False
    ) -> str:
        """As `formula`, in "text", "latex", "python" or "c"."""
        return self._fitted().export(format, Choice(max_size, best))

    @property
    def front_(self) -> Any:
        """The formulas that `max_size` picks from, smallest first."""
        return self._by_output(_front)

    @property
    def statement_(self) -> Any:
        """Of the best formula: its constants and their units, its range, and its rivals."""
        return self._by_output(_statement)

    @property
    def constants_(self) -> Any:
        """Of the best formula, by name: the value and its standard error."""
        return self._by_output(_constants)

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
        if bool(model.classes) != cls._SETTLED["classify"]:
            kind = "FlashClassifier" if model.classes else "FlashRegressor"
            raise InvalidInput(f"this model is loaded with {kind}.load, not with {cls.__name__}")
        roles: dict[str, Any] = {role: getattr(source, role) for role in _ROLES}
        roles["exposure"] = model.exposure
        estimator = cls(**{role: name for role, name in roles.items() if role not in cls._SETTLED})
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

    def _with_targets(self, inputs: Table, y: Any) -> tuple[Table, list[str]]:
        raise NotImplementedError

    def _trained(self, model: Model) -> Model:
        return model

    def _by_output(self, of: Callable[[Model], Any]) -> Any:
        each = {model.outputs[0].name: of(model) for model in self._fitted().each_output()}
        return each if len(each) > 1 else each.popitem()[1]

    def _pieces(self, X: Any) -> Iterable[Table | np.ndarray]:
        self._fitted()
        return map(self._read, dense_pieces(X) if is_sparse(X) else [X])

    def _answers(self, X: Any, choice: Choice) -> np.ndarray:
        first, *rest = (self._predict(rows, choice) for rows in self._pieces(X))
        return np.concatenate([first, *rest]) if rest else first

    def _predict(self, rows: Table | np.ndarray, choice: Choice) -> np.ndarray:
        count = rows.rows if isinstance(rows, Table) else len(rows)
        return self.model_.predict(rows, choice, self._devices(count))

    @classmethod
    def _keywords(cls) -> list[str]:
        return [name for name in OPTIONS if name not in ("seed", *cls._SETTLED)]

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
        chosen = {name: getattr(self, name) for name in self._keywords()}
        for name, value in chosen.items():
            kind = OPTIONS[name].kind
            if kind.names_columns and kind.repeats:
                chosen[name] = tuple(name_of(label, source) for label in as_names(value))
            elif kind.names_columns and value is not None:
                chosen[name] = name_of(value, source)
        chosen["seed"] = self.random_state
        if not isinstance(self.random_state, int | np.integer):
            chosen["seed"] = check_random_state(self.random_state).randint(2**31 - 1)
        return chosen | self._SETTLED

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
                    f"X has {width} features, but {type(self).__name__} is expecting "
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


def _front(model: Model) -> list[FrontEntry]:
    front = sorted(model.outputs[0].front, key=lambda formula: formula.size)
    return [
        FrontEntry(f.size, f.validation_rmse, model.export("text", Choice(f.size))) for f in front
    ]


def _statement(model: Model) -> Statement | None:
    best = model.outputs[0].formula(Choice(best=True))
    return best.statement if best else None


def _constants(model: Model) -> dict[str, tuple[float, float]]:
    constants = statement.constants if (statement := _statement(model)) else ()
    return {each.name: (each.value, each.error) for each in constants}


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
