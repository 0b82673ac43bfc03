"""Least squares on the features as they stand: the model that every other must beat."""

from itertools import islice

import numpy as np

from flashd.fitting.least_squares import forward_selection, solved, with_best_ridge
from flashd.laws.rounding import WITHIN_ERROR, plainest
from flashd.programs.monotone import SIGNS
from flashd.programs.program import Program, variables, weighted_sum
from flashd.staging.rows import Rows

_MOST_FEATURES = 256  # the most correlated, on a wider table


def linear_formulas(rows: Rows, directions: np.ndarray) -> list[Program]:
    """One in the features that earn their place, and one in all of them with the best ridge.

    A feature whose slope would be against its direction is left out.
    """
    signs, left_out = SIGNS[directions], np.zeros(len(directions), bool)
    while True:
        formulas = _lines(rows, left_out)
        read, slopes = (np.concatenate([[], *(f.args[at::4] for f in formulas)]) for at in (1, 2))
        if not len(wrong := read[signs[read.astype(np.intp)] * slopes < 0]):
            return formulas
        left_out[wrong.astype(np.intp)] = True


def _lines(rows: Rows, left_out: np.ndarray) -> list[Program]:
    shares = rows.weights / rows.weights.sum()
    table = np.vstack([rows.features, rows.target])
    table[:-1][left_out] = 0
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
        slopes = np.array(
            list(map(plainest, slopes * scales, slack / spreads[read] * scales, strict=True))
        )
        intercept = (means[-1] - (slopes / scales) @ means[read]) * units[-1]
        return weighted_sum(variables(read), slopes, plainest(intercept, slack * units[-1]))

    formulas = []
    if len(chosen := _earning_their_place(gram, cross, count, len(table) - 1)):
        solution = solved(gram[np.ix_(chosen, chosen)], cross[chosen], 0.0)
        formulas.append(formula(chosen, solution))
    if len(chosen) < len(columns) == np.count_nonzero(spreads[:-1]):
        formulas.append(formula(np.arange(len(columns)), with_best_ridge(gram, cross, count)))
    return [each for each in formulas if np.isfinite(each.args).all()]


def _earning_their_place(
    gram: np.ndarray, cross: np.ndarray, rows: int, offered: int
) -> np.ndarray:
    """The features at the best stop of forward selection, by the extended Bayesian criterion."""
    order: list[int] = []
    unexplained, costs = 1.0, [0.0]
    for feature, gain in islice(forward_selection(gram, cross, 1e-9, 1.0), max(rows - 3, 0)):
        order.append(feature)
        unexplained -= gain
        # Only the rows that the coefficients leave free can show how good a fit is.
        free = rows - len(order) - 1
        fit = free * np.log(max(unexplained, 1e-13) * (rows - 1) / free)
        costs.append(fit + len(order) * np.log(rows * offered))
        if unexplained < 1e-13:
            break
    return np.sort(order[: int(np.argmin(costs))]).astype(np.intp)
