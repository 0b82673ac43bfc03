"""The header through which the kernels learn what is written once, in Python."""

from flashd.backends import code
from flashd.programs.primitives import BY_OP, FLOAT32_ANGLE_LIMIT, PRIMITIVES, TINY


def header(sizes: dict[str, int]) -> str:
    """The lists of operations call X(place in the list, operation, ..., result of a and b)."""
    unary = [(each.op, each.cuda) for each in PRIMITIVES if each.arity == 1]
    binary = [(each.op, "a, b", each.cuda) for each in PRIMITIVES if each.arity == 2]
    binary += [(reverse, "b, a", BY_OP[op].cuda) for op, reverse in code.REVERSES.items()]
    macros = {
        **sizes,
        **{f"OP_{name}": getattr(code, name) for name in ("LOAD", "PUSH")},
        **{name: getattr(code, name) for name in ("FROM_CONSTANT", "FROM_STACK", "SLOT_SHIFT")},
        "TINY": TINY,
        "ANGLE_LIMIT": FLOAT32_ANGLE_LIMIT,
        "BINARY_COUNT": len(binary),
        "FOR_EACH_UNARY(X)": " ".join(
            f"X({place}, {op}, ({result}))" for place, (op, result) in enumerate(unary)
        ),
        "FOR_EACH_BINARY(X, source, operand)": " ".join(
            f"X({place}, {op}, source, operand, {order}, ({result}))"
            for place, (op, order, result) in enumerate(binary)
        ),
    }
    return "".join(f"#define {name} {value}\n" for name, value in macros.items())
