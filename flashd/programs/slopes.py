"""Each primitive's slopes as programs, and the slope of a whole program."""

from flashd.programs.parse import parse_formula
from flashd.programs.primitives import POW, PRIMITIVES, VARIABLE
from flashd.programs.program import Program, Programs, call, constant, variable

# For each operand: g times the slope against it, from the variables g, y, a and b.
SLOPES = {
    each.op: [
        parse_formula(slope, "gyab", bare=each.bare_form_of is not None or each.op == POW)
        for slope in each.slopes
    ]
    for each in PRIMITIVES
}

type _Sloped = tuple[Program, Program | None]  # None where the slope is 0


def slope_of(program: Program, column: int) -> Program:
    """In one piece, which repeats the parts of the program and so suits a short one."""

    def leaf(op: int, arg: float) -> _Sloped:
        if op != VARIABLE:
            return constant(arg), None
        return variable(int(arg)), constant(1) if arg == column else None

    def node(op: int, *operands: _Sloped) -> _Sloped:
        values = [value for value, _ in operands]
        result = call(op, *values)
        parts = [
            rule.substituted(Programs.of([slope, result, values[0], values[-1]]))
            for rule, (_, slope) in zip(SLOPES[op], operands, strict=True)
            if slope
        ]
        return result, sum(parts[1:], parts[0]) if parts else None

    return program.fold(leaf, node)[1] or constant(0)
