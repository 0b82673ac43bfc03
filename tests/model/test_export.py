import numpy as np
import pandas as pd
import pytest
import sympy
from formula_tools import (
    ODD_NAMES,
    fused_model,
    model_of,
    model_on,
    python_predict,
    random_features,
    random_program,
    run_c,
    run_python,
    run_sympy,
    weighted_sum,
    well_conditioned,
)

from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.frames import as_table
from flashctl.table import Kind
from flashd.data.encoding import Encoding
from flashd.data.features import CodeEffect, TextEffect
from flashd.programs import primitives as ops
from flashd.programs.parse import parse_formula
from flashd.programs.program import Programs, call, constant, variable
from flashd.programs.reference import evaluate


def assert_is_the_model(values, model, table):
    served = model.predict(table)
    np.testing.assert_allclose(values, served, rtol=0, atol=1e-6 * served.std())


def test_random_programs_export_to_what_is_served(run_export):
    rng = np.random.default_rng(0)
    features = random_features(rng)
    table = as_table(features.T, "xyz")
    for _ in range(12):
        programs = [random_program(rng, rng.integers(1, 5)) for _ in range(8)]
        total = constant(0)
        for program in programs:
            total = total + program.clamped(-50, 50) * rng.normal()
        model, rows = model_of(total), well_conditioned(total, features)
        assert rows.sum() >= 20
        np.testing.assert_allclose(
            run_export(model, table)[rows], model.predict(table)[rows], rtol=0, atol=1e-4
        )


@pytest.mark.parametrize("primitive", ops.PRIMITIVES, ids=lambda primitive: primitive.name)
def test_every_primitive_exports_with_its_protection(primitive, run_export):
    features = random_features(np.random.default_rng(0))
    program = call(primitive.op, *map(variable, range(primitive.arity)))
    with np.errstate(all="ignore"):
        values = run_export(model_of(program), as_table(features.T, "xyz"))
    expected = evaluate(program, features)
    np.testing.assert_allclose(np.nan_to_num(values), np.nan_to_num(expected), rtol=1e-12)


def test_a_constant_exports(run_export):
    table = as_table(np.zeros((2, 3)), "xyz")
    assert run_export(model_of(constant(-2.5)), table).tolist() == [-2.5, -2.5]


def test_a_fused_model_exports(run_export):
    rng = np.random.default_rng(0)
    model, table = fused_model(rng, chains=2, terms=70), as_table(random_features(rng).T, "xyz")
    assert_is_the_model(run_export(model, table), model, table)


def test_a_sum_too_long_for_pythons_compiler_exports(run_export):
    total = parse_formula("x", "xyz")
    for term in range(3500):
        total = total + call(ops.SIN, variable(0) + term)
    model, table = model_of(total), as_table(np.random.default_rng(0).normal(size=(5, 3)), "xyz")
    assert_is_the_model(run_export(model, table), model, table)


def test_offsets_and_scales_keep_their_digits(run_export):
    rng = np.random.default_rng(0)
    centres, spreads = np.array([1.7e9 + 1 / 3, 1e-9, -4e12]), np.array([2.0, 1e-12, 1e4])
    x, y, z = ((variable(at) - centres[at]) * (1 / spreads[at]) for at in range(3))
    model = model_of(x * z + call(ops.SQUARE, x) + call(ops.RAMP, y) * z + x + call(ops.EXP, y) + z)
    table = as_table(centres + spreads * rng.normal(size=(50, 3)), "xyz")
    assert_is_the_model(run_export(model, table), model, table)


def test_odd_names_stay_names(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(20, len(ODD_NAMES)))
    model = model_of(weighted_sum(matrix.T), names=ODD_NAMES)
    table = as_table(matrix, ODD_NAMES)
    assert model.sympy()[0].free_symbols == {sympy.Symbol(name) for name in ODD_NAMES}
    assert_is_the_model(run_sympy(model, table), model, table)
    assert_is_the_model(run_python(model, table), model, table)
    assert_is_the_model(run_c(model, table, tmp_path), model, table)
    text, latex = model.export("text"), model.export("latex")
    assert_is_the_model(evaluate(parse_formula(text, ODD_NAMES), matrix.T), model, table)
    assert "\n" not in text + latex
    assert r"\input" not in latex
    assert r"\mathrm{\backslash{}input\{a\}\ \$\ \%\ \wedge{}\ \sim{}}" in latex


