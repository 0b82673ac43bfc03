"""Programs and columns for the backend tests."""

import numpy as np

from flashd.programs.primitives import BY_NAME
from flashd.programs.program import Programs, call, constant, variable

# These keep a small error small, so that whole programs can be held to a tight bound.
SMOOTH = ("add", "sub", "mul", "min", "max", "sin", "cos", "abs", "tanh", "ramp")


def random_program(random, columns, leaves, names=SMOOTH):
    if leaves == 1 and random.random() < 0.8:
        is_constant = random.random() < 0.25
        return constant(random.normal()) if is_constant else variable(random.integers(columns))
    primitive = BY_NAME[random.choice(names)]
    if primitive.arity == 1:
        return call(primitive.op, random_program(random, columns, leaves, names))
    if leaves == 1:
        return random_program(random, columns, leaves, names)
    left = random.integers(1, leaves)
    operands = (random_program(random, columns, count, names) for count in (left, leaves - left))
    return call(primitive.op, *operands)


def random_programs(seed, count, columns, most_leaves=12):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, most_leaves + 1, count)
    return Programs.of(random_program(random, columns, leaves) for leaves in sizes)


def balanced(depth, combine, leaves):
    """A full tree, which needs the deepest stack for its size. `leaves` is an iterator."""
    if depth == 0:
        return next(leaves)
    return combine(balanced(depth - 1, combine, leaves), balanced(depth - 1, combine, leaves))


def random_columns(rows, columns=6, seed=0):
    """Float32 [column, row]. The last column can serve as weights, and has zeros."""
    random = np.random.default_rng(seed)
    values = random.uniform(-2, 2, (columns, rows)).astype(np.float32)
    values[-1] = np.maximum(values[-1] + 1, 0)
    return values
