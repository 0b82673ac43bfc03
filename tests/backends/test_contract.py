"""Holds every backend to the reference evaluator and to the promises of `Frame`."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import balanced, random_columns, random_programs

from flashd.backends.code import assemble
from flashd.backends.cpu import CpuBackend, crew
from flashd.backends.cuda import split
from flashd.backends.frame import MAX_TARGETS
from flashd.fitting.derivatives import with_derivatives
from flashd.programs.primitives import BY_NAME, PRIMITIVES
from flashd.programs.program import Programs, call, constant, variable
from flashd.programs.reference import evaluate

WEIGHT = 5
AWKWARD = [0.0, 1e-30, 1e-12, 1e-4, 0.5, 1.0, np.pi, 20.0, 88.0, 90.0, 1e5, 2e6, 1e19, 1e30, np.inf]
AWKWARD = np.array([*AWKWARD, *np.negative(AWKWARD), np.nan])
BINARY = [primitive for primitive in PRIMITIVES if primitive.arity == 2]


@pytest.fixture(params=["cpu", "cpu-3-threads", "cuda", "cuda-split"])
def backend(request, monkeypatch):
    monkeypatch.setattr(crew, "_WORTH_A_THREAD", 1)
    monkeypatch.setattr(split, "WORTH_SPLITTING", 1)
    if request.param.startswith("cpu"):
        made = CpuBackend(1 if request.param == "cpu" else 3)
        yield made
        made.close()
    else:
        gpus = request.getfixturevalue("gpus")
        yield gpus[0] if request.param == "cuda" else in_pieces(gpus, monkeypatch)


def in_pieces(gpus, monkeypatch):
    for gpu in gpus:
        monkeypatch.setattr(gpu, "scratch_bytes", 1)  # one tile a launch
    return SimpleNamespace(
        load=lambda values: split.SplitFrame([gpu.load(values) for gpu in (gpus[0], gpus[-1])]),
        load_precise=gpus[-1].load_precise,
        predict=gpus[-1].predict,
    )


def output(frame, program):
    with frame.take(np.arange(frame.rows), spare=1) as copy:
        copy.assign(frame.columns, program)
        return copy.read(frame.columns)


def exact_outputs(programs, values):
    return np.array([evaluate(each, values.astype(np.float64)) for each in programs.each()])


def assert_sums(actual, terms, size):
    """Within float32 rounding of `size`, the magnitude of what went into each term."""
    assert np.all(np.abs(actual - terms.sum(axis=-1)) <= 1e-5 * size.sum(axis=-1))


def check_moments(moments, programs, values, targets, weight, windows):
    windows = np.broadcast_to(windows, (programs.number, 2))
    for index, outputs in enumerate(exact_outputs(programs, values)):
        rows = slice(*windows[index])
        v, y = outputs[rows], values[targets, rows]
        w = np.ones(len(v)) if weight is None else values[weight, rows].astype(np.float64)
        u, size = v - v[0], 1 + np.abs(v) + np.abs(v[0])
        own = moments._make(field[index] for field in moments)
        assert_allclose([own.shift, own.low, own.high], [v[0], v.min(), v.max()], 1e-5, 1e-5)
        assert_sums(own.total, w * u, w * size)
        assert_sums(own.square, w * u * u, w * size**2)
        assert_sums(own.absolute, w * np.abs(v - y[0]), w * size)
        assert_sums(own.cross, w * u * y, w * size * np.abs(y))


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_every_primitive_on_awkward_and_ordinary_values(backend, precision):
    ordinary = np.random.default_rng(0).normal(size=(2, 300)) * np.geomspace(1e-3, 1e3, 300)
    pairs = np.array(list(itertools.product(AWKWARD, repeat=2))).T
    values = np.hstack([pairs, ordinary]).astype(precision)
    with backend.load(values.astype(np.float32)) as frame:
        for primitive in PRIMITIVES:
            program = call(primitive.op, *map(variable, range(primitive.arity)))
            if precision == np.float32:
                actual = output(frame, program)
            else:
                actual = backend.predict(assemble(Programs.of([program])), values)
            error = 8 * np.finfo(precision).eps
            floor = error if primitive.name in ("sin", "cos", "log") else 2e-38
            assert_allclose(actual, evaluate(program, values), error, floor, err_msg=primitive.name)


@pytest.mark.parametrize("primitive", BINARY, ids=lambda primitive: primitive.name)
def test_operands_from_every_source_in_either_order(backend, primitive):
    values = np.abs(random_columns(40)) + 1
    leaves = itertools.cycle([variable(0), constant(0.75), variable(1), variable(2), constant(2)])
    trees = [balanced(depth, lambda a, b: a + b, leaves) for depth in (0, 0, 1, 2, 3, 4, 5)]
    if primitive.name == "pow":  # which would overflow
        trees[2:] = [call(BY_NAME["tanh"].op, tree * 0.1) + 1.0 for tree in trees[2:]]
    pairs = [call(primitive.op, a, b) for a, b in itertools.product(trees, repeat=2)]
    # Beside a larger tree, a pair's values lie in later slots of the stack.
    buried = [call(primitive.op, trees[2], trees[3]), call(primitive.op, trees[3], trees[2])]
    for depth in range(3, 7):
        buried += [balanced(depth, lambda a, b: a + b, leaves) * each for each in buried[-2:]]
    programs = Programs.of([*pairs, *buried])
    with backend.load(values) as frame:
        check_moments(
            frame.moments(programs, [3], extremes=True, absolute=True),
            *(programs, values, [3], None, (0, 40)),
        )


@pytest.mark.parametrize(
    ("rows", "window", "weight", "targets"),
    [
        (1, None, None, [4]),
        (512, None, WEIGHT, [4, 0]),
        (700, (3, 4), None, [4]),
        (1300, (500, 1030), WEIGHT, [index % 5 for index in range(MAX_TARGETS)]),
        (2100, None, None, [4, 3, 2]),
    ],
)
def test_moments_of_random_programs(backend, rows, window, weight, targets):
    values, programs = random_columns(rows), random_programs(rows, 24, 4)
    with backend.load(values) as frame:
        moments = frame.moments(programs, targets, weight, window, extremes=True, absolute=True)
        plain = frame.moments(programs, targets, weight, window)
    check_moments(moments, programs, values, targets, weight, window or (0, rows))
    for field in ("shift", "total", "square", "cross"):
        assert_array_equal(getattr(plain, field), getattr(moments, field))


def test_each_program_may_have_its_own_window(backend):
    values, programs = random_columns(20_000), random_programs(1, 5, 4)
    windows = np.array([[0, 1], [19_999, 20_000], [100, 1700], [16_000, 17_000], [511, 513]])
    with backend.load(values) as frame:
        moments = frame.moments(programs, [4], WEIGHT, windows, extremes=True, absolute=True)
    check_moments(moments, programs, values, [4], WEIGHT, windows)


def test_a_constant_output_has_no_spread_and_a_large_mean_hides_none(backend):
    values = random_columns(1000)
    flat = [constant(0.1), call(BY_NAME["sin"].op, variable(0) * 0.0 + 0.3) / 7.0]
    with backend.load(values) as frame:
        moments = frame.moments(Programs.of([*flat, variable(0) + 1e4]), [4])
    assert not moments.square[:2].any()
    assert moments.square[2] / 1000 - (moments.total[2] / 1000) ** 2 == pytest.approx(
        values[0].var(), rel=1e-3
    )


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("row", [0, 599])
def test_one_bad_output_spoils_its_own_window_only(backend, bad, row):
    values = random_columns(600)
    values[0, row], values[WEIGHT, row] = bad, 0
    programs = Programs.of([variable(0) * variable(0), variable(1)])
    with backend.load(values) as frame:
        assert np.isfinite(frame.moments(programs, [4], WEIGHT).square).tolist() == [False, True]
        inner = frame.moments(programs, [4], WEIGHT, (1, 599), extremes=True, absolute=True)
        assert all(np.isfinite(field).all() for field in inner)
        assert np.isfinite(frame.products(programs, window=(1, 599))).all()


def test_empty_batches(backend):
    none, one = Programs.of([]), Programs.of([variable(0)])
    with backend.load(random_columns(10)) as frame:
        assert frame.moments(none, [1, 2], extremes=True).cross.shape == (0, 2)
        assert frame.products(none).shape == (0, 0)
        assert frame.products(one, none).shape == (1, 0)


@pytest.mark.parametrize(
    ("lefts", "rights", "weight", "window"),
    [(1, 1, None, (7, 8)), (3, 70, WEIGHT, (100, 1100)), (67, None, WEIGHT, (0, 530))],
)
def test_products(backend, lefts, rights, weight, window):
    values, left = random_columns(1200), random_programs(1, lefts, 4, 4)
    right = None if rights is None else random_programs(2, rights, 4, 4)
    with backend.load(values) as frame:
        actual = frame.products(left, right, weight, window)
    values = values[:, slice(*window)]
    a = exact_outputs(left, values)[:, None]
    b = exact_outputs(left if right is None else right, values)
    w = 1 if weight is None else values[weight]
    assert_sums(actual, w * a * b, w * (1 + np.abs(a)) * (1 + np.abs(b)))
    if right is None:
        assert_array_equal(actual, actual.T)


def test_take_write_assign_and_read(backend):
    values, random = random_columns(1100), np.random.default_rng(0)
    rows, columns = random.integers(0, 1100, 530), np.array([4, 0, 4])
    with backend.load(values) as frame, frame.take(rows, columns, spare=2) as taken:
        assert (taken.rows, taken.columns) == (530, 5)
        expected = np.vstack([values[columns][:, rows], np.zeros((2, 530), np.float32)])
        assert_array_equal([taken.read(column) for column in range(5)], expected)
        written = random.normal(size=(2, 530))
        taken.write(3, written)
        taken.assign(0, variable(0) * variable(3) - variable(0))
        expected[3:] = written
        expected[0] = expected[0] * expected[3] - expected[0]
        for count in (0, 520):
            changed, cells = random.permutation(530)[:count], random_columns(count)[:5]
            taken.write_rows(changed, cells)
            expected[:, changed] = cells
        assert_array_equal([taken.read(column) for column in range(5)], expected)
        assert_array_equal(frame.read(4), values[4])


def test_a_program_of_twenty_thousand_nodes(backend):
    values, terms = random_columns(70), random_programs(3, 1024, 5, 14)
    program = balanced(10, lambda a, b: a + b, terms.each())
    assert len(program) > 20_000
    with backend.load(values) as frame:
        expected = evaluate(program, values.astype(np.float64))
        assert_allclose(output(frame, program), expected, atol=1e-3)


@pytest.mark.parametrize("rows", [1, 129, 1000])
def test_predict_runs_steps_in_float64(backend, rows):
    features = random_columns(rows, 3).astype(np.float64) + 1e-9
    steps = [random_programs(step, 1, 3 + step, 40).at(0) for step in range(4)]
    steps.append(balanced(6, lambda a, b: a - b, itertools.cycle(map(variable, range(7)))) + 0.1)
    known = features
    for step in steps:
        known = np.vstack([known, evaluate(step, known)])
    assert_allclose(
        backend.predict(assemble(Programs.of(steps)), features), known[-1], 1e-11, 1e-11
    )


def test_a_precise_frame_reads_its_own_columns_and_those_it_is_sent(backend):
    held, sent = np.split(random_columns(300).astype(np.float64) + 1e-9, [4])
    read, program = np.array([3, 1]), variable(0) - variable(1) * variable(2) / (variable(3) + 1)
    outputs = backend.load_precise(held).outputs(assemble(Programs.of([program])), read, sent)
    assert_allclose(outputs, evaluate(program, np.vstack([held[read], sent])), 1e-13)


@pytest.mark.parametrize("rows", [5, 300])
def test_grams_of_derivatives_agree_with_differences_for_every_primitive(backend, rows):
    random = np.random.default_rng(0)
    columns, (x, z, p, q) = random.uniform(0.1, 0.9, (2, rows)), map(variable, range(4))
    operands = (x * p * 0.7 + 0.1, q * call(BY_NAME["sin"].op, z))
    programs = [call(each.op, *operands[: each.arity]) * p + z for each in PRIMITIVES]
    programs += [x * z + 1.0, p]
    counts = np.array([2] * len(PRIMITIVES) + [0, 1])
    trials = random.permutation(np.tile(np.arange(len(programs)), 2))
    values = random.uniform(0.5, 1.2, (len(trials), 2))
    routines = with_derivatives(Programs.of(programs), 2, counts)
    grams = backend.load_precise(columns).grams(routines, trials, values)

    def outputs(program, parameters):
        return evaluate(program, np.vstack([columns, np.tile(parameters[:, None], rows)]))

    for trial, own, gram in zip(trials, values, grams, strict=True):
        above, below = (
            [outputs(programs[trial], own + h) for h in np.eye(2) * s] for s in (1e-7, -1e-7)
        )
        results = np.vstack([outputs(programs[trial], own), np.subtract(above, below) / 2e-7])
        assert_allclose(gram, results @ results.T, 1e-4, 1e-6)


def test_results_depend_on_neither_the_batch_nor_other_callers(backend):
    programs = random_programs(5, 20, 4)
    with backend.load(random_columns(1500)) as frame:

        def score(share):
            batch = programs.take(share)
            moments = frame.moments(batch, [4, 3], WEIGHT, extremes=True, absolute=True)
            return np.column_stack([*moments, frame.products(batch, programs.take(np.arange(3)))])

        together = score(np.arange(20))
        with ThreadPoolExecutor(3) as pool:
            apart = pool.map(score, np.split(np.arange(20), [1, 8]))
        assert_array_equal(np.vstack(list(apart)), together)


@pytest.mark.parametrize("backend", ["cpu-3-threads", "cuda-split"], indirect=True)
def test_sharing_work_changes_no_bit(backend, request):
    on_cpu = isinstance(backend, CpuBackend)
    single = CpuBackend(1) if on_cpu else request.getfixturevalue("gpus")[0]
    values, programs = random_columns(70_000 if on_cpu else 1700), random_programs(6, 9, 4)

    def results(each):
        with each.load(values) as frame:
            moments = frame.moments(programs, [4], WEIGHT, extremes=True, absolute=True)
            return np.column_stack([*moments, frame.products(programs, weight=WEIGHT)])

    assert_array_equal(results(backend), results(single))