@pytest.fixture(scope="module")
def real():
    """A model that reads every kind of feature, and rows that it has not seen."""
    rng = np.random.default_rng(0)
    texts = np.array(["plain", 'a "quote"', "ünï", "*/", "back\\slash", None, "unseen"], object)
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(400) < 0.2, np.nan, rng.normal(size=400)),
            "kind": np.r_[rng.choice(texts[:-1], 200), rng.choice(texts, 200)],
            "when": pd.to_datetime(rng.integers(-3e9, 5e9, 400), unit="s").where(
                rng.random(400) < 0.9
            ),
            "flag": rng.random(400) < 0.5,
            "y": rng.normal(size=400),
        }
    )
    table = as_table(frame)
    encoding = Encoding.learn(table, np.arange(200), target="y")
    steps = Programs.of([weighted_sum(encoding.encode(table))])
    return model_on(encoding, steps), frame[200:]


def test_python_and_c_read_raw_columns(real, tmp_path):
    model, frame = real
    table, predict = as_table(frame), python_predict(model)
    assert len(model.encoding.features) == 17
    assert_is_the_model(run_c(model, table, tmp_path), model, table)
    assert_is_the_model(run_python(model, table), model, table)
    assert_is_the_model(predict(frame), model, table)
    assert_is_the_model(predict(frame.convert_dtypes()), model, table)
    assert_is_the_model(predict(frame.assign(when=frame.when.astype(str))), model, table)
    zoned = frame.when.dt.tz_localize("Etc/GMT+5")
    assert_is_the_model(predict(frame.assign(when=zoned)), model, table)


def test_the_legend_explains_each_derived_symbol(real):
    model, _ = real
    text = model.export("text")
    assert "# kind_is_plain: 1 where 'kind' is 'plain', else 0" in text
    assert "# when_weekday: the day of the week (Monday is 0) of 'when'" in text
    assert text.count("\n# ") == model.export("latex").count("\n% ") == 16


def test_steps_that_sympy_cannot_hold_are_refused_there_and_named_elsewhere():
    doubling = [
        call(ops.SIN, variable(step)) * call(ops.COS, variable(step)) for step in range(2, 42)
    ]
    nesting = [call(ops.SIN, variable(step)) for step in range(2, 3000)]
    table = as_table(np.random.default_rng(0).normal(size=(5, 3)), "xyz")
    for model in (model_of(*doubling), model_of(*nesting)):
        with pytest.raises(LimitExceeded, match="as one expression"):
            model.sympy()[0]
        assert_is_the_model(run_python(model, table), model, table)


def test_an_unknown_format_is_refused():
    with pytest.raises(InvalidInput, match="choose from text, latex, python, c"):
        model_of(variable(0)).export("fortran")


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        ([True, False], [True, False]),
        ([True, False], ["True", "FALSE"]),
        ([1.0, 2.5, 3.0], ["1.0", "2.5", "3.0"]),
        ([1, 2, 3], [1.0, 2.0, 3.0]),
        (["007", "020", "9"], [7, 20, 9]),
    ],
)
def test_a_category_is_known_however_a_library_spells_it(trained, given, tmp_path):
    levels = np.arange(60) % len(trained)
    table = as_table({"c": pd.Categorical(np.array(trained)[levels]), "y": levels})
    encoding = Encoding.learn(table, np.arange(60), target="y")
    program = weighted_sum(encoding.encode(table))
    model = model_on(encoding, Programs.of([program]))
    expected, new = model.predict(table)[: len(given)], {"c": np.array(given)}
    assert np.ptp(expected) > 1
    for schema in (None, encoding.schema):
        served = model.predict(as_table(new, schema=schema, lenient=True))
        np.testing.assert_allclose(served, expected, atol=1e-9)
    np.testing.assert_allclose(python_predict(model)(new), expected, atol=1e-9)
    if isinstance(given[0], str):
        texts = as_table({"c": pd.Categorical(given)})
        np.testing.assert_allclose(run_c(model, texts, tmp_path), expected, atol=1e-9)


def test_level_effects_export(tmp_path):
    features = (
        TextEffect("shop_offset_1", "shop", {"a": 1.5, "7": -2e-7}, 0.25),
        CodeEffect("zip_slope_1", "zip", (-5.0, 10.0, 98001.0), (3.0, -1e-5, 4.0), 10.0),
    )
    encoding = Encoding((("shop", Kind.TEXT), ("zip", Kind.NUMBER)), features)
    model = model_on(encoding, Programs.of([variable(0) + variable(1) * 10]))
    shops = pd.Categorical(["a", "7.0", "new", None, "a", "a"])
    table = as_table(pd.DataFrame({"shop": shops, "zip": [-5, 2.5, 98001, np.nan, -99, 1e9]}))
    expected = [31.5, 15 - 5e-5 - 2e-7, 40.25, 0.25 - 1e-4, 31.5, 41.5]
    for values in (model.predict(table), run_python(model, table), run_c(model, table, tmp_path)):
        np.testing.assert_allclose(values, expected, rtol=1e-12)
