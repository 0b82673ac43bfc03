"""Features for a text column: indicators of its frequent texts, and a mean of the target."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from flashctl.literals.categories import fold
from flashctl.table import Column
from flashd.data.features import Feature, Level, Mean, known_texts
from flashd.data.keys import ranks_at_random

FOLDS = 5
_FOLD_SEED = 2**63  # which no job has, so that folds say nothing of splits
_MOST_INDICATORS = 16
_MOST_MEANS = 20_000
_LEAST_ROWS = 3  # below which a text is rare
_LEAST_INDICATED_SHARE = 0.005


def folds_of(key: Sequence[Column], rows: np.ndarray) -> np.ndarray:
    """At random, but rows that agree in the key share a fold, or they would tell on each other."""
    return (ranks_at_random(key, _FOLD_SEED)(rows) * FOLDS).astype(np.intp)


def text_features(
    column: Column, rows: np.ndarray, folds: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[list[Feature], tuple[Mean, ...]]:
    """The features, and for a mean over many texts its out-of-fold stand-ins."""
    codes, positions, counts = np.unique(
        column.values[rows], return_inverse=True, return_counts=True
    )
    counts[codes < 0] = 0
    distinct = np.count_nonzero(counts)
    # Ties go by appearance in the table, which no order of the categories can change.
    first = np.full(len(codes), len(rows))
    np.minimum.at(first, positions, np.arange(len(rows)))
    known = np.lexsort((first, -counts))[:_MOST_MEANS]
    known = known[counts[known] >= _LEAST_ROWS]
    texts = [column.categories[code] for code in codes[known].tolist()]

    frequent = np.count_nonzero(counts[known] >= _LEAST_INDICATED_SHARE * len(rows))
    indicated = min(int(frequent), _MOST_INDICATORS)
    if distinct == 2 and counts.sum() == len(rows):
        indicated = min(indicated, 1)
    features: list[Feature] = [
        Level(f"{column.name}_is_{text[:40]}", column.name, text) for text in texts[:indicated]
    ]
    is_identifier = counts[known[indicated:]].sum() < 0.1 * len(rows) < distinct
    if len(known) < 3 or (is_identifier and distinct > _MOST_INDICATORS):
        return features, ()

    numbering = np.full(len(codes), len(known))
    numbering[known] = np.arange(len(known))
    means, overall = _shrunk_means(numbering[positions], len(known), folds, targets, weights)
    whole, *out_of_fold = (
        Mean(f"{column.name}_mean", column.name, dict(zip(texts, line, strict=True)), overall)
        for line in means.tolist()
    )
    return [whole, *features], tuple(out_of_fold) if len(known) > indicated else ()


def contested_texts(column: Column, rows: np.ndarray, features: list[Feature]) -> tuple[str, ...]:
    """The features' texts, folded, of which those rows hold more than one spelling."""
    if not (known := set(map(fold, known_texts(features)))):
        return ()
    codes = np.unique(column.values[rows])
    held = Counter(fold(column.categories[code]) for code in codes[codes >= 0].tolist())
    return tuple(sorted(key for key in known if held[key] > 1))


def _shrunk_means(
    levels: np.ndarray, known: int, folds: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each known level's mean over all rows, then without each fold; and the overall mean."""
    weights = weights / weights.max()
    weights /= weights.mean()
    scale = float(np.abs(targets).max()) or 1.0  # so that no square overflows
    overall = float(np.average(targets / scale, weights=weights))
    residuals = targets / scale - overall
    cells = folds * (known + 1) + levels

    def by_fold(values: np.ndarray) -> np.ndarray:
        sums = np.bincount(cells, values, FOLDS * (known + 1)).reshape(FOLDS, -1)[:, :known]
        total = sums.sum(axis=0)
        return np.vstack([total, total - sums])

    mass, sums = by_fold(weights), by_fold(weights * residuals)
    prior = _prior_rows(mass[0], sums[0], by_fold(weights * residuals**2)[0])
    return (overall + sums / (mass + prior)) * scale, overall * scale


def _prior_rows(mass: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> float:
    """Empirical Bayes: the variance within levels over that between them."""
    explained = float((sums**2 / np.maximum(mass, 1e-300)).sum())
    within = (squares.sum() - explained) / max(mass.sum() - len(mass), 1.0)
    between = (explained - len(mass) * within) / max(mass.sum(), 1.0)
    return float(np.clip(within / max(between, 1e-300), 0.5, 100.0))
