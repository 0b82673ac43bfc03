"""The learner's parts, each against an answer that is known."""

import numpy as np
import pytest
from scipy.optimize import curve_fit

from flashd.backends.devices import Devices
from flashd.fusion.mixing import _cross_fitted_stack
from flashd.fusion.neighbours import Neighbours
from flashd.learners.chains.links import Link, plausible_link
from flashd.learners.formulas.constants import fitted
from flashd.learners.formulas.linear import linear_formulas
from flashd.programs.parse import parse_formula
from flashd.programs.primitives import CONSTANT
from flashd.programs.program import Programs, variable
from flashd.programs.reference import evaluate, evaluate_all
from flashd.staging.precision import row_scales
from flashd.staging.rows import Rows

CPU = Devices("cpu", threads=1)


def formula(text):
    return parse_formula(text, ["x", "z"])


def constants(program):
    return program.args[program.ops == CONSTANT]


def rows_of(law, noise, count=400):
    rng = np.random.default_rng(0)
    features = rng.uniform(0.5, 4, (2, count))
    return Rows(features, law(*features) + rng.normal(0, noise, count), np.ones(count))


@pytest.mark.parametrize("name", ["exp", "tanh"])
def test_a_link_starts_at_the_mean_keeps_to_the_range_and_knows_its_slope(name):
    link = Link(name, low=-0.8, high=4.0)
    sums = link.start + np.array([[0, -1e-5, 1e-5, 0.5, 0.5 + 1e-5, -50, 50]])
    means = evaluate(link.mean(variable(0)), sums)
    slopes = evaluate(link._slope(variable(0)), means[None])
    assert means[0] == pytest.approx(0, abs=0.01)
    assert slopes[[0, 3]] == pytest.approx((means[[2, 4]] - means[[0, 3]]) / 1e-5, rel=1e-3)
    assert -0.85 < means[5] <= -0.79
    assert 3.99 <= means[6] < 5
    assert slopes.min() > 0


def test_the_link_suits_the_target():
    normal = np.random.default_rng(0).normal(size=5000)

    def link(values, functions=None):
        return plausible_link((values - values.mean()) / values.std(), functions)

    assert [link(normal), link(np.exp(normal)), link(normal.clip(max=1))] == [
        *("identity", "exp", "tanh")
    ]
    assert link(np.exp(normal), ("add", "mul")) == "identity"


def test_constants_reach_the_weighted_least_squares_optimum():
    rows = rows_of(lambda x, z: 5 * np.exp(-0.7 * x) + z, noise=0.05)
    rows = rows._replace(weights=rows.features[0] ** 2)
    best = curve_fit(
        lambda features, a, b: a * np.exp(b * features[0]) + features[1],
        *rows[:2],
        p0=(5, -0.7),
        sigma=rows.weights**-0.5,
    )[0]
    assert constants(fitted(formula("2*exp(x*0.1) + z"), rows, CPU, 30)) == pytest.approx(
        best, 1e-3
    )


def test_the_stack_weighs_by_precision_and_is_judged_out_of_fold():
    rng = np.random.default_rng(0)
    independent = rng.normal(size=(2, 20_000)) * [[1], [2]]
    weights, _ = _cross_fitted_stack(*[np.vstack([independent, 3 * independent[0]])] * 2)
    assert weights == pytest.approx([0.8, 0.2, 0], abs=0.02)
    many = rng.normal(size=(40, 200))
    weights, out_of_fold = _cross_fitted_stack(many, many)
    assert np.mean(out_of_fold**2) > 1.2 * np.mean((weights @ many) ** 2)


def test_least_squares_agrees_with_numpy_and_leaves_out_noise():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(20, 500)) * 10.0 ** rng.integers(-6, 6, (20, 1))
    target = (
        features[3] / features[3].std() - features[7] / features[7].std() + rng.normal(size=500)
    )
    sparse, dense = linear_formulas(
        Rows(features, target, np.ones(500)), np.zeros(len(features), int)
    )
    design = np.column_stack([features[[3, 7]].T / features[[3, 7]].std(axis=1), np.ones(500)])
    expected = design @ np.linalg.lstsq(design, target)[0]
    assert (sparse.columns().tolist(), len(dense.columns())) == ([3, 7], 20)
    assert evaluate(sparse, features) == pytest.approx(expected, abs=0.05)


def test_a_rows_scale_is_neither_the_largest_targets_nor_the_offset():
    assert row_scales(10.0 ** np.arange(20))[5] == pytest.approx(1e5)
    assert row_scales(1e7 + np.linspace(0, 1, 20)).max() < 1
    assert row_scales(np.linspace(-1, 1, 21)).min() > 0.05


def test_programs_evaluated_together_give_what_each_gives_alone():
    programs = [formula(text) for text in ("x*2", "z*3", "sin(x) + z", "4", "max(z, 2)", "x*5")]
    features = rows_of(np.add, 0).features
    alone = [evaluate(program, features) for program in programs]
    assert np.array_equal(evaluate_all(Programs.of(programs), features), alone)


def test_neighbours_share_the_errors_of_a_missed_pattern_and_not_noise():
    rng = np.random.default_rng(0)
    features, noise = rng.uniform(0, 5, (3, 800)), rng.normal(size=800)
    assert Neighbours(features, 1).share_errors(noise + np.sin(2 * features[0]) / 2)
    assert not Neighbours(features, 1).share_errors(noise)
    assert not Neighbours(np.tile(features[:, :200], 4), 4).share_errors(np.tile(noise[:200], 4))
