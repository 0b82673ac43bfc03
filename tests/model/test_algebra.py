import numpy as np
import pytest
import sympy
from formula_tools import model_of, random_features, random_program, run_text, well_conditioned

from flashctl.frames import as_table
from flashd.programs import primitives as ops
from flashd.programs.algebra import formula_size
from flashd.programs.parse import parse_formula
from flashd.programs.program import Program
from flashd.programs.reference import evaluate


def parsed(text):
    return parse_formula(text, "xyz")


@pytest.mark.parametrize(
    ("text", "simplified"),
    [
        ("x + x + 2*3 - y + y", "2*x + 6"),
        ("((x - 3)*0.1)*10 + 3", "x"),
        ("x*y*x*x", "x**3*y"),
        ("x*x/x", "x"),
        ("sqrt(square(x))", "abs(x)"),
        ("square(abs(x))", "x**2"),
        ("sqrt(x*y)", "sqrt(abs(x*y))"),
        ("exp(1.5*log(max(x, 1)))", "max(x, 1)**1.5"),
        ("exp(x)*exp(y)", "exp(x + y)"),
        ("cos(-x) + sin(-y)", "cos(x) - sin(y)"),
        ("2*x + 2*y + z", "z + 2*(x + y)"),
        ("2*x*sin(y) + 6*sin(y)", "2*sin(y)*(x + 3)"),
        ("3*max((x - 10)*0.5, 1)", "1.5*max(x, 12) - 15"),
        ("min(max(2*x*y + 3*z + 1, -4), 9)", "min(max(2*x*y + 3*z + 1, -4), 9)"),
        ("min(max(min(max(x, 0), 9), 1), 5)", "min(max(x, 1), 5)"),
        ("(x - 1700000000.25)*0.5*y", "0.5*(x - 1700000000.25)*y"),
        # Idle protections go.
        ("x/max(y, 0.1)", "x/max(y, 0.1)"),
        ("log(square(x) + 1)", "log(x**2 + 1)"),
        ("min(max(tanh(x), -2), 2)", "tanh(x)"),
        ("asin(sin(x))", "asin(sin(x))"),
        # The others stay.
        ("x/x", "x/(x + 1e-30)"),
        ("1/(x - 1)", "1/((x - 1) + 1e-30)"),
        ("log(x)", "log(abs(x) + 1e-30)"),
        ("asin(x)", "asin(min(max(x, -1), 1))"),
    ],
)
def test_simplifications(text, simplified):
    assert model_of(parsed(text)).export("text") == simplified


def test_a_plain_formula_equals_the_one_that_sympy_builds():
    x, y, z = sympy.symbols("x y z")
    assert model_of(parsed("z*y*2 + sin(x)**2 - 3")).sympy()[0] == 2 * y * z + sympy.sin(x) ** 2 - 3


def test_the_size_is_that_of_the_sympy_expression():
    rng = np.random.default_rng(0)
    long_sum = parsed("+".join(f"sin({term}*x)" for term in range(1, 200)))
    for program in [long_sum, *(random_program(rng, rng.integers(1, 7)) for _ in range(400))]:
        nodes = list(sympy.preorder_traversal(model_of(program).sympy()[0]))
        assert formula_size(program) == len(nodes)


def test_simplifying_keeps_the_value():
    rng = np.random.default_rng(1)
    features = random_features(rng)
    table, compared = as_table(features.T, "xyz"), 0
    for _ in range(1000):
        program = random_program(rng, rng.integers(1, 6))
        rows = well_conditioned(program, features)
        with np.errstate(all="ignore"):
            values = run_text(model_of(program), table)
        expected = evaluate(program, features)
        np.testing.assert_allclose(values[rows], expected[rows], rtol=1e-4, atol=1e-7)
        compared += rows.mean()
    assert compared > 950


def test_a_plateau_at_zero_still_meets_its_protection():
    program = parsed(
        "log(1 - ramp((x - 0.37)*0.7)) + log(max(0.3*x - 0.1, 0) + max(y*0.7 - 0.2, 0))"
    )
    features = random_features(np.random.default_rng(0))
    values = run_text(model_of(program), as_table(features.T, "xyz"))
    np.testing.assert_allclose(values, evaluate(program, features), rtol=1e-6)


def test_extreme_constants_break_nothing():
    rng = np.random.default_rng(2)
    extremes = [0, 5e-324, 1e-300, 1e-30, -1e-30, 1e30, 1e160, -1e300, 1.7e308, 1, -1]
    for _ in range(1000):
        program = random_program(rng, rng.integers(2, 6))
        args = np.where(
            program.ops == ops.CONSTANT, rng.choice(extremes, len(program)), program.args
        )
        text = model_of(Program(program.ops, args)).export("text")
        assert "inf" not in text
        assert "nan" not in text
