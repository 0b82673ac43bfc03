"""How one output uses the rows: which searches it runs, and what it serves from them."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from flashd.losses.measures import Measure
from flashd.model.model import Model
from flashd.training.gauge import Scored
from flashd.training.search import Search
from flashd.training.summary import Share
from flashd.training.verdict import Answers


class Errors(NamedTuple):
    rmse: float | None = None
    loss: float | None = None  # unless that is squared


class Result(NamedTuple):
    """Errors are from rows that the measured model had not seen."""

    model: Model
    validation: Errors
    test: Errors
    weights: tuple[Share, ...]
    scored: tuple[Scored, ...] = ()  # the validation rows, and the test rows if there are any
    # The rest is only in the last one.
    importances: tuple[Share, ...] = ()
    measures: tuple[Measure, ...] = ()
    notes: tuple[str, ...] = ()
    answers: tuple[Answers, ...] = ()  # by target


class RowCounts(NamedTuple):
    train: int
    validation: int
    test: int


class Scheme(ABC):
    searches: list[Search]  # the first gives the model, and decides when to halt
    turns: tuple[int, ...]  # the search of each instance, over and over
    counts: RowCounts

    @abstractmethod
    def result(self, is_last: bool) -> Result:
        """The last one is refitted, and measured on all its held-out rows."""

    def halted(self) -> bool:
        """An exact model waits until every search has had its say, or the errors would be stale."""
        main, *others = self.searches
        if not main.halted():
            return False
        patience = main.learner.least_instances
        return main.state.turns >= patience or all(search.halted() for search in others)
