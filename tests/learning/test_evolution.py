import numpy as np
import pytest

from flashd.backends.cpu import CpuBackend
from flashd.evolution.chance import new_state
from flashd.evolution.creation import Grammar, function_set, ramped_half_and_half
from flashd.evolution.fitness import INVALID, Objective
from flashd.evolution.loop import Recipe, evolve
from flashd.evolution.nsga2 import crowded_order
from flashd.evolution.population import Population
from flashd.evolution.sampling.base import Sampling
from flashd.evolution.scoring import Roles, Sample, Scorer
from flashd.evolution.shape import describe
from flashd.evolution.survival import Generational, Nsga2
from flashd.evolution.variation import Variation, breed
from flashd.programs.primitives import ARITY, EXP
from flashd.programs.program import Programs, call, constant, variable, variables
from flashd.programs.reference import evaluate

x, y, z = map(variable, range(3))
GRAMMAR = Grammar(function_set(["add", "sub", "mul", "sin"]), variables(range(3)), 0.4, 60, 8)


def depth(program):
    return program.fold(lambda *_: 1, lambda _, *operands: 1 + max(operands))


def is_one_tree(program):
    heights = np.cumsum(1 - ARITY[program.ops])
    return heights.min() >= 1 and heights[-1] == 1


def problem(rows):
    columns = np.random.default_rng(0).uniform(-2, 2, (5, rows)).astype(np.float32)
    columns[3] = columns[0] * columns[1] + columns[2] + 0.1 * columns[3]
    columns[4] = np.abs(columns[4])
    return columns, CpuBackend(1).load(columns)


def errors(programs, sample, *objectives):
    population = Population.unscored(Programs.of(programs), np.zeros(len(programs), np.int64))
    return population.scored(Scorer(sample, objectives, 10)).errors


def test_subtree_complexity_sums_the_sizes_of_all_subtrees():
    assert describe(Programs.of([call(EXP, x) + y, x]))[1].tolist() == [8, 1]


def test_fingerprints_ignore_only_the_order_of_commuting_operands():
    prints = describe(Programs.of([x + y, y + x, x - y, y - x, x + 1.0, x * y]))[0]
    assert prints[0] == prints[1]
    assert len(set(prints.tolist())) == 5


def test_ramped_half_and_half_covers_every_depth():
    programs = list(ramped_half_and_half(GRAMMAR, 200, (2, 5), np.random.default_rng(0)).each())
    assert all(map(is_one_tree, programs))
    assert set(map(depth, programs)) == {2, 3, 4, 5}


@pytest.mark.parametrize("operator", range(6))
def test_each_operator_makes_new_trees_within_the_limits(operator):
    rng = np.random.default_rng(operator)
    grammar = GRAMMAR._replace(terminals=Programs.of([x, y, constant(0.5), z * 2.0]), max_depth=9)
    programs = ramped_half_and_half(grammar, 100, (3, 6), rng)
    before, rates = set(describe(programs)[0]), Variation(*np.eye(6)[operator].tolist())
    for _ in range(10):
        homes = np.zeros(100, np.int64)
        programs = breed(programs, np.array([0, 100]), homes, grammar, rates, new_state(rng))
        assert all(is_one_tree(p) and len(p) <= 60 and depth(p) <= 9 for p in programs.each())
    assert set(describe(programs)[0]) - before


@pytest.mark.parametrize("count", [2, 3])
def test_nsga2_agrees_with_peeling_fronts_by_hand(count):
    objectives = np.random.default_rng(count).integers(0, 9, (count, 200)).astype(float)
    order = [tuple(objectives[:, index]) for index in crowded_order(objectives)]
    left = set(map(tuple, objectives.T))
    assert len(order) == len(left)
    while left:
        front = {p for p in left if not any(q != p and np.all(np.less_equal(q, p)) for q in left)}
        assert set(order[: len(front)]) == front
        order, left = order[len(front) :], left - front


def test_a_front_is_ordered_by_crowding():
    objectives = np.array([[0.0, 1, 2, 7, 10], [10.0, 9, 8, 3, 0]])
    assert crowded_order(objectives).tolist() == [0, 4, 3, 2, 1]


@pytest.mark.parametrize("weight", [None, 4])
def test_fitness_follows_the_papers_definitions(weight):
    columns, frame = problem(777)
    program, sample = x * y + 1000.0, Sample(frame, Roles(3, weight, 3), ((0, 777),))
    v, target = evaluate(program, columns).astype(float), columns[3].astype(float)
    w = columns[4] if weight else None
    covariance = np.cov(v, target, aweights=w)
    scaled = [(each - each.min()) / np.ptp(each) for each in (v, target)]
    expected = {
        Objective.CORRELATION: 1 - abs(covariance[0, 1]) / np.sqrt(covariance.diagonal().prod()),
        Objective.SCALED_MSE: np.average((scaled[0] - scaled[1]) ** 2, weights=w),
        Objective.ABSOLUTE: np.average(np.abs(v - target), weights=w),
    }
    for objective, value in expected.items():
        assert errors([program], sample, objective)[0, 0] == pytest.approx(value, rel=1e-4)


def test_constant_and_overflowing_programs_come_last():
    sample = Sample(problem(100)[1], Roles(3, None), ((0, 100),))
    found = errors([x - x, call(EXP, x * 100.0)], sample, Objective.CORRELATION)
    assert found[0].tolist() == [1, INVALID]


def run(frame, survival, racing):
    """The last generation, and the fingerprints of all that was scored on every row."""
    scored, moments = [], frame.moments

    def counting(programs, targets, weight, window, **options):
        if window == (0, frame.rows):
            scored.extend(describe(programs)[0].tolist())
        return moments(programs, targets, weight, window, **options)

    frame.moments = counting
    recipe = Recipe(200, 20, (Objective.CORRELATION,), survival, Variation(0.7, 0.1), racing=racing)
    sampling = Sampling(Sample(frame, Roles(3, None), ((0, frame.rows),)), None, None)
    generations = list(evolve(recipe, GRAMMAR, sampling, np.random.default_rng(0)))
    return [each.errors.min() for each in generations], scored


@pytest.mark.parametrize("survival", [Nsga2(), Generational()])
def test_the_best_is_never_lost_and_nothing_is_scored_twice(survival):
    bests, scored = run(problem(500)[1], survival, racing=False)
    assert bests == sorted(bests, reverse=True)
    assert bests[-1] < 0.01
    assert len(scored) == len(set(scored))


def test_racing_finds_as_much_with_fewer_full_scores():
    (raced, few), (plain, many) = (run(problem(10_000)[1], Nsga2(), on) for on in (True, False))
    assert max(raced[-1], plain[-1]) < 0.01
    assert len(few) < 0.8 * len(many)
