"""Fits the constants inside a sketch."""

import numpy as np

from flashd.backends.devices import Devices
from flashd.fitting.marquardt import Residuals
from flashd.programs.primitives import CONSTANT, VARIABLE
from flashd.programs.program import Program, Programs, variable
from flashd.staging.rows import Rows

_LEAST_GAIN = 1e-3  # of the squared error, for another step to be worth its time


def fitted(program: Program, rows: Rows, devices: Devices, iterations: int) -> Program:
    read, is_constant = program.columns(), program.ops == CONSTANT
    first, values = len(read) + 2, program.args[is_constant]
    args = program.renumbered(np.searchsorted(read, np.arange(len(rows.features)))).args
    args[is_constant] = first + np.arange(len(values))
    free = Program(np.where(is_constant, np.uint8(VARIABLE), program.ops), args)
    residual = Programs.of([(free - variable(first - 2)) * variable(first - 1)])
    frame = devices.precise(np.vstack([rows.features[read], rows.target, np.sqrt(rows.weights)]))
    residuals = Residuals(residual, np.array([len(values)]), frame)
    args = program.args.copy()
    args[is_constant] = residuals.fitted(
        np.arange(1), values[None], iterations, _LEAST_GAIN
    ).values[0]
    return Program(program.ops, args)
