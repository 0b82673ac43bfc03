"""Random programs, and a way to run a model in each format that it is exported in."""

import ast
import ctypes
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import sympy
from scipy.special import erf

from flashctl.table import Kind
from flashd.data.encoding import Encoding
from flashd.data.features import Value
from flashd.model.model import Model, Output, calibrate
from flashd.programs import primitives as ops
from flashd.programs.program import Programs, call, constant, variable
from flashd.programs.reference import evaluate

MEANS, SCALES = (0.37, -1.21, 2.53), (0.7, 1.9, 0.31)
ODD_NAMES = [
    *("N", "lambda", "a b", "a_b", "sin", "np", "t1", "y", "NAN", "2x", "größe", "", "x`y", "it's"),
    *('"); import os; os.abort() #', "*/ #error ??/", "line\nbreak", "\\input{a} $ % ^ ~", "'''"),
]
# Those that are defined for all operands.
TOTAL = [each for each in ops.BY_NAME.values() if each.name not in ("pow", "acos")]


def random_program(rng, depth):
    if depth == 0 or rng.random() < 0.12:
        column, draw = rng.integers(3), rng.random()
        if draw < 0.4:
            return variable(column)
        if draw < 0.7:
            return (variable(column) - MEANS[column]) * SCALES[column]
        return constant(rng.choice([1, 2, -1, 0, 0.5]) if draw < 0.8 else rng.normal())
    primitive = TOTAL[rng.integers(6 if rng.random() < 0.6 else len(TOTAL))]
    return call(primitive.op, *(random_program(rng, depth - 1) for _ in range(primitive.arity)))


def random_features(rng):
    """Half of the rows are small whole numbers, which hit poles and ties exactly."""
    return np.hstack([rng.normal(size=(3, 30)) * 2, rng.integers(-2, 3, (3, 30))])


def well_conditioned(program, features):
    """The rows where no rounding decides the result, as it does in sin(1e30) or on overflow."""
    exact, rough = evaluate(program, features), evaluate(program, features.astype(np.longdouble))
    wild = np.zeros(features.shape[1], bool)

    def watch(op, *operands):
        if op in (ops.SIN, ops.COS, ops.TAN):
            wild[~(np.abs(operands[0]) < 1e6)] = True
        value = ops.BY_OP[op].apply(*operands)
        wild[~(np.abs(value) < 1e200)] = True
        return value

    def leaf(op, arg):
        return features[int(arg)] if op == ops.VARIABLE else np.full(len(wild), arg)

    with np.errstate(all="ignore"):
        program.fold(leaf, watch)
        return ~wild & np.isclose(exact, rough, rtol=1e-9, atol=1e-9)


def model_of(*steps, names=("x", "y", "z"), front=(), errors=()):
    schema = tuple((name, Kind.NUMBER) for name in names)
    encoding = Encoding(schema, tuple(Value(name, name, 0.0) for name in names))
    return model_on(encoding, Programs.of(steps), front, calibrate(np.array(errors)), "target")


def model_on(encoding, steps, front=(), errors=(), target="y"):
    return Model((target,), encoding, (Output(target, steps, front, np.array(errors)),))


def with_output(model, **changes):
    return replace(model, outputs=(replace(model.outputs[0], **changes),))


def weighted_sum(features):
    """A program in which every feature counts."""
    total = constant(0)
    for index, values in enumerate(features):
        total = total + (variable(index) - values.mean()) * ((index + 1) / values.std())
    return total


def fused_model(rng, chains, terms):
    """Of the shape that `auto` makes."""
    inputs = [(variable(at).clamped(-5, 5) - MEANS[at]) * SCALES[at] for at in range(3)]
    sums = []
    for _ in range(chains):
        total = constant(rng.normal())
        for _ in range(terms):
            a, b, c = (variable(3 + rng.integers(3)) * rng.normal() + rng.normal() for _ in "abc")
            term = call(rng.choice([ops.TANH, ops.RAMP, ops.SIN]), a + b) * call(ops.MAX, c, 0.1)
            total = total + term.clamped(-rng.random(), rng.random()) * rng.normal()
        sums.append(total)
    blend = call(ops.EXP, variable(6) * 0.01)
    for chain in range(1, chains):
        blend = blend + variable(6 + chain) * rng.random()
    return model_of(*inputs, *sums, blend)


