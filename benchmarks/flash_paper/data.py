"""Tables with one fixed split, as in the paper: replicas differ only in their seeds."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from flashctl.frames import as_table
from flashctl.table import Table

TARGET, ORDER = "target", "row order"
YEAR_PREDICTION, GENERATED = "YearPredictionMSD", "generated"
_PUBLISHED_TEST_SHARE = (
    51_630 / 515_345
)  # the file's last rows, which share no artist with the rest


class Data(NamedTuple):
    table: Table  # its last rows by `ORDER` are the test split, and those before them validation
    test_fraction: float


@lru_cache(2)
def load(name: str, path: Path | None, most_rows: int | None) -> Data:
    if name == YEAR_PREDICTION:
        frame = pd.read_csv(path, header=None, dtype=np.float32).rename(columns="x{}".format)
        return _ordered(frame.rename(columns={"x0": TARGET}), _PUBLISHED_TEST_SHARE)
    if name == GENERATED:
        frame = pd.DataFrame(np.random.default_rng(0).normal(size=(most_rows or 10_000, 6)))
        frame[5] += frame[0] * frame[1] + frame[2]
    else:
        frame = pd.read_csv(path).sample(frac=1, random_state=0).iloc[:most_rows]
    frame.columns = [*(f"x{index}" for index in range(frame.shape[1] - 1)), TARGET]
    return _ordered(frame, 0.2)


def _ordered(frame: pd.DataFrame, test_fraction: float) -> Data:
    return Data(as_table(frame.copy().assign(**{ORDER: np.arange(len(frame))})), test_fraction)
