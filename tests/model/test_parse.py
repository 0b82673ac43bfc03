import numpy as np
import pytest
from formula_tools import model_of, random_program, well_conditioned

from flashctl.errors import InvalidInput, LimitExceeded
from flashd.programs.parse import parse_formula
from flashd.programs.reference import evaluate

NAMES = ["x", "Mass", "a b", "e"]
FEATURES = np.random.default_rng(0).uniform(0.5, 2, (4, 20))
x, mass, a_b, e = FEATURES


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2*x - x/4/2", 1 + 2 * x - x / 8),
        ("-x**2", -(x**2)),
        ("2^3^2*x", 512 * x),
        ("x**-2 + (-x)**7 + x^1.5 + x^(1/3)", x**-2 - x**7 + x**1.5 + x ** (1 / 3)),
        ("x**Mass + pow(2, x)", x**mass + 2**x),
        ("mass * `a b` + 'a b' - \"A B\"", mass * a_b),
        (
            "Max(x, Mass, 1) + ln(x) + tan(x/2)",
            np.fmax(np.fmax(x, mass), 1) + np.log(x) + np.tan(x / 2),
        ),
        ("div(square(x), 2.5e-1)", 4 * x**2),
        ("pi*e  # a column wins over a constant", np.pi * e),
    ],
)
def test_formulas_mean_what_they_say(text, expected):
    np.testing.assert_allclose(evaluate(parse_formula(text, NAMES), FEATURES), expected)


def test_the_text_export_reads_back():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(3, 30))
    for _ in range(300):
        program = random_program(rng, rng.integers(1, 5))
        if not well_conditioned(program, features).any():
            continue
        again = parse_formula(model_of(program).export("text"), "xyz")
        rows = well_conditioned(program, features) & (np.abs(evaluate(program, features)) < 1e9)
        values, expected = evaluate(again, features), evaluate(program, features)
        np.testing.assert_allclose(values[rows], expected[rows], rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not its end"),
        ("x +* 2", r"not '\*' at character 4"),
        ("2 x", "expected an operator"),
        ("(x", r"expected '\)'"),
        ("speed", "no column named 'speed'"),
        ("gamma(x)", "unknown function 'gamma'"),
        ("sin(x, x)", "sin takes 1 operand, not 2"),
        ("1e999*x", "not a finite number"),
        ("9**9**9**9", "not a finite number"),
        (r"'\x'", "bad escape"),
        ("__import__('x')", "unknown function"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(InvalidInput, match=message):
        parse_formula(text, NAMES)


@pytest.mark.parametrize(
    "text",
    [
        "x+" * 5000 + "x",
        "(" * 200 + "x" + ")" * 200,
        "-" * 5000 + "x",
        "(" * 90 + "x" + ")**5" * 90,
    ],
    ids=["long", "deep", "signs", "doubling"],
)
def test_limits(text):
    with pytest.raises(LimitExceeded):
        parse_formula(text, NAMES)


def test_any_text_gives_a_sound_program_or_a_clear_error():
    rng = np.random.default_rng(0)
    pieces = [
        *"x+-*/^(),'`\"\\.#\n\0é ",
        "x",
        "x",
        "**",
        "sin(",
        "max(",
        "2",
        "1e308",
        "0",
        "63",
        ".5",
    ]
    accepted = 0
    for _ in range(20_000):
        text = "".join(pieces[at] for at in rng.integers(len(pieces), size=rng.integers(1, 8)))
        try:
            program = parse_formula(text, NAMES)
        except InvalidInput, LimitExceeded:
            continue
        accepted += 1
        assert np.isfinite(program.args).all()
        assert evaluate(program, FEATURES).shape == (20,)
    assert accepted > 500
