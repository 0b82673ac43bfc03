"""The table of primitives. Its NumPy forms define the right answer for every backend.

Infinities and NaN flow as in IEEE arithmetic, but `min`, `max` and `ramp` ignore a NaN operand.
So a clamp makes any program finite.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

# Stored models hold these numbers: add new ones at the end.
(VARIABLE, CONSTANT, ADD, SUB, MUL, DIV, MIN, MAX) = range(8)
(SIN, COS, EXP, LOG, SQRT, SQUARE, CUBE, QUART, ABS, TANH, RAMP, ASIN) = range(8, 20)

# Protects `div` and `log` at zero, and rounds away beside any ordinary operand.
TINY = 1e-30
# From here on a float32 angle has no digits left, so its sine and cosine are NaN.
FLOAT32_ANGLE_LIMIT = 2.0**20


@dataclass(frozen=True)
class Primitive:
    op: int
    name: str
    apply: Callable[..., Any]
    # For each operand: g times the slope against it, as a formula of the operands a and b and the
    # result y.
    slopes: tuple[str, ...]

    @property
    def arity(self) -> int:
        return len(self.slopes)


def _angle(a: np.ndarray) -> np.ndarray:
    return np.where(np.abs(a) < FLOAT32_ANGLE_LIMIT, a, np.nan) if a.dtype == np.float32 else a


def _clamp(a: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.fmin(np.fmax(a, low), high)


def _if_positive(difference: str) -> str:
    return f"g*ramp(({difference})*1e30 + 0.5)"


PRIMITIVES = (
    Primitive(ADD, "add", np.add, ("g", "g")),
    Primitive(SUB, "sub", np.subtract, ("g", "-g")),
    Primitive(MUL, "mul", np.multiply, ("g*b", "g*a")),
    Primitive(DIV, "div", lambda a, b: a / (b + TINY), ("g/b", "-g*y/b")),
    Primitive(MIN, "min", np.fmin, (_if_positive("b - a"), _if_positive("a - b"))),
    Primitive(MAX, "max", np.fmax, (_if_positive("a - b"), _if_positive("b - a"))),
    Primitive(SIN, "sin", lambda a: np.sin(_angle(a)), ("g*cos(a)",)),
    Primitive(COS, "cos", lambda a: np.cos(_angle(a)), ("-g*sin(a)",)),
    Primitive(EXP, "exp", np.exp, ("g*y",)),
    Primitive(LOG, "log", lambda a: np.log(np.abs(a) + TINY), ("g/a",)),
    Primitive(SQRT, "sqrt", lambda a: np.sqrt(np.abs(a)), ("g*y/a*0.5",)),
    Primitive(SQUARE, "square", np.square, ("g*a*2",)),
    Primitive(CUBE, "cube", lambda a: a * a * a, ("g*a*a*3",)),
    Primitive(QUART, "quart", lambda a: np.square(np.square(a)), ("g*cube(a)*4",)),
    Primitive(ABS, "abs", np.abs, ("g*a/y",)),
    Primitive(TANH, "tanh", np.tanh, ("g*(1 - y*y)",)),
    Primitive(RAMP, "ramp", lambda a: _clamp(a, 0.0, 1.0), ("g*ramp(y*(1 - y)*1e30)",)),
    Primitive(
        ASIN,
        "asin",
        lambda a: np.arcsin(_clamp(a, -1.0, 1.0)),
        ("g*sqrt(max(1 - a*a, 0))/(1 - a*a)",),
    ),
)
BY_NAME = {primitive.name: primitive for primitive in PRIMITIVES}
BY_OP = {primitive.op: primitive for primitive in PRIMITIVES}
ARITY = np.array([0, 0, *(primitive.arity for primitive in PRIMITIVES)], np.int64)
