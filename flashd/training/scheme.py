"""How a job uses its rows: which searches it runs, and what it serves from them."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from flashd.model.model import Model
from flashd.training.search import Search
from flashd.training.summary import Share


class Result(NamedTuple):
    """Errors are from rows that the measured model had not seen."""

    model: Model
    validation_rmse: float
    test_rmse: float | None
    weights: tuple[tuple[str, float], ...]
    actual: np.ndarray  # some held-out targets
    predicted: np.ndarray
    importances: tuple[Share, ...]  # in the last one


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
