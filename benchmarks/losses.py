"""Classes, counts, quantiles and constraints: test losses over those of peers."""

import argparse
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, QuantileRegressor
from sklearn.metrics import log_loss, mean_pinball_loss, mean_poisson_deviance
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.fresh_tables import FRESH, FRESH_CLASSES, FRESH_COUNTS, fresh_table
from benchmarks.shared import Split, geometric_mean, header, row, timed, warm_up
from flashd import FlashClassifier, FlashRegressor

NODES, QUANTILE, FLOOR = 30, 0.9, 0.01
EXPOSURES = ("expo", "Exp_weights")
LINEAR_ROWS = 10_000  # a quantile regression's linear program is slow on more


class Task(NamedTuple):
    name: str
    data: Split
    exposure: str | None
    flash: dict[str, Any]
    threads: int


def tasks(given: argparse.Namespace, folder: str) -> Iterator[Task]:
    paths = sorted((given.data / folder).glob("*.csv*"))
    found = {path.name.split(".")[0]: path for path in paths if given.only != "fresh"}
    fresh = {"classes": FRESH_CLASSES, "counts": FRESH_COUNTS, "tables": FRESH}[folder]
    for name in [*found, *(fresh if given.only != "data" else ())]:
        if given.tables and name not in given.tables:
            continue
        table = pd.read_csv(found[name], na_values=" ") if name in found else fresh_table(name)
        X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy()
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
        exposure = next((f"x{at}" for at, each in enumerate(X) if each in EXPOSURES), None)
        X.columns = [f"x{at}" for at in range(X.shape[1])]  # LightGBM minds the names
        y, strata = (
            (codes := np.unique(y, return_inverse=True)[1], codes)
            if folder == "classes"
            else (y * 1.0, None)
        )
        data = Split(
            *train_test_split(X, y, test_size=0.2, random_state=given.seed, stratify=strata)
        )
        flash = {
            "time_budget": given.time_budget,
            "n_jobs": given.threads,
            "random_state": given.seed,
        }
        yield Task(name, data, exposure, flash, given.threads)


def linear(model: Any) -> Any:
    """On standardised numbers, and an indicator for each category."""
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", min_frequency=5),
    )
    return make_pipeline(columns, model)


def class_loss(data: Split, chances: np.ndarray) -> float:
    return log_loss(data.y_test, chances, labels=np.unique(data.y))


def classes(task: Task) -> list[float]:
    from catboost import CatBoostClassifier

    data, texts = task.data, list(task.data.X.select_dtypes("category"))
    X, X_test = (
        x.astype(dict.fromkeys(texts, object))
        .fillna(dict.fromkeys(texts, ""))
        .astype(dict.fromkeys(texts, str))
        for x in data[:2]
    )
    peer = CatBoostClassifier(
        cat_features=texts, thread_count=task.threads, verbose=0, allow_writing_files=False
    )
    peer_seconds = timed(lambda: peer.fit(X, data.y))[1]
    model, seconds = timed(lambda: FlashClassifier(**task.flash).fit(data.X, data.y))
    own = class_loss(data, model.predict_proba(data.X_test))
    other = class_loss(data, peer.predict_proba(X_test))
    figures = [peer_seconds, seconds, own, (own + FLOOR) / (other + FLOOR)]
    if len(model.classes_) > 2:
        return [*figures, np.nan, np.nan]
    from interpret.glassbox import ExplainableBoostingClassifier

    formula = class_loss(data, model.predict_proba(data.X_test, max_size=NODES))
    rivals = (
        linear(LogisticRegression(max_iter=2000)),
        ExplainableBoostingClassifier(n_jobs=task.threads, outer_bags=2),
    )
    return figures + [
        formula / class_loss(data, each.fit(data.X, data.y).predict_proba(data.X_test))
        for each in rivals
    ]


def rate_predictions(task: Task, model: Any, weight: str = "sample_weight") -> np.ndarray:
    """Of a peer that is fitted to rates, weighted by exposure."""
    data, name = task.data, task.exposure
    if name is None:
        return model.fit(data.X, data.y).predict(data.X_test)
    model.fit(data.X.drop(columns=name), data.y / data.X[name], **{weight: data.X[name]})
    return model.predict(data.X_test.drop(columns=name)) * data.X_test[name]


