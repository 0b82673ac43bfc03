"""Least squares on the features as they stand: the model that every other must beat."""

import numpy as np

from flashd.learners.formulas.constants import WITHIN_ERROR, plainest
from flashd.programs.program import Program, variables, weighted_sum
from flashd.staging.rows import Rows

_MOST_FEATURES = 256  # the most correlated, on a wider table
_RIDGES = np.append(1e-14, np.geomspace(1e-6, 10, 29))  # on features with a norm of 1


def linear_formulas(rows: Rows) -> list[Program]:
    """One in the features that earn their place, and one in all of them with the best ridge."""
    shares = rows.weights / rows.weights.sum()
    table = np.vstack([rows.features, rows.target])
    units = np.abs(table).max(axis=1) + 1e-300  # so that no square overflows
    table /= units[:, None]
    means = table @ shares
    table -= means[:, None]
    table *= np.sqrt(shares)
    spreads = np.sqrt(np.einsum("ij,ij->i", table, table))
    if not spreads[-1] > 0:
        return []
    table /= np.where(spreads > 0, spreads, np.inf)[:, None]
    target, count = table[-1], len(shares)
    strongest = np.argsort(-np.abs(table[:-1] @ target), kind="stable")[:_MOST_FEATURES]
    columns = np.sort(strongest[spreads[strongest] > 0])
    design = table[columns]
    gram, cross = design @ design.T, design @ target

    def formula(chosen: np.ndarray, solution: np.ndarray) -> Program:
        read = columns[chosen]
        noise = np.linalg.norm(target - solution @ design[chosen]) / np.sqrt(count)
        slack = max(WITHIN_ERROR * noise / np.sqrt(len(read) + 1), 1e-12) * spreads[-1]
        slopes = solution * spreads[-1] / spreads[read]
        scales = units[-1] / units[read]
        slopes = np.array(list(map(plainest, slopes * scales, slack / spreads[read] * scales)))
        intercept = (means[-1] - (slopes / scales) @ means[read]) * units[-1]
        return weighted_sum(variables(read), slopes, plainest(intercept, slack * units[-1]))

    formulas = []
    if len(chosen := _forward_selection(gram, cross, count, len(table) - 1)):
        solution = np.linalg.solve(gram[np.ix_(chosen, chosen)], cross[chosen])
        formulas.append(formula(chosen, solution))
    if len(chosen) < len(columns) == np.count_nonzero(spreads[:-1]):
        formulas.append(formula(np.arange(len(columns)), _best_ridge(gram, cross, count)))
    return [each for each in formulas if np.isfinite(each.args).all()]


def _forward_selection(gram: np.ndarray, cross: np.ndarray, rows: int, offered: int) -> np.ndarray:
    """The features at the best stop along the way, by the extended Bayesian criterion."""
    left, cross = gram.copy(), cross.copy()
    order: list[int] = []
    unexplained, costs = 1.0, [0.0]
    for _ in range(min(len(cross), rows - 3)):
        novelty = left.diagonal()
        gains = cross**2 / np.where(novelty > 1e-9, novelty, np.inf)
        if not gains[best := int(gains.argmax())] > 0 or unexplained < 1e-13:
            break
        order.append(best)
        unexplained -= gains[best]
        column = left[best] / novelty[best]
        cross -= column * cross[best]
        left -= np.outer(column, left[best])
        # Only the rows that the coefficients leave free can show how good a fit is.
        free = rows - len(order) - 1
        fit = free * np.log(max(unexplained, 1e-13) * (rows - 1) / free)
        costs.append(fit + len(order) * np.log(rows * offered))
    return np.sort(order[: int(np.argmin(costs))]).astype(np.intp)


def _best_ridge(gram: np.ndarray, cross: np.ndarray, rows: int) -> np.ndarray:
    """The solution with the least error by generalised cross-validation."""
    strengths, directions = np.linalg.eigh(gram)
    strong = strengths > 1e-10
    strengths, directions = strengths[strong], directions[:, strong]
    along = directions.T @ cross / strengths
    kept = strengths / (strengths + _RIDGES[:, None])
    unexplained = np.maximum(1 - (kept * (2 - kept)) @ (strengths * along**2), 1e-15)
    free = np.maximum(rows - 2 - kept.sum(axis=1), 1e-9)
    return directions @ (along * kept[np.argmin(unexplained / free**2)])
