"""A user's own operators, such as `gauss(x) = exp(-x**2)`.

Each evolves as one node, and gives way to its body before any backend or export sees it.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from flashctl.errors import InvalidInput, LimitExceeded
from flashd.jit import jit
from flashd.programs.parse import Defined, canonical, parse_formula
from flashd.programs.primitives import ARITY, BY_NAME, FIRST_DEFINED, MOST_DEFINED, VARIABLE
from flashd.programs.program import Programs, constant

_NAME = r"\s*([^\W\d]\w*)\s*"
_DEFINITION = re.compile(rf"{_NAME}\({_NAME}(?:,{_NAME})?\)\s*=(.*)", re.DOTALL)
_MOST_NODES = 100
_MOST_EXPANDED_NODES = 2000  # operators inside each other can double a program at every level


@lru_cache(64)
def definitions(texts: Sequence[str], bare: bool) -> dict[int, Defined]:
    """By operation. Each may use those before it."""
    if len(texts) > MOST_DEFINED:
        raise LimitExceeded(f"{len(texts)} operators are defined, and the limit is {MOST_DEFINED}")
    defined: dict[int, Defined] = {}
    for place, text in enumerate(texts):
        if not (match := _DEFINITION.fullmatch(text)):
            raise InvalidInput(
                f"cannot read the definition {text[:60]!r}: write it with one or two operands, "
                "as in 'gauss(x) = exp(-x**2)'"
            )
        name, *operands, body = (each for each in match.groups() if each is not None)
        if canonical(name) in BY_NAME or name in (each.name for each in defined.values()):
            raise InvalidInput(f"cannot define {name[:60]!r}: there is such a function already")
        try:
            program = parse_formula(body, operands, list(defined.values()), bare)
        except InvalidInput as error:
            raise InvalidInput(f"in the definition of {name[:60]!r}: {error}") from None
        if len(program.columns()) < len(operands):
            raise InvalidInput(f"the definition of {name[:60]!r} must use each of its operands")
        if len(program) > _MOST_NODES:
            raise LimitExceeded(f"the definition of {name[:60]!r} has over {_MOST_NODES} nodes")
        op = FIRST_DEFINED + MOST_DEFINED * (len(operands) - 1) + place
        defined[op] = Defined(name, len(operands), program)
    return defined


def bodies_of(defined: dict[int, Defined]) -> Programs:
    """For `expanded`."""
    operations = range(FIRST_DEFINED, len(ARITY))
    return Programs.of(defined[op].body if op in defined else constant(0) for op in operations)


@jit
def expanded(programs: Programs, bodies: Programs) -> Programs:
    """With each operator's body in its place. Past a limit on size, its first operand stands in."""
    ops, args = np.empty(4 * _MOST_EXPANDED_NODES, np.uint8), np.empty(4 * _MOST_EXPANDED_NODES)
    starts, stack, at = programs.starts.copy(), np.empty(len(programs.ops) + 1, np.int64), 0
    for program in range(len(starts) - 1):
        starts[program], top = at, 0
        while at + 3 * _MOST_EXPANDED_NODES + programs.starts[program + 1] - programs.starts[
            program
        ] > len(ops):
            ops, args = np.concatenate((ops, ops)), np.concatenate((args, args))
        for node in range(programs.starts[program], programs.starts[program + 1]):
            op = programs.ops[node]
            stack[top] = at  # where the next subtree starts
            top += 1 - ARITY[op]
            if op < FIRST_DEFINED:
                ops[at], args[at], at = op, programs.args[node], at + 1
                continue
            first, end = stack[top - 1], at
            for part in range(
                bodies.starts[op - FIRST_DEFINED], bodies.starts[op - FIRST_DEFINED + 1]
            ):
                if end - at + first - starts[program] > _MOST_EXPANDED_NODES:
                    break
                if bodies.ops[part] != VARIABLE:
                    ops[end], args[end], end = bodies.ops[part], bodies.args[part], end + 1
                    continue
                operand = top - 1 + int(bodies.args[part])
                for source in range(stack[operand], stack[operand + 1]):
                    ops[end], args[end], end = ops[source], args[source], end + 1
            if end - at + first - starts[program] > _MOST_EXPANDED_NODES:
                at = stack[top]
                continue
            for source in range(at, end):
                ops[first + source - at], args[first + source - at] = ops[source], args[source]
            at = first + end - at
    starts[-1] = at
    return Programs(ops[:at].copy(), args[:at].copy(), starts)
