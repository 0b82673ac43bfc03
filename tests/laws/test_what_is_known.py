"""Forms, units, the user's own operators, and limits on the search."""

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.optimize import curve_fit

from flashctl.errors import InvalidInput
from flashctl.units import parsed_unit
from flashd import FlashRegressor

RNG = np.random.default_rng(0)
TIMES = np.linspace(0, 3000, 25)
COOLING = 21 + 70 * np.exp(-TIMES / 900) + RNG.normal(0, 0.5, 25)


def fit(columns, y, **options):
    return FlashRegressor(**{"max_instances": 16, **options}).fit(columns, y)


def test_a_form_needs_no_starting_values_and_agrees_with_curve_fit():
    model = fit({"t": TIMES, "idle": TIMES % 7}, COOLING, form="A*exp(-t/tau) + c")
    values, covariance = curve_fit(
        lambda t, A, tau, c: A * np.exp(-t / tau) + c, TIMES, COOLING, (70, 900, 21)
    )
    assert list(model.constants_) == ["A", "tau", "c"]
    expected = np.column_stack([values, np.sqrt(covariance.diagonal())])
    assert np.array(list(model.constants_.values())) == pytest.approx(expected, rel=1e-4)
    assert (model.summary_.stop_reason, model.statement_.template) == (
        "halted",
        "A*exp(-t/tau) + c",
    )


@pytest.mark.parametrize(
    ("form", "low", "high", "constants"),
    [
        ("a*exp(-((x - m)/w)**2) + c", 640, 670, (4e9, 656.3, 0.8, 5e8)),
        ("a*sin(w*x + p) + c", 0, 1e-3, (2, 9e4, 1, 7)),
        ("a*x**n/(K**n + x**n)", 1e-9, 1e-6, (3, 2.7, 2e-7)),
        ("a*exp(-x/s) + b*exp(-x/r)", 0, 50, (9, 2, 4, 17)),
    ],
)
def test_hard_forms_are_fitted_at_any_scale(form, low, high, constants):
    x = np.sort(np.random.default_rng(1).uniform(low, high, 120))
    names = [
        each
        for each in dict.fromkeys(form.replace("exp", "").replace("sin", ""))
        if each.isalpha() and each != "x"
    ]
    y = sympy.lambdify(sympy.symbols(["x", *names]), sympy.sympify(form, {"s": sympy.Symbol("s")}))(
        x, *constants
    )
    found = fit({"x": x}, y, form=form).constants_
    assert [value for value, _ in found.values()] == pytest.approx(constants, rel=1e-6)


def test_a_form_on_many_rows_uses_them_all_but_those_with_gaps():
    x = np.random.default_rng(0).uniform(0, 9, 30_000)
    y = 3 * x + np.random.default_rng(1).normal(size=len(x))
    model = fit({"x": np.where(np.arange(len(x)) < 99, np.nan, x)}, y, form="y = a*x + b")
    assert [value for value, _ in model.constants_.values()] == pytest.approx(
        np.polyfit(x[99:], y[99:], 1)
    )


def test_a_constant_keeps_to_its_bounds():
    found = fit({"t": TIMES}, COOLING, form="A*exp(-t/tau) + c; 0 < tau <= 500, c > 0").constants_
    best = np.linalg.lstsq(np.column_stack([np.exp(-TIMES / 500), np.ones(25)]), COOLING)[0]
    assert [value for value, _ in found.values()] == pytest.approx([best[0], 500, best[1]])


@pytest.mark.parametrize("levels", [["p", "q", "r"], [0, 1, 7]])
def test_a_constant_has_a_value_for_each_level(levels):
    t, sizes = np.tile(TIMES, 3), np.repeat([2.0, 5.0, 11.0], 25)
    model = fit(
        {"t": t, "run": np.repeat(levels, 25)}, sizes * np.exp(-t / 700), form="A[run]*exp(-t/tau)"
    )
    expected = {
        **{f"A[{level}]": size for level, size in zip(levels, (2, 5, 11), strict=True)},
        "tau": 700,
    }
    assert {name: value for name, (value, _) in model.constants_.items()} == pytest.approx(expected)
    unseen = "new" if isinstance(levels[0], str) else 3
    assert model.predict({"t": [0, 0], "run": [levels[1], unseen]}) == pytest.approx([5, 6])


def test_an_unknown_function_is_found_from_its_arguments():
    T, C = np.random.default_rng(0).uniform([300, 0.1], [400, 5], (60, 2)).T
    model = fit(
        {"T": T, "C": C},
        2e4 * np.exp(-3000 / T) * C / (C + 0.7),
        form="A*exp(-E/T)*f(C)",
        max_instances=40,
    )
    assert [value for value, _ in model.constants_.values()] == pytest.approx([2e4, 3000, 0.7])


