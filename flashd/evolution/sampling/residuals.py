"""Programs' errors on single rows, for the methods that look for hard rows."""

from collections.abc import Iterator

import numpy as np

from flashd.backends.frame import Frame
from flashd.evolution.scoring import Sample
from flashd.programs.program import Program, Programs


def outputs_of(programs: Programs, frame: Frame) -> Iterator[np.ndarray]:
    """One program's at a time. Others may be reading the frame, so they are written to a copy."""
    columns = Program(programs.ops, programs.args).columns()
    numbers = np.searchsorted(columns, np.arange(frame.columns))
    with frame.take(np.arange(frame.rows), columns, spare=1) as copy:
        for program in programs.renumbered(numbers).each():
            copy.assign(len(columns), program)
            yield copy.read(len(columns)).astype(np.float64)


def absolute_errors(programs: Programs, sample: Sample, rescaled: bool) -> np.ndarray:
    """[program, row of the frame], and infinite where an output is not finite.

    If `rescaled`, a program is judged with its least-squares slope and intercept.
    """
    roles = sample.roles
    target = sample.frame.read(roles.target if rescaled else roles.raw_target).astype(np.float64)
    if rescaled:
        target -= target.mean()
    errors = np.empty((programs.number, len(target)))
    with np.errstate(all="ignore"):
        for row, outputs in zip(errors, outputs_of(programs, sample.frame), strict=True):
            if rescaled:
                outputs -= outputs.mean()
                outputs *= outputs @ target / (outputs @ outputs or 1)
            row[:] = np.abs(outputs - target)
    return np.where(np.isnan(errors), np.inf, errors)