def run_sympy(model, table):
    symbols = [sympy.Symbol(feature.name) for feature in model.encoding.features]
    function = sympy.lambdify(symbols, model.sympy()[0], ["scipy", "numpy"], docstring_limit=0)
    return function(*model.encoding.encode(table)) + np.zeros(table.rows)


def _run_lines(source, values, rows):
    functions = {"sin": np.sin, "cos": np.cos, "exp": np.exp, "log": np.log, "sqrt": np.sqrt}
    functions |= {"abs": np.abs, "tanh": np.tanh, "asin": np.arcsin}
    functions |= {"tan": np.tan, "atan": np.arctan, "acos": np.arccos, "erf": erf, "pi": np.pi}
    functions["min"] = lambda *operands: np.min(np.broadcast_arrays(*operands), axis=0)
    functions["max"] = lambda *operands: np.max(np.broadcast_arrays(*operands), axis=0)
    *parts, last = ast.parse(source).body
    scope = functions | values
    exec(compile(ast.Module(parts, []), "parts", "exec"), scope)
    return eval(compile(ast.Expression(last.value), "formula", "eval"), scope) + np.zeros(rows)


def _features(model, table):
    names = [feature.name for feature in model.encoding.features]
    return dict(zip(names, model.encoding.encode(table), strict=True))


def run_text(model, table):
    return _run_lines(model.export("text"), _features(model, table), table.rows)


def run_latex(model, table):
    """Spelled as Python, command by command."""
    source = re.sub(r"%.*|\\(begin|end)\{aligned\}", "", model.export("latex"))
    source = re.sub(r"\\mathrm\{(\w+)\}", r"\1", re.sub(r"_\{(\d+)\}", r"\1", source))
    spellings = {"\n": "", r" \\": "\n", "&=": "=", r"\left|": "abs(", r"\right|": ")"}
    spellings |= {r"\left": "", r"\right": "", r"\cdot": "*", "10^": "10.0**", "^": "**"}
    spellings |= {r"\frac": "", "}{": ")/(", "{": "(", "}": ")", r"\arc": "a"}
    spellings |= {r"\operatorname": "", "\\": ""}
    for latex, python in spellings.items():
        source = source.replace(latex, python)
    return _run_lines(source, _features(model, table), table.rows)


def python_predict(model):
    scope = {}
    exec(model.export("python"), scope)
    return scope["predict"]


def run_python(model, table):
    return python_predict(model)({column.name: _cells(column) for column in table.columns})


def _cells(column):
    if column.kind != Kind.TEXT:
        return column.values
    return np.array([*column.categories, None], object)[column.values]


def compiled_c(source, folder):
    compiler = shutil.which("cc") or pytest.skip("there is no C compiler")
    library = folder / f"model{len(list(folder.iterdir()))}.so"
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    command = [compiler, *flags, "-x", "c", "-", "-o", library, "-lm"]
    subprocess.run(command, input=source.encode("ascii"), check=True)
    return ctypes.CDLL(str(library)).predict


def run_c(model, table, folder):
    predict = compiled_c(model.export("c"), folder)
    predict.restype = ctypes.c_double
    columns = [table.columns[table.names.index(name)] for name, _ in model.encoding.schema]
    predictions = []
    for row in zip(*map(_cells, columns), strict=True):
        numbers = [cell if isinstance(cell, float) else 0 for cell in row]
        texts = [cell.encode() if isinstance(cell, str) else None for cell in row]
        arrays = (ctypes.c_double * len(row))(*numbers), (ctypes.c_char_p * len(row))(*texts)
        predictions.append(predict(*arrays))
    return np.array(predictions)
