"""`FlashClassifier`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from flashctl.errors import InvalidInput
from flashctl.literals.texts import shown_text
from flashctl.table import Table
from flashd.data.classes import Class, class_name
from flashd.estimator.base import FlashEstimator
from flashd.estimator.inputs import with_column
from flashd.model.model import Choice, Model, Source

if TYPE_CHECKING:
    from flashd.training.setup import Start


class FlashClassifier(ClassifierMixin, FlashEstimator):
    """As `FlashRegressor`, for classes. Its formulas give log-odds: of the second of two classes,
    or of each class against the rest.

    `increasing` and `decreasing` need two classes, and speak of the second one's probability.
    """

    _SETTLED: ClassVar[dict[str, Any]] = {
        "classify": True,
        **dict.fromkeys(("loss", "quantile", "tweedie_power", "exposure", "sigma")),
    }
    _labels: Any  # the classes that training numbers, or None if it is to find them

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows whose `y` is missing are left out. The rows of one of `groups` stay in one split."""
        self._labels = None
        self.classes_ = super().fit(X, y, sample_weight, groups)._labels  # in their own type
        return self

    def partial_fit(  # type: ignore[override]
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """As `FlashRegressor`'s. The first call needs `classes`, unless its rows hold them all."""
        given = None if classes is None else _numbered(column_or_1d(classes))[0]
        self._labels = self.classes_ if self.__sklearn_is_fitted__() else given
        if given is not None and {*given.tolist()} != {*self._labels.tolist()}:
            raise InvalidInput(
                f"classes must be those that the model has: {self._labels.tolist()!r:.200}"
            )
        self.classes_ = super().partial_fit(X, y, sample_weight, groups)._labels
        return self

    def predict(self, X: Any, max_size: int | None = None, *, best: bool = False) -> np.ndarray:
        """Each row's likeliest class."""
        places = self.predict_proba(X, max_size, best=best).argmax(axis=1)
        return self.classes_[places]

    def predict_proba(
        self, X: Any, max_size: int | None = None, *, best: bool = False
    ) -> np.ndarray:
        """[row, class], from the served model or from formulas, as `FlashRegressor.predict`."""
        return self._answers(X, Choice(max_size, best))

    def _with_targets(
        self, inputs: Table, y: Any, names: Sequence[str] = ()
    ) -> tuple[Table, list[str]]:
        is_nullable = hasattr(y, "isna") and not isinstance(
            getattr(y, "dtype", None), np.dtype | None
        )
        labels = column_or_1d(y.to_numpy(object) if is_nullable else y, warn=True)  # not as floats
        found, places = _numbered(labels)
        self._labels = found if self._labels is None else self._labels
        if len(self._labels) < 2:
            raise InvalidInput(
                f"y has {len(self._labels)} class, and there must be two to tell apart"
            )
        known = {label: at for at, label in enumerate(self._labels.tolist())}
        if new := [each for each in found.tolist() if each not in known]:
            raise InvalidInput(f"y holds {new[0]!r:.60}, which is not among the classes")
        renumbered = np.array([*(known[each] for each in found.tolist()), np.nan])
        places = renumbered[np.nan_to_num(places, nan=-1).astype(np.intp)]
        name = names[0] if names else str(getattr(y, "name", None) or "y")
        table, name = with_column(inputs, name, places, "y")
        return table, [name]

    def _start(self) -> Start:
        from flashd.training.setup import Expected

        return Expected(tuple(range(len(self._labels))))

    def _trained(self, model: Model) -> Model:
        """With the user's own labels, in place of their places."""
        labels = (each.item() if isinstance(each, np.generic) else each for each in self._labels)
        return _with_classes(
            model, [each if isinstance(each, int | float | str) else str(each) for each in labels]
        )

    def _untrained(self, model: Model) -> Model:
        return _with_classes(model, range(len(model.classes)))

    def _adopt(self, model: Model, source: Source) -> None:
        super()._adopt(model, source)
        self.classes_ = np.array(model.classes)


def _with_classes(model: Model, classes: Sequence[Class]) -> Model:
    names = list(map(class_name, classes))[len(classes) == 2 :]

    def renamed(items: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(replace(each, name=name) for each, name in zip(items, names, strict=False))

    profile = model.profile and replace(
        model.profile, predictions=renamed(model.profile.predictions)
    )
    return replace(model, classes=tuple(classes), outputs=renamed(model.outputs), profile=profile)


def _numbered(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes in order, and each row's place among them: NaN if it has none."""
    if labels.dtype != object:
        check_classification_targets(known := labels[is_known := labels == labels])
        places = np.full(len(labels), np.nan)
        classes, places[is_known] = np.unique(known, return_inverse=True)
        return classes, places
    # Objects are slow to sort, so only the distinct ones are.
    distinct = [each for each in dict.fromkeys(labels) if shown_text(each)]
    has_text = any(isinstance(each, str) for each in distinct)
    if has_text and not all(isinstance(each, str) for each in distinct):
        raise InvalidInput("y holds both text and other labels: make them all one or the other")
    classes = np.unique(np.array(distinct, object if has_text else None))
    check_classification_targets(classes.repeat(2))  # which warns if each label occurs once
    by_label = {label: at for at, label in enumerate(classes.tolist())}
    return classes, np.array([by_label.get(each, np.nan) for each in labels], float)
