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
    arity: int
    apply: Callable[..., Any]


def _angle(a: np.ndarray) -> np.ndarray:
    return np.where(np.abs(a) < FLOAT32_ANGLE_LIMIT, a, np.nan) if a.dtype == np.float32 else a


def _clamp(a: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.fmin(np.fmax(a, low), high)


PRIMITIVES = (
    Primitive(ADD, "add", 2, np.add),
    Primitive(SUB, "sub", 2, np.subtract),
    Primitive(MUL, "mul", 2, np.multiply),
    Primitive(DIV, "div", 2, lambda a, b: a / (b + TINY)),
    Primitive(MIN, "min", 2, np.fmin),
    Primitive(MAX, "max", 2, np.fmax),
    Primitive(SIN, "sin", 1, lambda a: np.sin(_angle(a))),
    Primitive(COS, "cos", 1, lambda a: np.cos(_angle(a))),
    Primitive(EXP, "exp", 1, np.exp),
    Primitive(LOG, "log", 1, lambda a: np.log(np.abs(a) + TINY)),
    Primitive(SQRT, "sqrt", 1, lambda a: np.sqrt(np.abs(a))),
    Primitive(SQUARE, "square", 1, np.square),
    Primitive(CUBE, "cube", 1, lambda a: a * a * a),
    Primitive(QUART, "quart", 1, lambda a: np.square(np.square(a))),
    Primitive(ABS, "abs", 1, np.abs),
    Primitive(TANH, "tanh", 1, np.tanh),
    Primitive(RAMP, "ramp", 1, lambda a: _clamp(a, 0.0, 1.0)),
    Primitive(ASIN, "asin", 1, lambda a: np.arcsin(_clamp(a, -1.0, 1.0))),
)
BY_NAME = {primitive.name: primitive for primitive in PRIMITIVES}
BY_OP = {primitive.op: primitive for primitive in PRIMITIVES}
ARITY = np.array([0, 0, *(primitive.arity for primitive in PRIMITIVES)], np.int64)
