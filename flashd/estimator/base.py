"""What `FlashRegressor` and `FlashClassifier` have in common."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, wraps
from operator import call
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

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
from flashctl.options import OPTIONS, Options, checked, takes_options
from flashctl.results import Effects, Explanation
from flashctl.table import Kind, Table
from flashd.backends.devices import Devices
from flashd.cluster import open_hardware
from flashd.data.columns import stacked
from flashd.data.intake import conformed
from flashd.estimator.inputs import (
    name_of,
    names_for,
    numbered,
    own_labels,
    source_of,
    unnamed,
    with_column,
)
from flashd.estimator.stream import Stream
from flashd.model.contents import Statement
from flashd.model.model import Choice, Model, Source

if TYPE_CHECKING:
    from flashd.training.runner import Snapshot, Training
    from flashd.training.setup import Start

_FEW_ROWS = 256  # predicted on the calling thread
_MOST_COPIED_ROWS = 10_000  # of a frame, which is quicker to read whole than by columns
_SHOWN_OUTPUTS = 8
_ROLES = ("exclude", "group", "weight", "sigma")  # which a model file keeps


class FrontEntry(NamedTuple):
    size: int
    validation_rmse: float
    formula: str


class FlashEstimator(BaseEstimator):
    """With several outputs, what is about one formula comes as a dict by the output's name."""

    _SETTLED: ClassVar[dict[str, Any]] = {}  # options that the kind of estimator decides
    _stream: Stream | None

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
        self._fit(X, y, sample_weight, groups, keeps_rows=False)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from further rows, going on from the present model if there is one.

        The estimator keeps the rows of these calls in memory, though in no file or pickle. It keeps
        its model if the new one is worse on rows that neither has learnt from: see `verdict_`.
        """
        if not self.__sklearn_is_fitted__():
            self._fit(X, y, sample_weight, groups, keeps_rows=True)
            return self
        from flashd.training.setup import Earlier

        model = self._untrained(self.model_)
        stream = self._stream
        chosen = self._chosen(self._source)
        chosen["exclude"], table = (), self._as_before(X)
        table, targets = self._with_targets(table, self._required(y), model.targets)
        table, arguments = _with_arguments(table, chosen, sample_weight, groups)
        unseen_rows = table.rows + (stream.unseen_rows if stream else 0)
        table, arguments = (
            stream.with_rows(table, arguments) if stream else (stacked([table]), arguments)
        )
        start = Earlier(model, stream.checkpoint if stream else None, unseen_rows)
        snapshot, training = self._train(table, targets, chosen | arguments, start)
        self.verdict_ = verdict = training.verdict(model, unseen_rows)
        if is_taken := verdict.is_as_good or not verdict.compared_rows:
            self._take(snapshot, self._source, arguments)
        self._stream = Stream(table, snapshot.checkpoint(), arguments, unseen_rows * (not is_taken))
        return self

    def unfamiliar(self, X: Any) -> dict[int, tuple[str, ...]]:
        """The rows outside the training range or with an unseen category, and in which columns."""
        model = self._fitted()
        causes = np.concatenate([model.surveyed(rows).causes for rows in self._pieces(X)])
        return model.unfamiliar(causes)

    def formula(self, max_size: int | None = None, *, best: bool = False) -> Any:
        """In SymPy: the served model, or a formula as `predict` chooses it."""
        return self._by_output(lambda model: model.sympy(Choice(max_size, best))[0])

    def export(
        self,
        format: str = "text",
        max_size: int | None = None,
        *,
        best: bool = False,
        keep: Any = (),
    ) -> Any:
        """As `formula`: a text in "text", "latex", "python", "c" or "sql", or the bytes of a file
        in "excel" or "onnx". A query passes on the columns to `keep`."""
        return self._fitted().export(format, Choice(max_size, best), as_names(keep))

    def features(
        self, X: Any, max_size: int | None = None, *, best: bool = False
    ) -> dict[str, np.ndarray]:
        """By name, the values of the symbols in `formula`, such as room_mean, for those rows."""
        model, choice = self._fitted(), Choice(max_size, best)
        tables = [model.features(model.table_of(rows), choice) for rows in self._pieces(X)]
        return {each.name: each.values for each in stacked(tables).columns}

    def explain(
        self, X: Any, max_size: int | None = None, *, best: bool = False, reasons: int = 0
    ) -> Explanation:
        """Each column's contribution to each row's prediction, and so many `reasons` in words."""
        model = self._fitted()
        explainer = model.explainer(Choice(max_size, best))
        work = [
            each
            for rows in self._pieces(X)
            for each in explainer.pieces(model.table_of(rows), reasons)
        ]
        with ThreadPoolExecutor(self._threads() or effective_n_jobs(-1)) as threads:
            return Explanation.joined(
                [explainer.shown(each, 0) for each in threads.map(call, work)]
            )

    def effects(self, max_size: int | None = None, *, best: bool = False) -> Effects:
        """Each column's effect, as a curve or by level, and the strongest pairs."""
        from flashd.estimator.findings import converted
        from flashd.model.explain.effects import effects_of

        return converted(
            Effects, effects_of(self._fitted(), Choice(max_size, best), self._devices(_FEW_ROWS))
        )

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the HTML page that `flashctl report` does."""
        from flashctl.report import render
        from flashd.estimator.findings import findings_of

        page = render(findings_of(self._fitted(), getattr(self, "summary_", None)))
        with replacing(Path(path)) as file:
            file.write(page.encode())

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
        """From `save` or `flashctl export`. It keeps the options that say what was to be learnt."""
        model = Model.from_json(Path(path).read_bytes())
        names = [name for name, _ in model.encoding.schema]
        labels = None if names == numbered(len(names)) else names
        source = model.source or source_of(labels, len(names))
        if bool(model.classes) != cls._SETTLED["classify"]:
            kind = "FlashClassifier" if model.classes else "FlashRegressor"
            raise InvalidInput(f"this model is loaded with {kind}.load, not with {cls.__name__}")
        options = {role: getattr(source, role) for role in _ROLES} | checked(model.options)
        estimator = cls(**{name: options[name] for name in cls._keywords() if name in options})
        estimator._adopt(model, source)
        return estimator

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """In a notebook, a fitted estimator shows what it has found."""
        return self._short_report if self.__sklearn_is_fitted__() else super()._repr_html_

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_(**options)
        return {"text/plain": repr(self), "text/html": self._short_report()}

    def _short_report(self) -> str:
        from flashctl.report import short_form
        from flashctl.results import Formula
        from flashd.estimator.findings import converted, job_of

        best = [
            each.described(choice=Choice(best=True))
            for each in self.model_.each_output()[:_SHOWN_OUTPUTS]
        ]
        return short_form(
            job_of(self.model_, getattr(self, "summary_", None)), converted(list[Formula], best)
        )

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"_stream": None} if "_stream" in state else state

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

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, keeps_rows: bool) -> None:
        y, labels = self._required(y), own_labels(X := by_column(X))
        if labels is None:
            X = unnamed(X, limits.MIN_ROWS)
        source = source_of(labels, len(labels) if labels else X.shape[1])
        chosen = self._chosen(source)
        source = replace(source, **{role: chosen[role] for role in _ROLES})
        table, targets = self._with_targets(as_table(X, source.columns), y)
        table, arguments = _with_arguments(table, chosen, sample_weight, groups)
        snapshot, _ = self._train(table, targets, chosen | arguments, self._start())
        self._take(snapshot, source, arguments)
        if keeps_rows:
            kept = (each for each in table.columns if each.name in snapshot.model.training_inputs)
            self._stream = Stream(stacked([Table(tuple(kept))]), snapshot.checkpoint(), arguments)

    def _required(self, y: Any) -> Any:
        if y is None:
            raise InvalidInput(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        return y

    def _train(
        self, table: Table, targets: Sequence[str], options: dict[str, Any], start: Start
    ) -> tuple[Snapshot, Training]:
        from flashd.estimator.fitting import train

        with open_hardware(self.device, self._threads(), self.cluster) as hardware:
            return train(table, targets, options, hardware, bool(self.verbose), start)

    def _take(self, snapshot: Snapshot, source: Source, arguments: dict[str, str]) -> None:
        model, told = self._trained(snapshot.model), snapshot.model.provenance
        assert told
        # No later table has the columns that were made of arguments.
        options = {name: value for name, value in told.options.items() if name not in arguments}
        columns = tuple(each for each in told.columns if each[0] not in arguments.values())
        told = replace(told, options=options, columns=columns)
        self._adopt(replace(model, source=source, provenance=told), source)
        self.summary_ = snapshot.summary

    def _as_before(self, X: Any) -> Table:
        """Rows to learn from, with the columns that the model learnt from."""
        model, labels = self.model_, own_labels(X := by_column(X))
        if (names := names_for(self._source, labels)) is None:
            X = X if labels else unnamed(X, 1)
            self._check_width(len(labels) if labels else X.shape[1], self.n_features_in_)
        table = as_table(X, names or self._names, lenient=True)
        wanted = [each for name, each in model.training_inputs.items() if name not in model.targets]
        return conformed(wanted, table)

    def _check_width(self, width: int, *allowed: int) -> None:
        if width not in allowed:
            raise InvalidInput(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )

    def _with_targets(
        self, inputs: Table, y: Any, names: Sequence[str] = ()
    ) -> tuple[Table, list[str]]:
        """`names` are the targets' in the model that is to learn from them, if there is one."""
        raise NotImplementedError

    def _start(self) -> Start:
        return None

    def _untrained(self, model: Model) -> Model:
        """The way back from `_trained`."""
        return model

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
        self._stream = None
        if model.provenance:
            shares = {each.name: each.share for each in model.provenance.importances}
            self.feature_importances_ = np.array([shares.get(name, 0.0) for name in source.columns])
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
            self._check_width(width, self.n_features_in_, len(schema))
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
) -> tuple[Table, dict[str, str]]:
    """With `fit`'s arguments as columns, and the options that name them."""
    named = {}
    for option, argument, values in (
        ("weight", "sample_weight", sample_weight),
        ("group", "groups", groups),
    ):
        if values is None:
            continue
        if chosen[option] is not None:
            raise InvalidInput(f"give either {argument} or a {option} column, not both")
        table, named[option] = with_column(table, argument, values, argument)
    return table, named


def _is_matrix(data: Any) -> bool:
    return type(data) is np.ndarray and data.ndim == 2 and data.dtype.kind in "fiub"


@cache
def _serving(device: str, threads: int | None, process: int) -> Devices:
    """Shared by all estimators. Threads do not survive a fork, so each process has its own."""
    return Devices(device, threads)
