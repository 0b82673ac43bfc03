"""Holds a GPU's kernels to the CPU backend, which the tests hold to the reference."""

from functools import reduce
from typing import Protocol

import numpy as np

from flashd.backends.code import Code, assemble
from flashd.backends.cpu import CpuBackend
from flashd.backends.cuda.compiler import TILE
from flashd.backends.frame import Frame
from flashd.backends.precise import PreciseFrame, Routines
from flashd.programs.primitives import PRIMITIVES
from flashd.programs.program import Program, Programs, call, constant, variable, weighted_sum
from flashd.programs.reference import evaluate

# Far above rounding, so that no sound GPU is retired, and far below what a wrong kernel gives.
_FLOAT32_TOLERANCE, _FLOAT64_TOLERANCE = 1e-3, 1e-9
_SUMS_OVER_ROWS = ("total", "square", "absolute", "cross", "products")


class Backend(Protocol):
    def load(self, columns: np.ndarray) -> Frame: ...

    def load_precise(self, columns: np.ndarray) -> PreciseFrame: ...

    def predict(self, code: Code, features: np.ndarray) -> np.ndarray: ...


def small_batch() -> tuple[np.ndarray, Programs]:
    """Columns that end within a tile, and every primitive with every source of operands."""
    values = np.random.default_rng(0).uniform(0.25, 0.95, (4, TILE + 90)).astype(np.float32)
    x, y, half = variable(0), variable(1), constant(0.5)
    operands: dict[int, list[tuple[Program, ...]]] = {
        1: [(x,), (x - 1.0,)],
        2: [(x, y), (x * y, half), (half, x + y), (y, x + y), (x + y, x * y)],
    }
    programs = [call(each.op, *given) for each in PRIMITIVES for given in operands[each.arity]]
    programs = [each for each in programs if np.isfinite(evaluate(each, values)).all()]
    # A full tree, whose stack outgrows the registers.
    deep = reduce(lambda tree, _: (tree + y) * (tree * half) / 2.0, range(5), x)
    return values, Programs.of([*programs, deep])


def disagreements(gpu: Backend, values: np.ndarray, programs: Programs) -> list[str]:
    """The results in which the GPU differs from the CPU, or from itself when it runs again."""
    model = weighted_sum(programs, np.full(programs.number, 1 / programs.number), 1.0)
    cpu = CpuBackend(1)
    wanted, found, again = (_results(each, values, programs, model) for each in (cpu, gpu, gpu))
    cpu.close()

    def agrees(name: str) -> bool:
        tolerance = _FLOAT64_TOLERANCE if name in ("predict", "grams") else _FLOAT32_TOLERANCE
        # A sum that nearly cancels is as wrong as its terms, whose errors add up as a random walk.
        slack = tolerance * (values.shape[1] ** 0.5 if name in _SUMS_OVER_ROWS else 1)
        is_close = np.allclose(found[name], wanted[name], tolerance, slack)
        return is_close and np.array_equal(found[name], again[name])

    return [name for name in wanted if not agrees(name)]


def _results(
    backend: Backend, values: np.ndarray, programs: Programs, model: Program
) -> dict[str, np.ndarray]:
    columns, rows = values.shape
    targets, weight, window = range(min(columns - 1, 20)), columns - 1, (3, rows - 5)
    # Two routines, in which the last column gives way to a parameter.
    middle, precise = programs.number // 2, backend.load_precise(values[:-1].astype(np.float64))
    firsts, results = np.array([0, middle, programs.number]), np.minimum([2, 3], middle)
    routines = Routines(assemble(programs), firsts, np.array([1, 1]), results)
    with backend.load(values) as frame, frame.take(np.arange(rows)[::-3], spare=1) as taken:
        taken.assign(columns, model)
        gathered, outputs = taken.read(1), taken.read(columns)
        taken.write_rows(np.arange(1, 20, 2), np.vstack([values, values[0]])[:, :10])
        moments = frame.moments(programs, targets, weight, window, extremes=True, absolute=True)
        return {
            **moments._asdict(),
            "gather": gathered,
            "scatter": taken.read(2),
            "outputs": outputs,
            "products": frame.products(programs, None, weight, window),
            "grams": precise.grams(routines, np.array([1, 0, 1]), np.full((3, 1), 0.5)),
            "predict": backend.predict(assemble(Programs.of([model])), values.astype(np.float64)),
        }
