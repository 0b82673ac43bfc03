"""The table of primitives. The backends, the algebra and the exports are derived from it.

The NumPy forms define the right answer. Infinities and NaN flow as in IEEE arithmetic, but `min`,
`max` and `ramp` ignore a NaN operand. So a clamp makes any program finite.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from math import pi
from typing import Any, NamedTuple

import numpy as np

from flashd.programs import intervals
from flashd.programs.intervals import falling, rising

# Stored models hold these numbers: add new ones at the end.
(VARIABLE, CONSTANT, ADD, SUB, MUL, DIV, MIN, MAX) = range(8)
(SIN, COS, EXP, LOG, SQRT, SQUARE, CUBE, QUART, ABS, TANH, RAMP, ASIN) = range(8, 20)
(POW, TAN, ATAN, ACOS, ERF, RECIPROCAL, BARE_LOG, BARE_SQRT, BARE_ASIN) = range(20, 29)

# Protects `div` and `log` at zero, and rounds away beside any ordinary operand.
TINY = 1e-30
# From here on a float32 angle has no digits left, so its sine and cosine are NaN.
FLOAT32_ANGLE_LIMIT = 2.0**20
ODD, EVEN = -1, 1


class Spelling(NamedTuple):
    """Of a function in the exports. Plain text and C call it by its name."""

    numpy: str
    sympy: str
    latex: str


@dataclass(frozen=True)
class Primitive:
    """The CPU runs the C library's function of its name, unless vector_math.py has a faster one."""

    op: int
    name: str
    apply: Callable[..., Any]
    cuda: str  # of the operands a and b, which have the type T
    # For each operand: g times the slope against it, as a formula of g, a, b and the result y.
    slopes: tuple[str, ...]
    # Bounds on the result, from `apply` and bounds on the operands; NaN where it may have a pole.
    bounds: Callable[..., intervals.Interval]
    _: KW_ONLY
    spelling: Spelling | None = None  # if a simplified formula can hold it as a function
    symmetry: int = 0  # ODD or EVEN, if it is either
    commutes: bool = False
    bare_form_of: int | None = None  # the protected primitive, which is the one that users name

    @property
    def arity(self) -> int:
        return len(self.slopes)


def _angle(a: np.ndarray) -> np.ndarray:
    return np.where(np.abs(a) < FLOAT32_ANGLE_LIMIT, a, np.nan) if a.dtype == np.float32 else a


