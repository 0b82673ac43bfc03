"""Each loss against scikit-learn's measure and against its own slope; and proofs of direction."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

from flashctl.options import LOSSES
from flashd.data.strata import strata_of, stratified
from flashd.losses.chosen import ChosenLoss
from flashd.losses.link import Link
from flashd.losses.loss import Scale
from flashd.losses.measures import class_measures
from flashd.losses.named import NAMED
from flashd.programs import primitives as ops
from flashd.programs.monotone import DOWN, FLAT, UP, Directions, held
from flashd.programs.parse import parse_formula
from flashd.programs.program import Programs, call, constant, variable, variables
from flashd.programs.reference import evaluate

PEERS = {
    ("squared", 0): metrics.mean_squared_error,
    ("absolute", 0): metrics.mean_absolute_error,
    ("quantile", 0.8): lambda y, p: metrics.mean_pinball_loss(y, p, alpha=0.8),
    ("huber", 0.5): lambda y, p: np.mean(
        np.where(abs(y - p) < 1, (y - p) ** 2 / 2, abs(y - p) - 0.5)
    ),
    ("relative", 0): lambda y, p: np.mean(np.log(p / y) ** 2),
    ("poisson", 0): metrics.mean_poisson_deviance,
    ("gamma", 0): metrics.mean_gamma_deviance,
    ("tweedie", 1.3): lambda y, p: metrics.mean_tweedie_deviance(y, p, power=1.3),
    ("logistic", 0): metrics.log_loss,
    ("abs(y - p)**1.5", 0): lambda y, p: np.mean(abs(y - p) ** 1.5),
    ("exp(y - p) - y + p", 0): lambda y, p: np.mean(np.exp(y - p) - y + p - 1),
}


def test_the_clients_know_every_loss():
    assert {*LOSSES} == {*NAMED} <= {name for name, _ in PEERS}


@pytest.mark.parametrize(("name", "parameter"), PEERS)
def test_a_loss_is_what_its_name_says_and_its_step_follows_its_slope(name, parameter):
    rng, chosen = np.random.default_rng(0), ChosenLoss(name, parameter)
    scale = Scale(0.7, 2.0 if chosen.link is Link.IDENTITY else 1.0)
    targets, scores = rng.gamma(2, 1, 500), rng.normal(size=500)
    if name in ("poisson", "tweedie", "logistic"):
        targets = np.minimum(targets // 1, 1 if name == "logistic" else 9)
    loss, standard = chosen.at(scale), scale.targets(chosen.link, targets)
    means = evaluate(chosen.link.mean(variable(0)), scores[None] * scale.spread + scale.centre)
    mean = loss.values(standard, scores).mean() * chosen.shown(scale)
    assert mean == pytest.approx(PEERS[name, parameter](targets, means), rel=1e-9)

    slopes = (loss.values(standard, scores + 1e-6) - loss.values(standard, scores - 1e-6)) / 2e-6
    steps, curvatures = loss.newton(standard, scores)
    smooth = abs(standard - scores) > 0.2
    assert curvatures.min() > 0
    assert_allclose((steps * curvatures)[smooth], -slopes[smooth] / 2, rtol=1e-4, atol=1e-7)


def test_the_measures_of_classes_are_scikit_learns():
    rng = np.random.default_rng(0)
    chances, weights = rng.dirichlet([1, 1, 1], 300), rng.random(300)
    chances[:100] = chances[0]  # ties
    classes = (chances.cumsum(axis=1) < rng.random((300, 1))).sum(axis=1)
    found = class_measures(chances.T, classes, weights, np.array([0.2, 0.5, 0.3]))
    assert [each.value for each in found] == pytest.approx(
        [
            metrics.log_loss(classes, chances, sample_weight=weights),
            metrics.roc_auc_score(classes, chances, multi_class="ovr", sample_weight=weights),
            metrics.accuracy_score(classes, chances.argmax(axis=1), sample_weight=weights),
        ]
    )
    assert found[-1].baseline == pytest.approx(np.average(classes == 1, weights=weights))


def test_each_class_keeps_its_share_and_a_tiny_one_trains():
    sizes = [2, 5000, 10, 1, 300]
    classes, ranks = np.repeat(range(5), sizes), np.random.default_rng(0).random(sum(sizes))
    rank = stratified(ranks.take, classes.take, strata_of(ranks, classes, 5, 0.1, 0.2))
    splits = rank(np.arange(len(ranks))).astype(int)
    counts = [np.bincount(splits[classes == each], minlength=3) for each in range(5)]
    assert_allclose(counts, np.outer(sizes, [0.7, 0.1, 0.2]), atol=1.01)
    assert [counts[0][0], counts[3][0]] == [2, 1]


def random_program(rng, functions, depth):
    if depth == 0 or rng.random() < 0.2:
        return variable(rng.integers(3)) if rng.random() < 0.7 else constant(rng.normal())
    op = rng.choice(functions)
    return call(op, *(random_program(rng, functions, depth - 1) for _ in range(ops.ARITY[op])))


def falls_somewhere(program, rng, sizes):
    """As the first variable rises and the second falls. A model gives 0 for what is undefined."""
    before = rng.normal(size=(3, 400)) * rng.choice(sizes, (3, 400))
    before[rng.random((3, 400)) < 0.1] = 0
    moves = rng.random((3, 400)) * rng.choice([0, *sizes], (3, 400)) * [[1], [-1], [0]]
    low, high = (np.nan_to_num(evaluate(program, each)) for each in (before, before + moves))
    return bool((high / 2 - low / 2 < -1e-9 * abs(low)).any())


DIRECTIONS = np.array([UP, DOWN, FLAT])


def test_no_formula_that_is_proved_to_rise_ever_falls():
    rng, box = np.random.default_rng(0), np.array([[0.5, -1, 1], [3, 2, 4]])
    domain, inside = np.outer([-1e30, 1e30], np.ones(3)), rng.uniform(*box, (50, 3)).T
    moving = 0
    for program in (random_program(rng, list(ops.BY_OP), 3) for _ in range(1500)):
        if proved := held(program, box, domain, DIRECTIONS):
            assert not falls_somewhere(proved, rng, [0.1, 3, 1e3, 1e12])
            assert_allclose(evaluate(proved, inside), evaluate(program, inside))
            moving += program.columns().min(initial=2) < 2
    assert moving > 150


def test_a_formula_is_held_only_where_its_proof_needs_it():
    box, domain = np.array([[1.0, 1, 1], [3, 3, 3]]), np.outer([-1e30, 1e30], np.ones(3))
    plain, product, bump = (parse_formula(f, "abc") for f in ("a - b + sin(c)", "a*c", "sin(a)"))
    assert held(plain, box, domain, DIRECTIONS) is plain
    assert len(held(product, box, domain, DIRECTIONS)) == len(product) + 2
    assert held(bump, box, domain, DIRECTIONS) is None


def test_no_term_of_a_chain_moves_against_its_sign():
    rng = np.random.default_rng(1)
    names = ("add", "sub", "mul", "min", "max", "ramp", "tanh", "sin", "abs")
    programs = [random_program(rng, [ops.BY_NAME[n].op for n in names], 4) for _ in range(1500)]
    directions = Directions.of(variables(range(3)), np.outer([-1e3, 1e3], np.ones(3)), DIRECTIONS)
    signs = directions.signs(Programs.of(programs))
    assert min((signs == each).sum() for each in (-1, 0, 1)) > 100
    for program, sign in zip(programs, signs, strict=True):
        for each in (1, -1) if sign == 0 else () if np.isnan(sign) else (sign,):
            assert not falls_somewhere(program * each, rng, [0.1, 3, 100])
