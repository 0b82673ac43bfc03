"""Shapes, their rewritings, interval proofs and rounding, each against plain evaluation."""

from random import Random

import numpy as np
import pytest
from numpy.testing import assert_allclose

from flashd.laws.conversion import shape_of
from flashd.laws.form import Form
from flashd.laws.moves import Moves, Pieces
from flashd.laws.normal import normal
from flashd.laws.proof import likely_box, stays_above
from flashd.laws.rounding import covariance_from, rounded_in_turn
from flashd.laws.shape import Factor, with_values
from flashd.laws.usual import usual
from flashd.programs import primitives as ops
from flashd.programs.defined import bodies_of, definitions, expanded
from flashd.programs.infix import Notation, write
from flashd.programs.literal import literal
from flashd.programs.parse import parse_formula
from flashd.programs.program import Programs, call, variable
from flashd.programs.reference import evaluate

FEATURES = np.random.default_rng(0).uniform(0.5, 2, (2, 40))


def program_of(shape, as_written=True):
    curve = Form.unknown(4, {}).lowered([shape], (), as_written)
    return curve.fixed_at(curve.values)


def text_of(program):
    return write(literal(program), dict(enumerate("xz")), Notation(), str)[1]


def random_shapes(count):
    random = Random(0)
    functions = (ops.EXP, ops.BARE_LOG, ops.SIN, ops.COS, ops.TANH, ops.MAX, ops.ERF)
    moves = Moves(Pieces([(Factor(0),), (Factor(1),)], functions), random)
    for _ in range(count):
        shape = moves.fresh()
        for _ in range(random.randrange(4)):
            shape = moves.changed(normal(shape) if normal(shape).terms else shape)
        yield with_values(
            shape, iter(lambda: random.choice((1, 1, -1)) * random.uniform(0.3, 2), 0)
        )


def test_every_rewriting_of_a_shape_keeps_its_values():
    compared = 0
    for shape in random_shapes(1500):
        expected = evaluate(program_of(shape), FEATURES)
        nudged = evaluate(program_of(shape), FEATURES * (1 + 1e-9))
        if not (np.abs(expected).max() < 1e4 and np.allclose(nudged, expected, 0, 1e-4)):
            continue
        plain, compared = normal(shape), compared + 1
        shown = program_of(usual(plain))
        read_back = parse_formula(text_of(shown), "xz", bare=True)
        for program in (program_of(plain, as_written=False), shown, read_back):
            assert_allclose(
                evaluate(program, FEATURES), expected, 1e-5, 1e-7, err_msg=text_of(shown)
            )
        assert usual(plain).key.count("?") == plain.key.count("?") <= shape.key.count("?")
    assert compared > 900


@pytest.mark.parametrize(
    ("found", "written"),
    [
        ("exp(-0.002*x)*70 + 21", "70*exp(-x/500) + 21"),
        ("23.4*x/(5.8 + 2*x)", "11.7*x/(x + 2.9)"),
        ("-3*sin(-2*x - 0.5)", "3*sin(2*x + 0.5)"),
        ("3*sqrt(x)/sqrt(z)", "3*sqrt(x/z)"),
        ("-4*(exp(-3*x) - 1)", "4*(1 - exp(-3*x))"),
        ("log(abs(x))*max(z, -7)*2", "2*z*log(x)"),
    ],
)
def test_a_formula_comes_out_bare_and_as_it_is_usually_written(found, written):
    assert text_of(program_of(usual(shape_of(parse_formula(found, "xz"), FEATURES)))) == written


@pytest.mark.parametrize("primitive", ops.PRIMITIVES, ids=lambda each: f"{each.name}{each.op}")
def test_a_primitives_bounds_hold_all_its_values(primitive):
    rng, bounded = np.random.default_rng(0), 0
    for _ in range(300):
        ends = np.sort(rng.normal(size=(primitive.arity, 2)) * rng.choice([0.5, 4]))
        with np.errstate(all="ignore"):
            low, high = primitive.bounds(primitive.apply, *map(tuple, ends))
            values = primitive.apply(*rng.uniform(*ends.T, (200, primitive.arity)).T)
        if low <= high:
            bounded += 1
            assert low - 1e-12 <= values.min() <= values.max() <= high + 1e-12
    assert bounded > 30


@pytest.mark.parametrize(
    ("text", "is_free_of_poles"),
    [
        ("1/(x + 0.5)", True),
        ("1/(x*x - 4*x + 4.1)", True),  # only once the range is cut up
        ("1/(x*x - 4*x + 3.999999)", False),  # between any rows that one would sample
        ("log(x - z)", False),
        ("tan(x/2)", False),
        ("sqrt(x)*tan(z)", True),
    ],
)
def test_a_proof_finds_every_pole_in_the_ranges(text, is_free_of_poles):
    box = np.array([[0.0, 0.1], [4.0, 1.0]])
    assert stays_above(parse_formula(text, "xz", bare=True), box) == is_free_of_poles


def test_a_small_count_that_starts_at_one_may_be_zero_next():
    box = likely_box(np.array([[1.0, 1.0], [4.0, 70.0]]))
    logs = (parse_formula(f"log({name})", ["baths", "age"], bare=True) for name in ("baths", "age"))
    assert [stays_above(each, box) for each in logs] == [False, True]


def test_constants_that_lean_on_each_other_still_get_few_digits():
    design = np.vstack([np.linspace(1990, 2020, 30), np.ones(30)])
    information, values = design @ design.T / 0.5**2, np.array([0.31234567, -612.345678])
    short = rounded_in_turn(values, covariance_from(information))
    assert (short - values) @ information @ (short - values) < 0.2
    assert len(repr(short.tolist())) < 18


def test_a_users_operators_expand_inside_each_other():
    defined = definitions(("gauss(x) = exp(-x**2)", "mix(a, b) = a*gauss(b) - b"), False)
    (gauss, mix), (x, z) = defined, FEATURES
    program = call(mix, call(gauss, variable(0) + 1.0), call(mix, variable(1), variable(0))) * 2.0
    _, plain = expanded(Programs.of([variable(0), program]), bodies_of(defined)).each()
    inner = z * np.exp(-(x**2)) - x
    assert_allclose(evaluate(plain, FEATURES), 2 * (np.exp(-((x + 1) ** 2) - inner**2) - inner))
