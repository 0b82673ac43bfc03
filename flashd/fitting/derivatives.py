"""Exact derivatives, by the reverse mode: a program becomes steps that any backend can run."""

import numpy as np

from flashd.backends.code import assemble
from flashd.backends.precise import Routines
from flashd.jit import helper, jit
from flashd.programs.primitives import ADD, ARITY, CONSTANT, MAX, MIN, VARIABLE
from flashd.programs.program import Program, Programs, constants
from flashd.programs.slopes import SLOPES

# Rule 2 (op - ADD) + i gives the adjoint of operand i, from the variables g, y, a and b.
_RULES = Programs.of(rule for rules in SLOPES.values() for rule in (rules[0], rules[-1]))


def with_derivatives(programs: Programs, columns: int, parameters: np.ndarray) -> Routines:
    """Routines whose results are a program's output, then its slope against each parameter.

    The variables of program i, from `columns` on, are its `parameters[i]` parameters.
    """
    steps, firsts = _differentiate(programs, columns, parameters, _RULES)
    return Routines(assemble(steps), firsts, parameters, parameters + 1)


def steps_to_slopes(program: Program, columns: int, values: np.ndarray) -> Programs:
    """As a model's steps, of which the last are the output and its slopes at those values."""
    steps, _ = _differentiate(Programs.of([program]), columns, np.array([len(values)]), _RULES)
    return Programs.joined([constants(values), steps])


# In what follows a value is a leaf: the pair (VARIABLE, number) or (CONSTANT, value).


@helper
def _emit(steps: Programs, ends: np.ndarray, op: float, arg: float) -> None:
    """`ends` holds the numbers of nodes and of steps so far."""
    steps.ops[ends[0]], steps.args[ends[0]] = op, arg
    ends[0] += 1


@helper
def _end_step(steps: Programs, ends: np.ndarray, base: int, value: np.ndarray) -> None:
    """`value` becomes the step's variable. `base` is what the first step of all would have."""
    value[0], value[1] = VARIABLE, base + ends[1]
    ends[1] += 1
    steps.starts[ends[1]] = ends[0]


@jit
def _differentiate(
    programs: Programs, columns: int, parameters: np.ndarray, rules: Programs
) -> tuple[Programs, np.ndarray]:
    ops, args, starts = programs
    most_steps = 2 * len(ops) + len(parameters) + 2 * parameters.sum()
    most_nodes = (6 + np.diff(rules.starts).max()) * len(ops) + 4 * most_steps
    steps = Programs(
        np.empty(most_nodes, np.uint8), np.empty(most_nodes), np.zeros(most_steps + 1, np.int64)
    )
    ends, firsts = np.zeros(2, np.int64), np.zeros(len(starts), np.int64)
    values, adjoints, unused = np.empty((len(ops), 2)), np.empty((len(ops), 2)), np.empty(2)
    sizes, varies = np.ones(len(ops), np.int64), np.zeros(len(ops), np.bool_)

    for program in range(len(parameters)):
        nodes, base = range(starts[program], starts[program + 1]), columns + parameters[program]
        base -= ends[1]
        # Forwards: a step for each operation on a parameter, and for each subtree below one.
        for node in nodes:
            arity = ARITY[ops[node]]
            values[node, 0], values[node, 1] = ops[node], args[node]
            varies[node] = ops[node] == VARIABLE and args[node] >= columns
            operands = (node - 1 - (arity == 2) * sizes[node - 1], node - 1)
            for operand in range(arity):
                sizes[node] += sizes[operands[operand]]
                varies[node] |= varies[operands[operand]]
            if arity == 0 or not (varies[node] or node == nodes.stop - 1):
                continue
            for operand in range(arity):
                at = operands[operand]
                if not varies[at] and sizes[at] > 1:
                    for part in range(at + 1 - sizes[at], at + 1):
                        _emit(steps, ends, ops[part], args[part])
                    _end_step(steps, ends, base, values[at])
            for operand in range(arity):
                _emit(steps, ends, values[operands[operand], 0], values[operands[operand], 1])
            _emit(steps, ends, ops[node], 0.0)
            _end_step(steps, ends, base, values[node])

        # Backwards: each operand's adjoint, from its parent's.
        root = nodes.stop - 1
        adjoints[root, 0], adjoints[root, 1] = CONSTANT, 1.0
        for node in range(root, nodes.start - 1, -1):
            arity = ARITY[ops[node]]
            operands = (node - 1 - (arity == 2) * sizes[node - 1], node - 1)
            given = (node, node, operands[0], operands[1])
            for operand in range(arity):
                at = operands[operand]
                if not varies[at]:
                    continue
                rule = 2 * (ops[node] - ADD) + operand
                if rules.starts[rule + 1] - rules.starts[rule] == 1:  # the parent's, unchanged
                    adjoints[at, 0], adjoints[at, 1] = adjoints[node, 0], adjoints[node, 1]
                    continue
                for part in range(rules.starts[rule], rules.starts[rule + 1]):
                    if rules.ops[part] == VARIABLE:
                        which = int(rules.args[part])
                        value = values[given[which]] if which else adjoints[node]
                        _emit(steps, ends, value[0], value[1])
                    else:
                        _emit(steps, ends, rules.ops[part], rules.args[part])
                _end_step(steps, ends, base, adjoints[at])

        slopes = base + ends[1]
        for parameter in range(columns, columns + parameters[program]):
            _emit(steps, ends, CONSTANT, 0.0)
            for node in nodes:
                if ops[node] == VARIABLE and args[node] == parameter:
                    _emit(steps, ends, adjoints[node, 0], adjoints[node, 1])
                    _emit(steps, ends, ADD, 0.0)
            _end_step(steps, ends, base, unused)
        _emit(steps, ends, values[root, 0], values[root, 1])
        _end_step(steps, ends, base, unused)
        for slope in range(slopes, slopes + parameters[program]):
            # An overflow that a quotient tames leaves a slope of NaN, which this makes 0.
            for bound in (MAX, MIN):
                _emit(steps, ends, VARIABLE, slope)
                _emit(steps, ends, CONSTANT, 0.0)
                _emit(steps, ends, bound, 0.0)
            _emit(steps, ends, ADD, 0.0)
            _end_step(steps, ends, base, unused)
        firsts[program + 1] = ends[1]
    return Programs(
        steps.ops[: ends[0]], steps.args[: ends[0]], steps.starts[: ends[1] + 1]
    ), firsts