def _clamp(a: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.fmin(np.fmax(a, low), high)


def _erf(a: np.ndarray) -> np.ndarray:
    from scipy.special import erf  # slow to import, and seldom needed

    return erf(a.astype(np.float64)).astype(a.dtype)


def _if_positive(difference: str) -> str:
    return f"g*ramp(({difference})*1e30 + 0.5)"


# fmt: off
PRIMITIVES = (
    Primitive(ADD, "add", np.add, "a + b", ("g", "g"), intervals.at_corners, commutes=True),
    Primitive(SUB, "sub", np.subtract, "a - b", ("g", "-g"), intervals.at_corners),
    Primitive(MUL, "mul", np.multiply, "a * b", ("g*b", "g*a"), intervals.at_corners,
              commutes=True),
    Primitive(DIV, "div", lambda a, b: a / (b + TINY), "divide(a, b)", ("g/b", "-g*y/b"),
              intervals.of_quotient),
    Primitive(MIN, "min", np.fmin, "fmin(a, b)", (_if_positive("b - a"), _if_positive("a - b")),
              intervals.at_corners, spelling=Spelling("fmin", "Min", r"\min"), commutes=True),
    Primitive(MAX, "max", np.fmax, "fmax(a, b)", (_if_positive("a - b"), _if_positive("b - a")),
              intervals.at_corners, spelling=Spelling("fmax", "Max", r"\max"), commutes=True),
    Primitive(SIN, "sin", lambda a: np.sin(_angle(a)), "sine(a)", ("g*cos(a)",),
              intervals.wave(crest=pi / 2), spelling=Spelling("sin", "sin", r"\sin"), symmetry=ODD),
    Primitive(COS, "cos", lambda a: np.cos(_angle(a)), "cosine(a)", ("-g*sin(a)",),
              intervals.wave(crest=0), spelling=Spelling("cos", "cos", r"\cos"), symmetry=EVEN),
    Primitive(EXP, "exp", np.exp, "exp(a)", ("g*y",), rising,
              spelling=Spelling("exp", "exp", r"\exp")),
    Primitive(LOG, "log", lambda a: np.log(np.abs(a) + TINY), "log(fabs(a) + T(TINY))", ("g/a",),
              intervals.of_magnitude),
    Primitive(SQRT, "sqrt", lambda a: np.sqrt(np.abs(a)), "sqrt(fabs(a))", ("g*y/a*0.5",),
              intervals.of_magnitude),
    Primitive(SQUARE, "square", np.square, "a * a", ("g*a*2",), intervals.of_magnitude),
    Primitive(CUBE, "cube", lambda a: a * a * a, "a * a * a", ("g*a*a*3",), rising),
    Primitive(QUART, "quart", lambda a: np.square(np.square(a)), "(a * a) * (a * a)",
              ("g*cube(a)*4",), intervals.of_magnitude),
    Primitive(ABS, "abs", np.abs, "fabs(a)", ("g*a/y",), intervals.of_magnitude,
              spelling=Spelling("abs", "Abs", "")),
    Primitive(TANH, "tanh", np.tanh, "tanh(a)", ("g*(1 - y*y)",), rising,
              spelling=Spelling("tanh", "tanh", r"\tanh"), symmetry=ODD),
    Primitive(RAMP, "ramp", lambda a: _clamp(a, 0.0, 1.0), "clamp<T>(a, 0, 1)",
              ("g*ramp(y*(1 - y)*1e30)",), rising),
    Primitive(ASIN, "asin", lambda a: np.arcsin(_clamp(a, -1.0, 1.0)), "asin(clamp<T>(a, -1, 1))",
              ("g*sqrt(max(1 - a*a, 0))/(1 - a*a)",), rising),
    Primitive(POW, "pow", np.power, "OUT_OF_LINE(pow(a, b))", ("g*b*pow(a, b - 1)", "g*y*log(a)"),
              intervals.of_power, spelling=Spelling("power", "Pow", "")),
    Primitive(TAN, "tan", np.tan, "OUT_OF_LINE(tan(double(a)))", ("g*(1 + y*y)",),
              intervals.of_tangent, spelling=Spelling("tan", "tan", r"\tan"), symmetry=ODD),
    Primitive(ATAN, "atan", np.arctan, "OUT_OF_LINE(atan(a))", ("g/(1 + a*a)",), rising,
              spelling=Spelling("arctan", "atan", r"\arctan"), symmetry=ODD),
    Primitive(ACOS, "acos", np.arccos, "OUT_OF_LINE(acos(a))", ("-g/sqrt(1 - a*a)",), falling,
              spelling=Spelling("arccos", "acos", r"\arccos")),
    Primitive(ERF, "erf", _erf, "OUT_OF_LINE(erf(a))", ("g*exp(-a*a)*(2/sqrt(pi))",), rising,
              spelling=Spelling("vectorize(math.erf)", "erf", r"\operatorname{erf}"), symmetry=ODD),
    # The bare forms, which are undefined where mathematics says so.
    Primitive(RECIPROCAL, "reciprocal", lambda a: 1 / a, "OUT_OF_LINE(1 / a)", ("-g*y*y",),
              intervals.of_reciprocal, bare_form_of=DIV),
    Primitive(BARE_LOG, "log", np.log, "OUT_OF_LINE(log(a))", ("g/a",), rising,
              spelling=Spelling("log", "log", r"\log"), bare_form_of=LOG),
    Primitive(BARE_SQRT, "sqrt", np.sqrt, "OUT_OF_LINE(sqrt(a))", ("g*y/a*0.5",), rising,
              bare_form_of=SQRT),
    Primitive(BARE_ASIN, "asin", np.arcsin, "OUT_OF_LINE(asin(a))", ("g/sqrt(1 - a*a)",), rising,
              spelling=Spelling("arcsin", "asin", r"\arcsin"), symmetry=ODD, bare_form_of=ASIN),
)
# fmt: on
BY_NAME = {each.name: each for each in PRIMITIVES if each.bare_form_of is None}
BY_OP = {primitive.op: primitive for primitive in PRIMITIVES}
BARE = {each.bare_form_of: each.op for each in PRIMITIVES if each.bare_form_of is not None}

# A user's own operators have these numbers while they evolve. No backend or file ever sees one.
MOST_DEFINED = 8  # of each arity
FIRST_DEFINED = PRIMITIVES[-1].op + 1
ARITY = np.array(
    [0, 0, *(each.arity for each in PRIMITIVES), *[1] * MOST_DEFINED, *[2] * MOST_DEFINED], np.int64
)


def spelling_of(op: int) -> Spelling:
    spelling = BY_OP[op].spelling
    assert spelling, f"the algebra must rewrite {BY_OP[op].name}, which has no spelling"
    return spelling