def poisson(task: Task) -> list[float]:
    data = task.data
    model = FlashRegressor(loss="poisson", exposure=task.exposure, **task.flash)
    seconds = timed(lambda: model.fit(data.X, data.y))[1]
    trees = rate_predictions(
        task, LGBMRegressor(objective="poisson", n_jobs=task.threads, verbose=-1)
    )
    glm = rate_predictions(
        task, linear(PoissonRegressor(alpha=1e-4, max_iter=1000)), "poissonregressor__sample_weight"
    )
    own, *others = (
        mean_poisson_deviance(data.y_test, each)
        for each in (model.predict(data.X_test), trees, glm)
    )
    return [
        seconds,
        own,
        *(own / each for each in others),
        model.predict(data.X).sum() / data.y.sum(),
    ]


def pinball(task: Task) -> list[float]:
    data = task.data
    model = FlashRegressor(loss="quantile", quantile=QUANTILE, **task.flash)
    seconds = timed(lambda: model.fit(data.X, data.y))[1]
    trees = LGBMRegressor(objective="quantile", alpha=QUANTILE, n_jobs=task.threads, verbose=-1)
    line = linear(QuantileRegressor(quantile=QUANTILE, alpha=0, solver="highs-ipm"))
    fitted = model, trees.fit(data.X, data.y), line.fit(data.X[:LINEAR_ROWS], data.y[:LINEAR_ROWS])
    own, *others = (
        mean_pinball_loss(data.y_test, each.predict(data.X_test), alpha=QUANTILE) for each in fitted
    )
    return [seconds, own, *(own / each for each in others)]


def monotone(task: Task) -> list[float] | None:
    """In the three numbers that go most with the target on the training rows."""
    data = task.data
    numbers = data.X.select_dtypes("number").drop(columns=task.exposure or [])
    leanings = numbers.loc[:, numbers.nunique() > 2].corrwith(
        pd.Series(data.y, data.X.index), method="spearman"
    )
    signs = np.sign(leanings[leanings.abs().nlargest(3).index]).astype(int)
    is_class = data.y.dtype.kind == "i"
    if len(signs) < 3 or (is_class and data.y.max() > 1):
        return None
    flash = task.flash | {
        "increasing": list(signs[signs > 0].index),
        "decreasing": list(signs[signs < 0].index),
    }
    constraints = [signs.get(name, 0) for name in data.X if name != task.exposure]
    peer = {"monotone_constraints": constraints, "n_jobs": task.threads, "verbose": -1}
    if is_class:
        models = FlashClassifier(**flash), LGBMClassifier(**peer)
        own, other = (
            class_loss(data, m.fit(data.X, data.y).predict_proba(data.X_test)) for m in models
        )
    else:
        model = FlashRegressor(loss="poisson", exposure=task.exposure, **flash).fit(data.X, data.y)
        trees = rate_predictions(task, LGBMRegressor(objective="poisson", **peer))
        own, other = (
            mean_poisson_deviance(data.y_test, p) for p in (model.predict(data.X_test), trees)
        )
    return [own, own / other]


STUDIES: dict[
    str, tuple[Callable[[Task], list[float] | None], tuple[str, ...], tuple[str, ...]]
] = {
    "classes": (
        classes,
        ("classes",),
        (
            "CatBoost, s",
            "Flash, s",
            "Log loss",
            f"Over CatBoost's, each plus {FLOOR}",
            f"Formula of {NODES} nodes over logistic regression",
            "Over EBM",
        ),
    ),
    "poisson": (
        poisson,
        ("counts",),
        (
            "Flash, s",
            "Deviance",
            "Over LightGBM's",
            "Over a GLM's",
            "Predicted over training counts",
        ),
    ),
    "pinball": (
        pinball,
        ("counts", "tables"),
        ("Flash, s", f"Pinball loss at {QUANTILE}", "Over LightGBM's", "Over a linear model's"),
    ),
    "monotone": (monotone, ("classes", "counts"), ("Loss", "Over monotone LightGBM's")),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds classes/, counts/ and tables/")
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--only", choices=("fresh", "data"), help="one of the two sets of tables")
    parser.add_argument("--tables", nargs="+", help="names of tables (default: all)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--time-budget", type=float, default=20)
    parser.add_argument("--threads", type=int, default=2)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    warm_up()
    for measure, folders, columns in map(STUDIES.get, given.studies):
        header("Table", *columns)
        results = []
        for task in (each for folder in folders for each in tasks(given, folder)):
            if figures := measure(task):
                row(task.name, *(f"{each:.4f}" for each in figures))
                results.append(figures)
        row("Geometric mean", *(geometric_mean(each[each > 0]) for each in np.array(results).T))


if __name__ == "__main__":
    main()
