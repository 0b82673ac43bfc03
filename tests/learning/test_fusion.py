import numpy as np
import pytest

from flashd.fitting.ridge import Ridge
from flashd.fusion.arm import arm_weights
from flashd.fusion.halting import has_learnt
from flashd.learners.factoring import factor
from flashd.losses.chosen import Likelihood


def weights(errors, rows_per_block=1):
    rows = np.full(errors.shape[1], rows_per_block)
    return arm_weights(errors, rows, Likelihood(), np.random.default_rng(0))


def test_arm_equals_the_printed_form_where_that_does_not_underflow():
    errors = np.array([[1.0, 2.0], [1.5, 0.5], [3.0, 2.5]])  # two rows, so two possible splits
    splits = []
    for variance, beta in (errors.T, errors.T[::-1]):
        likelihood = np.sqrt(variance) ** -1 * np.exp(-beta / variance / 2)
        splits.append(likelihood / likelihood.sum())
    share = (weights(errors) - splits[1]) / (splits[0] - splits[1])
    assert share == pytest.approx(np.full(3, share[0]))
    assert 0.35 < share[0] < 0.65


def test_arm_holds_at_real_sizes_and_with_exact_models():
    errors = np.random.default_rng(0).chisquare(1000, 128) * np.array([[1.0], [1.05], [1e90]])
    assert weights(errors, 1000) == pytest.approx([1, 0, 0], abs=1e-6)
    assert weights(errors * [[0], [0], [1]], 1000) == pytest.approx([0.5, 0.5, 0])


def curve(rmses):
    return [np.random.default_rng(0).chisquare(50, 100) * rmse**2 for rmse in rmses]


def test_halting_waits_for_the_error_to_level_off():
    assert not has_learnt(curve(np.linspace(1, 0.9, 20)), 5000, 8)
    assert has_learnt(curve([1, 0.8, 0.7] + [0.6] * 17), 5000, 8)
    assert not has_learnt(curve([1] * 7), 5000, 8)


def test_factoring_draws_the_papers_shares():
    draws = [factor(1000, 90, np.random.default_rng(seed)) for seed in range(60)]
    assert {len(set(columns)) for _, columns in draws} == {5, 10, 20, 40, 60, 80, 90}
    assert {len(set(rows)) for rows, _ in draws} == {500}


def test_ridge_stays_equal_to_a_fresh_solution_as_terms_come_and_go():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9, 200))
    target = 3 * X[0] + 2 * X[2] + X[5] + 0.01 * rng.normal(size=200)
    gram, products, penalties = X @ X.T, X @ target, np.full(9, 0.1)
    ridge = Ridge(gram[4:, 4:], penalties[4:])
    left = products[:4] - gram[:4, 4:] @ ridge.step(np.zeros(5), products[4:])
    chosen, _ = ridge.select(gram[:4, 4:], gram[:4, :4], penalties[:4], left, np.ones(4), 4)
    assert chosen.tolist() == [0, 2]
    terms = np.array([0, 2, 4, 5, 6, 7, 8])
    coefficients = ridge.step(np.zeros(7), products[terms])
    kept = ridge.prune(coefficients, 1.0, 0, 7)
    assert terms[kept].tolist() == [0, 2, 5, 8]  # the last stands for the intercept
    fresh = gram[np.ix_(terms[kept], terms[kept])] + 0.1 * np.eye(4)
    assert coefficients[kept] == pytest.approx(np.linalg.solve(fresh, products[terms[kept]]))
    assert ridge.inverse == pytest.approx(np.linalg.inv(fresh))
