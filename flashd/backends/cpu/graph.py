"""Predicts a few rows at low latency, by vectorising over a model's nodes and not over rows.

Equal subexpressions are computed once. Nodes of one depth and operation fill a register
together, so that no branch depends on a single node. The bits match the interpreter's.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from flashd.backends.cpu.lanes import INT32, INT64, REGISTER_FLOATS, Lanes, cases, data_pointers
from flashd.backends.cpu.sharing import distinct_subtrees
from flashd.backends.cpu.vector_math import BINARY, UNARY
from flashd.jit import intrinsic, jit
from flashd.programs.primitives import CONSTANT
from flashd.programs.program import Programs

_WIDTH = REGISTER_FLOATS // 2


class Graph(NamedTuple):
    """Values are numbered: the features, the constants, then `_WIDTH` results for each group."""

    constants: np.ndarray
    groups: np.ndarray  # int32 [group, its operation + first operands + second operands]
    result: int

    @staticmethod
    def of(steps: Programs, features: int) -> Graph:
        nodes, values, of = distinct_subtrees(steps, features)
        op, first, second, depth = nodes.T
        constants = np.flatnonzero(op == CONSTANT)
        kinds = depth.astype(np.int64) << 8 | op
        order = np.argsort(kinds, kind="stable")[features + len(constants) :]
        _, starts, counts = np.unique(kinds[order], return_index=True, return_counts=True)
        padded = -(-counts // _WIDTH) * _WIDTH
        lanes = np.arange(len(order)) + np.repeat(padded.cumsum() - padded - starts, counts)
        numbers = np.arange(len(nodes))
        numbers[constants] = features + np.arange(len(constants))
        numbers[order] = features + len(constants) + lanes
        groups = np.zeros((padded.sum() // _WIDTH, 1 + 2 * _WIDTH), np.int32)
        group, lane = np.divmod(lanes, _WIDTH)
        groups[group, 0] = op[order]
        groups[group, 1 + lane] = numbers[first[order]]
        groups[group, 1 + _WIDTH + lane] = numbers[second[order]]
        return Graph(values[constants], groups, int(numbers[of[-1]]))

    def predict(self, features: np.ndarray) -> np.ndarray:
        """On float64 `features[feature, row]`."""
        features = np.ascontiguousarray(features)
        return _predict(self.constants, self.groups, self.result, features)


@intrinsic
def _run_group(_: Any, groups: Any, group_at: Any, values: Any, results_at: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        groups, group_at, values, results_at = data_pointers(context, builder, signature, arguments)
        group = builder.gep(groups, [group_at])

        def operands(offset: int) -> Lanes:
            vector = ir.VectorType(ir.DoubleType(), _WIDTH)(None)
            for lane in range(_WIDTH):
                number = builder.load(builder.gep(group, [INT64(offset + lane)]))
                value = builder.load(builder.gep(values, [number]))
                vector = builder.insert_element(vector, value, INT32(lane))
            return Lanes(builder, vector)

        first = operands(1)
        for op in cases(builder, builder.load(group), [*BINARY, *UNARY]):
            result = BINARY[op](first, operands(1 + _WIDTH)) if op in BINARY else UNARY[op](first)
            result.store(builder.gep(values, [results_at]))

    return types.void(groups, types.int64, values, types.int64), generate


@jit
def _predict(
    constants: np.ndarray, groups: np.ndarray, result: int, features: np.ndarray
) -> np.ndarray:
    given = len(features) + len(constants)
    values, out = np.empty(given + _WIDTH * len(groups)), np.empty(features.shape[1])
    after_features = values[len(features) :]
    for index in range(len(constants)):
        after_features[index] = constants[index]
    for row in range(len(out)):
        for feature in range(len(features)):
            values[feature] = features[feature, row]
        for group in range(len(groups)):
            _run_group(groups, group * groups.shape[1], values, given + group * _WIDTH)
        out[row] = values[result]
    return out
