"""The units that a formula's constants must have, as the solution of linear equations."""

import numpy as np

from flashctl.errors import InvalidInput
from flashd.laws.dimensions import Dimensions
from flashd.laws.lowering import Parametric
from flashd.laws.prior import NUMBERS
from flashd.programs import primitives as ops
from flashd.programs.literal import EXPONENTS


def units_of(curve: Parametric, dimensions: Dimensions) -> list[np.ndarray | None]:
    """As `Dimensions` holds them; None where the columns' units leave one open.

    Where a form takes the log of a length, or the like, its functions are let off.
    """
    count, given = len(curve.values), dimensions.columns.shape[1]
    sums, functions = _equations(curve, dimensions)
    for equations in ([*sums, *functions], sums):
        table = np.array([each for each in equations if abs(each[given - 1]) < 1e-9])
        table = table.reshape(-1, len(sums[0]))
        inverse = np.linalg.pinv(table[:, given:], rtol=1e-9)
        solution = -inverse @ table[:, :given]
        if all(map(dimensions.is_plain, table[:, :given] + table[:, given:] @ solution)):
            is_settled = np.isclose((inverse @ table[:, given:]).diagonal(), 1)
            return [solution[at] if is_settled[at] else None for at in range(count)]
    raise InvalidInput(
        "the form is not dimensionally sound: it adds quantities that differ in their units, "
        "or it cannot have the target's"
    )


def _equations(curve: Parametric, dimensions: Dimensions) -> tuple[list[np.ndarray], ...]:
    """Units that must be 1: of the columns' own, of each constant, and of each measured number."""
    program, first, values = curve
    given = dimensions.columns.shape[1]
    width = given + len(values) + len(program)
    spare, sums, functions = iter(np.eye(width)[given + len(values) :]), [], []

    def of_column(column: int) -> np.ndarray:
        return np.pad(dimensions.columns[column], (0, width - given))

    def leaf(op: int, arg: float) -> tuple[np.ndarray, float]:
        if op == ops.CONSTANT:
            return next(spare) * (abs(arg) not in NUMBERS), arg
        if arg < first:
            return of_column(int(arg)), np.nan
        return np.eye(1, width, given + int(arg) - first)[0], values[int(arg) - first]

    def node(op: int, *operands: tuple[np.ndarray, float]) -> tuple[np.ndarray, float]:
        (a, _), (b, exponent) = operands[0], operands[-1]
        value = ops.BY_OP[op].apply(*(np.float64(each) for _, each in operands))
        if op in (ops.ADD, ops.SUB, ops.MIN, ops.MAX):
            sums.append(a - b)
            return (b if a[given - 1] else a), value
        if op == ops.MUL:
            return a + b, value
        if op in (*EXPONENTS, ops.RECIPROCAL, ops.ABS):
            return a * EXPONENTS.get(op, 1 if op == ops.ABS else -1), value
        is_power = op == ops.POW and np.isfinite(exponent)
        functions.extend([b] if is_power else [a, b])
        return a * (exponent if is_power else 0), value

    with np.errstate(all="ignore"):
        sums.append(program.fold(leaf, node)[0] - of_column(-1))
    return sums, functions