@pytest.mark.parametrize(
    ("form", "complaint"),
    [
        ("a*exp(-temprature/b)", "Is it 'temperature'"),
        ("a*epx(temperature)", "unknown function 'epx'"),
        ("a + b", "names no column"),
        ("a*y*temperature", "'y' is the target"),
        ("a*kind", r"holds text.*a\[kind\]"),
        ("a*temperature; b > 0", "one of its constants"),
        ("a*temperature; 2 < a < 1", "no value"),
        ("a*log(-temperature - 1)", "define it on every row"),
        ("__import__('os').system('true')", "cannot"),
    ],
)
def test_a_bad_form_is_refused_with_its_cause(form, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        fit({"temperature": TIMES, "kind": ["u", "v", "w", "u", "v"] * 5}, COOLING, form=form)


def test_constants_show_their_units_and_columns_keep_their_names():
    columns = {"t [min]": TIMES, "probe [raw]": np.cos(TIMES)}
    target = pd.Series(COOLING, name="T [°C]")
    for options in ({"form": "A*exp(-t/tau) + c"}, {"max_instances": 4}):
        model = fit(columns, target, **options)
        assert [each.unit for each in model.statement_.constants] == ["°C", "min", "°C"]
        assert "`t [min]`" in model.export()


def test_units_leave_only_sound_formulas():
    mass, length = np.random.default_rng(0).uniform(1, 5, (2, 30))
    columns, units = {"mass": mass, "length": length}, {"mass": "kg", "length": "m", "y": "kg"}
    assert not fit(columns, mass + length).constants_
    model = fit(columns, mass + length, units=units)
    assert [(each.value, each.unit) for each in model.statement_.constants] == [(1, "kg/m")]
    with pytest.raises(InvalidInput, match="not dimensionally sound"):
        fit(columns, mass + length, units=units, form="a*(mass + length)")


def test_units_find_a_product_of_many_inputs_in_few_rows():
    names = {
        "density": "kg/m^3",
        "speed": "m/s",
        "radius": "m",
        "time": "s",
        "heat": "K",
        "mass": "kg",
    }
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (12, 6)), columns=list(names))
    drag = (
        0.73 * X.density * X.speed**2 * X.radius**2 * np.random.default_rng(1).normal(1, 0.03, 12)
    )
    model = fit(X, drag.to_numpy(), units={**names, "y": "N"}, max_instances=2)
    assert model.statement_.template == "c1*density*speed**2*radius**2"
    assert model.statement_.constants[0].unit == ""


@pytest.mark.parametrize("text", ["m s-2", "m/s²", "m/s^2", "m*s**-2", "meter / second**2"])
def test_a_unit_is_read_as_people_write_it(text):
    assert parsed_unit(text) == parsed_unit("m/s/s") != parsed_unit("m/s")


@pytest.mark.parametrize("text", ["9**9**9**9", "m**9**9**9", "raw", "3", "m/", "(" * 50, ""])
def test_what_is_no_unit_is_refused_at_once(text):
    with pytest.raises(InvalidInput, match="unit of 't'"):
        fit({"t": TIMES}, COOLING, units={"t": text})


@pytest.mark.parametrize(("preset", "rows"), [("auto", 30), ("auto", 1000), ("corr", 1000)])
def test_a_defined_operator_evolves_and_is_exported_in_full(preset, rows):
    x, z = np.random.default_rng(0).uniform(-2, 2, (2, rows))
    y = 3 * z / (1 + np.abs(x) ** 3)
    options = {"define": ["bump(u) = 1/(1 + abs(u)**3)"], "functions": "add,mul", "preset": preset}
    model, scope = fit({"x": x, "z": z}, y, max_instances=6, generations=10, **options), {}
    exec(model.export("python", best=True), scope)
    assert scope["predict"]({"x": x, "z": z}) == pytest.approx(y, abs=1e-5)


@pytest.mark.parametrize("text", ["g(x)", "sin(x) = x", "g(x) = z", "g(x) = 2", "g(x) = open(x)"])
def test_a_bad_definition_is_refused(text):
    with pytest.raises(InvalidInput, match="defin"):
        fit({"t": TIMES}, COOLING, define=[text])


@pytest.mark.parametrize(("name", "law"), [("atan", np.arctan), ("tan", np.tan)])
def test_a_further_function_is_found_when_it_is_asked_for(name, law):
    x = np.linspace(-4, 4, 30)
    assert (
        fit({"x": x}, 7 * law(0.3 * x), functions=f"add,mul,{name}").export() == f"7*{name}(0.3*x)"
    )


def test_limits_on_size_and_nesting_hold_for_the_whole_front():
    x = np.linspace(0, 6, 40)
    y = np.sin(3 * np.sin(x))
    assert fit({"x": x}, y, unnested="exp", max_instances=60).export() == "sin(3*sin(x))"
    model = fit({"x": x}, y, max_formula_size=14)
    for formula in (model.formula(entry.size) for entry in model.front_):
        assert len(list(sympy.preorder_traversal(formula))) <= 14
        assert not any(
            each.args[0].has(sympy.sin, sympy.cos) for each in formula.atoms(sympy.sin, sympy.cos)
        )
