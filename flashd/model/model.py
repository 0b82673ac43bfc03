"""A trained model: the encoding, and for each output the fused score and the front of formulas."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.frames import as_table, match_columns
from flashctl.results import Prediction
from flashctl.table import Column, Kind, Table
from flashd.data.encoding import Encoding
from flashd.data.features import Value, meaning
from flashd.losses.link import Link
from flashd.model import model_file
from flashd.model.contents import (
    LEAST_LOG_ODDS,
    SERVED,
    Choice,
    Contents,
    Described,
    Formula,
    Output,
    Source,
)
from flashd.model.profile import Profile, with_features_of
from flashd.model.running import Ready, Runner, Watch
from flashd.model.survey import Sighting, Survey, columns_of
from flashd.programs.program import Program, Programs, variable

if TYPE_CHECKING:
    from flashd.backends.devices import Devices
    from flashd.model.explain.contributions import Explainer
    from flashd.programs.expression import Expression

__all__ = ["SERVED", "Choice", "Formula", "Model", "Output", "Source", "calibrate", "chances_of"]

_MOST_ERRORS = 999
_HEADLINE_CHARACTERS = 300
_LONG_NUMBER = re.compile(r"\b\d+\.\d{8,}(e[-+]\d+)?")
_REFUSED = -1.0  # what a missing exposure is taken for
type _Chosen = tuple[Formula | None, ...]  # for each output; None for what it serves


def calibrate(errors: np.ndarray) -> np.ndarray:
    """Sorted absolute errors, thinned so that no interval read from them is narrower."""
    errors = np.sort(np.nan_to_num(np.abs(errors, dtype=np.float64), nan=np.finfo(float).max))
    if len(errors) <= _MOST_ERRORS:
        return errors
    ranks = -(-(len(errors) + 1) * np.arange(1, _MOST_ERRORS + 1) // (_MOST_ERRORS + 1))
    return errors[ranks - 1]


def chances_of(scores: np.ndarray) -> np.ndarray:
    """[class, row], from each class's log-odds against the rest. Of two, the second's alone."""
    scores = np.vstack([-scores, scores]) if len(scores) == 1 else scores
    chances = np.exp(-scores.clip(LEAST_LOG_ODDS))
    np.reciprocal(np.add(chances, 1, out=chances), out=chances)
    return np.divide(chances, chances.sum(axis=0), out=chances)


class Surveyed(NamedTuple):
    values: np.ndarray
    causes: np.ndarray  # by row, for `unfamiliar`
    sighting: Sighting


@dataclass(frozen=True, eq=False)
class Model(Contents):
    """Immutable. Its answers are [row] for one target, [row, target] for several, and for classes
    the probabilities [row, class]."""

    _ready: dict[Any, Ready] = field(default_factory=dict, init=False, repr=False)
    _watched: dict[Any, tuple[Ready, Survey]] = field(default_factory=dict, init=False, repr=False)
    _explainers: dict[_Chosen, Explainer] = field(default_factory=dict, init=False, repr=False)

    def predict(
        self, rows: Table | np.ndarray, choice: Choice = SERVED, devices: Devices | None = None
    ) -> np.ndarray:
        """Finite float64s. A table's columns are matched by name, and those of numbers
        [row, column] are in the order of the schema or the source."""
        out = self._run(self._ready.get(choice) or self._prepared(choice), rows, devices)
        return chances_of(out).T if self.classes else _by_row(out)

    def surveyed(
        self, rows: Table | np.ndarray, choice: Choice = SERVED, devices: Devices | None = None
    ) -> Surveyed:
        """As `predict`, and with how the rows compare with those of training."""
        ready, survey = self._watched.get(choice) or self._with_survey(choice)
        sighting, causes = survey.blank(rows.rows if isinstance(rows, Table) else len(rows))

        def watch(features: np.ndarray, chunk: slice) -> None:
            survey.see_inputs(features, sighting.counts, causes[chunk])

        out = self._run(ready, rows, devices, watch=watch)
        out = chances_of(out) if self.classes else out
        survey.see_predictions(out[-len(self.outputs) :], sighting.counts)
        return Surveyed(out.T if self.classes else _by_row(out), causes, sighting)

    def unfamiliar(self, causes: np.ndarray) -> dict[int, tuple[str, ...]]:
        """By row, for those that have any: columns outside their range, or with a new text."""
        if not (self.profile and len(rows := causes.nonzero()[0])):
            return {}
        codes = causes[rows].tolist()
        columns = {code: columns_of(code, self.profile.inputs) for code in set(codes)}
        return dict(zip(rows.tolist(), map(columns.__getitem__, codes), strict=True))

    def explainer(self, choice: Choice = SERVED) -> Explainer:
        """The first call for a choice takes a moment."""
        from flashd.model.explain.contributions import Explainer

        if (chosen := self._chosen(choice)) not in self._explainers:
            self._explainers[chosen] = Explainer(self, choice)
        return self._explainers[chosen]

    def features(self, rows: Table, choice: Choice = SERVED) -> Table:
        """Those that the formulas speak of, under their names there."""
        encoding = self._read(choice)
        lines = zip(encoding.features, encoding.encode(rows), strict=True)
        return Table(tuple(Column(each.name, Kind.NUMBER, values) for each, values in lines))

    def table_of(self, rows: Table | np.ndarray) -> Table:
        """A matrix is taken as `predict` takes it."""
        if isinstance(rows, Table):
            return rows
        names = list(self.encoding.inputs)
        if self.source and len(names) != rows.shape[-1] == len(self.source.columns):
            names = list(self.source.columns)
        return as_table(rows, names)

    def has_interval(self, level: float) -> bool:
        """Whether enough rows were held out to calibrate it."""
        return all(_rank(each.errors, level) <= len(each.errors) for each in self.outputs)

    def half_width(self, level: float, choice: Choice = SERVED) -> float:
        """Of an interval of one width for all rows, which holds that share of new targets."""
        if self.classes:
            raise InvalidInput(
                "classes have no intervals: their probabilities say how sure they are"
            )
        return max(_quantile((each.formula(choice) or each).errors, level) for each in self.outputs)

    def half_widths(
        self,
        level: float,
        rows: Table | np.ndarray,
        predictions: np.ndarray,
        choice: Choice = SERVED,
    ) -> np.ndarray:
        """Of each prediction's own interval."""
        self.half_width(level, choice)  # refuses what cannot be had
        widths, largest = np.array(predictions.T, ndmin=2), np.finfo(float).max
        for output, own in zip(self.outputs, widths, strict=True):
            chosen = output.formula(choice) or output
            if (spread := chosen.spread) is None:
                own[:] = _quantile(chosen.errors, level)
                continue
            if spread not in self._ready:
                runner = Runner(np.array(spread.read), spread.steps, len(spread.read) + 1, largest)
                self._ready[spread] = Ready(self.encoding, [runner])
            scales = self._run(self._ready[spread], rows, None, own[None])[0]
            with np.errstate(over="ignore"):
                own[:] = np.minimum(np.abs(scales) * _quantile(spread.errors, level), largest)
        return _by_row(widths)

    def each_output(self) -> list[Model]:
        """As a model of its own: of one target, or of one class against the rest."""
        if len(self.outputs) == 1:
            return [self]
        if self.classes:
            return [
                replace(self, outputs=(o,), classes=("any other", o.name)) for o in self.outputs
            ]
        return [replace(self, targets=(each.name,), outputs=(each,)) for each in self.outputs]

    def export(
        self, format: str = "text", choice: Choice = SERVED, keep: Sequence[str] = ()
    ) -> Any:
        """In one of `export.FORMATS`: as bytes for `excel` and `onnx`, and otherwise as text."""
        from flashd.model.export import export

        whole = replace(self, encoding=self._with_exposure(1.0))
        try:
            return export(format, whole, self._expressions(choice), keep)
        except LimitExceeded as error:
            sizes = {formula.size for each in self.outputs for formula in each.front}
            for size in sorted(sizes, reverse=True):
                try:
                    export(format, whole, self._expressions(Choice(size)), keep)
                except LimitExceeded, InvalidInput:
                    continue
                hint = f"the largest formula that fits has {size} nodes: give --max-size {size}"
                raise LimitExceeded(f"{error}; {hint}") from None
            raise

    def described(
        self, format: str = "text", choice: Choice = SERVED, keep: Sequence[str] = ()
    ) -> Described:
        """With several outputs, the size is that of the largest formula."""
        written = self.export(format, choice, keep)
        formulas = list(filter(None, self._chosen(choice)))
        text, content = ("", written) if isinstance(written, bytes) else (written, b"")
        read = self._read(choice).features
        described = Described(
            text,
            max((each.size for each in formulas), default=None),
            best=choice.best,
            content=content,
            columns=tuple(dict.fromkeys(each.column for each in read)),
            legend=tuple(
                f"{f.name}: {meaning(f, is_brief=True)}"
                for f in read
                if formulas and not isinstance(f, Value)
            ),
        )
        if len(formulas) != 1:
            return described
        (formula,), (output,) = formulas, self.outputs
        return replace(
            described,
            validation_rmse=formula.validation_rmse,
            test_rmse=formula.test_rmse,
            best=formula is output.recommended,
            statement=formula.statement,
            validation_loss=formula.validation_loss,
            test_loss=formula.test_loss,
            output=output.name,
        )

    def front(self, format: str = "text") -> list[Described]:
        """The smallest first, for one output after another."""
        return [
            model.described(format, Choice(size))
            for model in self.each_output()
            for size in sorted({formula.size for formula in model.outputs[0].front})
        ]

    def headline(self) -> str:
        """The start of its first output's best formula."""
        if not self.outputs[0].front:
            return ""
        text = replace(self, outputs=self.outputs[:1], classes=self.classes[:2]).export(
            "text", Choice(best=True)
        )
        text = _LONG_NUMBER.sub(lambda found: f"{float(found[0]):.7g}", text.partition("\n#")[0])
        return " ".join(text.split())[:_HEADLINE_CHARACTERS]

    def sympy(self, choice: Choice = SERVED) -> list[Any]:
        """For each output, an expression with one plain symbol for each feature that it uses."""
        from flashd.programs.symbolic import to_sympy

        names = [each.name for each in self._with_exposure(1.0).features]
        return [to_sympy(each, names) for each in self._expressions(choice)]

    def with_bounds(self, values: np.ndarray, half_widths: np.ndarray | None) -> Prediction:
        return Prediction(
            values, 0, None, self.never_negative, half_widths, at_most_one=self.at_most_one
        )

    def to_json(self) -> bytes:
        return model_file.write(self)

    @staticmethod
    def from_json(text: bytes) -> Model:
        """Raises InvalidInput or LimitExceeded unless the file is a sound model."""
        return Model(**vars(model_file.read(text)))

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_ready": {}, "_watched": {}, "_explainers": {}}

    def _chosen(self, choice: Choice) -> _Chosen:
        return tuple(each.formula(choice) for each in self.outputs)

    def _read(self, choice: Choice) -> Encoding:
        encoding = self._with_exposure(np.nan)
        steps = map(self._steps, self.outputs, self._chosen(choice), strict=True)
        read = np.concatenate([each.reading_only(len(encoding.features))[0] for each in steps])
        return encoding.only(np.unique(read).tolist())

    def _expressions(self, choice: Choice) -> list[Expression]:
        from flashd.programs.algebra import simplify
        from flashd.programs.literal import literal

        expressions, features = [], len(self._with_exposure(1.0).features)
        for output, chosen in zip(self.outputs, self._chosen(choice), strict=True):
            formula = chosen or (output.recommended if output.serves_best else None)
            steps = self._steps(output, formula)
            is_bare = formula and (formula.statement or output.link is not Link.IDENTITY)
            expressions.append(literal(steps.at(0)) if is_bare else simplify(steps, features))
        return expressions

    def _steps(self, output: Output, formula: Formula | None) -> Programs:
        """To the prediction or, for a class, to its log-odds. They read `_with_exposure`."""
        steps = output.steps if formula is None else Programs.of([formula.program])
        if self.classes or output.link is Link.IDENTITY:
            return steps
        features, last = len(self.encoding.features), steps.number - 1
        if self.exposure is not None:
            steps = steps.renumbered(np.delete(np.arange(features + steps.number + 1), features))
        mean: Program = output.link.mean(steps.at(last))
        mean = mean if self.exposure is None else variable(features) * mean
        return Programs.joined([steps.take(np.arange(last)), Programs.of([mean])])

    def _with_exposure(self, fill: float) -> Encoding:
        """As the last feature, if there is one."""
        if self.exposure is None:
            return self.encoding
        exposure = Value(self.exposure, self.exposure, fill)
        return replace(self.encoding, features=(*self.encoding.features, exposure))

    def _prepared(self, choice: Choice) -> Ready:
        """Choices of the same formulas share it, and only the served one is kept by its choice."""
        if (chosen := self._chosen(choice)) not in self._ready:
            self._ready[chosen] = self._made_ready(chosen, self._with_exposure(_REFUSED), ())
        if choice == SERVED:
            self._ready[choice] = self._ready[chosen]
        return self._ready[chosen]

    def _with_survey(self, choice: Choice) -> tuple[Ready, Survey]:
        if (chosen := self._chosen(choice)) not in self._watched:
            profile = self.profile or Profile(0, ())
            encoding, places = with_features_of(profile.inputs, self._with_exposure(_REFUSED))
            ready = self._made_ready(chosen, encoding, places.tolist())
            self._watched[chosen] = ready, Survey(profile, ready.read.searchsorted(places))
        if choice == SERVED:
            self._watched[choice] = self._watched[chosen]
        return self._watched[chosen]

    def _made_ready(self, chosen: _Chosen, encoding: Encoding, watched: Sequence[int]) -> Ready:
        """The encoding may have further features after the model's own."""
        own, runners = len(self.encoding.features) + (self.exposure is not None), []
        for output, formula in zip(self.outputs, chosen, strict=True):
            steps, features = self._steps(output, formula), len(encoding.features)
            steps = steps.renumbered(np.append(np.arange(own), features + np.arange(steps.number)))
            read, steps = steps.reading_only(features, watched)
            runners.append(Runner(read, steps, len(read)))
        return Ready(encoding, runners, None if self.exposure is None else own - 1)

    def _run(
        self,
        ready: Ready,
        rows: Table | np.ndarray,
        devices: Devices | None,
        more: np.ndarray | None = None,
        watch: Watch | None = None,
    ) -> np.ndarray:
        if isinstance(rows, Table):
            return ready.on_table(rows, devices, more, watch)
        if self.source and len(self.encoding.schema) != rows.shape[-1] == len(self.source.columns):
            rows = rows[..., match_columns(list(self.encoding.inputs), self.source.columns)]
        return ready.on_matrix(rows, devices, more, watch)


def _by_row(lines: np.ndarray) -> np.ndarray:
    return lines[0] if len(lines) == 1 else lines.T


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InvalidInput(f"an interval must lie between 0 and 1, such as 0.9, not {level}")


def _rank(errors: np.ndarray, level: float) -> int:
    return max(1, math.ceil((len(errors) + 1) * level - 1e-9))


def _quantile(errors: np.ndarray, level: float) -> float:
    """The split-conformal one."""
    check_level(level)
    if (rank := _rank(errors, level)) > len(errors):
        most = math.floor(1000 * len(errors) / (len(errors) + 1) + 1e-9) / 1000
        raise InvalidInput(
            f"too few rows were held out to calibrate a {level} interval: "
            f"the most that they support is {most:g}"
        )
    return float(errors[rank - 1])
