"""The paper's Figure 1: interpreting a population against compiling it, on the CPU."""

import ctypes
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from flashd.backends.cpu import CpuBackend
from flashd.evolution.creation import function_set, ramped_half_and_half
from flashd.learners.presets import PAPER_PRESETS
from flashd.programs.primitives import ADD, DIV, MUL, SUB, TINY
from flashd.programs.program import Program, Programs
from flashd.programs.reference import evaluate

_FORMS = {ADD: "({} + {})", SUB: "({} - {})", MUL: "({} * {})", DIV: f"({{}} / ({{}} + {TINY}f))"}
_BLOCK = 1024  # rows that stay in the cache while every program runs, as in the interpreter
_C = """
static void p{number}(const float* x, double* sums) {{
  float total = 0, square = 0, cross = 0;
  _Pragma("omp simd reduction(+: total, square, cross)")
  for (int i = 0; i < {block}; ++i) {{
    const float v = {output};
    total += v, square += v * v, cross += v * x[i];
  }}
  sums[0] += total, sums[1] += square, sums[2] += cross;
}}"""
_C_MAIN = """
static void (*const volatile programs[])(const float*, double*) = {{{names}}};
void score(const float* x, double* sums) {{
  for (long block = 0; block < {blocks}; ++block)
    for (int p = 0; p < {count}; ++p) programs[p](x + block * {stride}, sums + 3 * p);
}}"""
_CUDA = """
__global__ void p{number}(const float* x, float* out) {{
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = {output};
}}"""


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def _functions(template: str, programs: Programs) -> str:
    def output(program: Program) -> str:
        return program.fold(
            lambda _, column: f"x[{int(column) * _BLOCK} + i]",
            lambda op, *operands: _FORMS[op].format(*operands),
        )

    numbered = enumerate(map(output, programs.each()))
    return "".join(template.format(number=n, output=text, block=_BLOCK) for n, text in numbered)


def _compile(command: list[str], source: str, path: Path) -> float | None:
    """The seconds that it took, or None without that compiler."""
    if not shutil.which(command[0]):
        return None
    path.write_text(source, encoding="utf-8")
    arguments = [*command, "-o", str(path.with_suffix(".out")), str(path)]
    return _timed(lambda: subprocess.run(arguments, check=True))[1]


def compare(variables: int, rows: int, population: int) -> dict[str, float | None]:
    """Seconds to score one random population of `+ - * /` programs against column 0."""
    rng, blocks = np.random.default_rng(variables), -(-rows // _BLOCK)
    values = rng.random((variables, blocks * _BLOCK), np.float32) + 1
    grammar = PAPER_PRESETS["corr"].grammar(variables, function_set(("add", "sub", "mul", "div")))
    programs = ramped_half_and_half(grammar, population, (2, 6), rng)

    def traverse(program: Program) -> tuple[float, ...]:
        v = evaluate(program, values)
        return v.sum(), v @ v, v @ values[0]

    with np.errstate(all="ignore"):
        _, traversal = _timed(lambda: list(map(traverse, programs.each())))
    with CpuBackend(1).load(values) as frame:
        frame.moments(programs, [0], window=(0, 1))  # loads the interpreter
        moments, interpreter = _timed(lambda: frame.moments(programs, [0]))

    names = ", ".join(f"p{number}" for number in range(population))
    main = _C_MAIN.format(names=names, blocks=blocks, count=population, stride=variables * _BLOCK)
    cc = ["cc", "-O2", "-march=native", "-fopenmp-simd", "-shared", "-fPIC"]
    with tempfile.TemporaryDirectory() as folder:
        nvcc = _compile(["nvcc", "-cubin"], _functions(_CUDA, programs), Path(folder, "g.cu"))
        compiling = _compile(cc, _functions(_C, programs) + main, Path(folder, "c.c"))
        running = None
        if compiling is not None:
            score, sums = ctypes.CDLL(f"{folder}/c.out").score, np.zeros((population, 3))
            tiles = np.ascontiguousarray(values.reshape(variables, blocks, _BLOCK).swapaxes(0, 1))
            _, running = _timed(lambda: score(tiles.ctypes, sums.ctypes))
            totals = moments.total + moments.shift * values.shape[1]
            # Programs with poles magnify rounding, so only most of them can be asked to agree.
            if np.isclose(sums[:, 0], totals, rtol=1e-3).mean() < 0.6:
                raise AssertionError("the compiled programs disagree with the interpreter")
    return {
        "traversal": traversal,
        "interpreter": interpreter,
        "compiling": compiling,
        "running": running,
        "nvcc": nvcc,
    }
