"""What the learning benchmarks have in common: data, peers and printing."""

import argparse
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from flashd import FlashRegressor


class Split(NamedTuple):
    X: Any
    X_test: Any
    y: np.ndarray
    y_test: np.ndarray

    def rmse(self, predictions: np.ndarray) -> float:
        error = np.sqrt(np.mean((np.asarray(predictions, float) - self.y_test) ** 2))
        return float(error) if np.isfinite(error) else np.inf


def table_arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder whose tables/ holds CSVs, target last")
    parser.add_argument("--tables", nargs="+", help="names of tables (default: all)")
    return parser


def tables(given: argparse.Namespace) -> dict[str, Path]:
    found = {path.name.split(".")[0]: path for path in sorted(given.data.glob("tables/*.csv*"))}
    if not found:
        raise SystemExit(f"there is no CSV file in {given.data / 'tables'}")
    return {name: found[name] for name in given.tables or found}


def split_table(path: Path, seed: int) -> Split:
    return split_frame(pd.read_csv(path), seed)


def split_frame(table: pd.DataFrame, seed: int) -> Split:
    """The target is last. A fifth of the rows are kept back."""
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    table.columns = [f"x{index}" for index in range(table.shape[1])]  # LightGBM minds the names
    target = table.iloc[:, -1].to_numpy(float)
    return Split(*train_test_split(table.iloc[:, :-1], target, test_size=0.2, random_state=seed))


def generated(rows: int, columns: int, seed: int, test_rows: int = 50_000) -> Split:
    """A noisy target that depends on half of the columns, in part through products and waves."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows + test_rows, columns), np.float32)
    linear, pairs = min(columns // 3 + 1, 30), min(columns // 12 + 1, 6)
    y = X[:, :linear] @ np.linspace(1.0, 0.3, linear, dtype=np.float32)
    for pair in range(linear, linear + 2 * pairs, 2):
        y += X[:, pair] * X[:, pair + 1] + np.sin(2 * X[:, pair])
    y += 0.6 * y.std() * rng.standard_normal(len(y), np.float32)
    return Split(X[:rows], X[rows:], y[:rows], y[rows:])


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def warm_up() -> None:
    """No timing includes compilation."""
    X, X_test, y, _ = generated(200, 5, 0, test_rows=5000)
    FlashRegressor(max_instances=3).fit(X, y).predict(X_test)


def lightgbm(data: Split, threads: int) -> tuple[float, float]:
    """Default LightGBM's test error, and its time to fit."""
    from lightgbm import LGBMRegressor

    model, seconds = timed(lambda: LGBMRegressor(n_jobs=threads, verbose=-1).fit(data.X, data.y))
    return data.rmse(model.predict(data.X_test)), seconds


def catboost(data: Split, threads: int) -> tuple[float, float]:
    """Default CatBoost's test error, given the text columns, and its time to fit."""
    from catboost import CatBoostRegressor

    texts = list(pd.DataFrame(data.X).select_dtypes("category"))
    X, X_test = (
        pd.DataFrame(x).astype(dict.fromkeys(texts, object)).fillna(dict.fromkeys(texts, ""))
        for x in data[:2]
    )
    model = CatBoostRegressor(
        cat_features=texts, thread_count=threads, verbose=0, allow_writing_files=False
    )
    seconds = timed(lambda: model.fit(X, data.y))[1]
    return data.rmse(model.predict(X_test)), seconds


def operon(data: Split, threads: int, seed: int, **settings: Any) -> tuple[float, float, Any]:
    """Operon's test error, its time to fit, and the fitted regressor."""
    from pyoperon.sklearn import SymbolicRegressor

    X, X_test = (np.array(pd.get_dummies(pd.DataFrame(x)), np.float32, order="F") for x in data[:2])
    model = SymbolicRegressor(
        n_threads=threads, random_state=seed, max_evaluations=10**12, **settings
    )
    _, seconds = timed(lambda: model.fit(X, data.y.astype(np.float32)))
    return data.rmse(model.predict(X_test)), seconds, model


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)
