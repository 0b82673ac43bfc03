"""Makes a model of counts predict, in all, as many events as it has learnt from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from flashd.backends.code import assemble
from flashd.data.columns import chunks, sample
from flashd.data.splits import numbers
from flashd.fusion.members import Assembly, Member
from flashd.laws.rounding import plainest
from flashd.programs.primitives import ADD, CONSTANT, SUB, VARIABLE
from flashd.programs.program import Program, Programs
from flashd.staging.job_data import JobData

_MOST_ROWS = 2**20  # that are predicted; the events are counted on all
_SLACK = 2e-4  # as a share of the total, by which an intercept is rounded


def shortfalls(
    data: JobData, served: Assembly, formulas: Sequence[Member], rows: np.ndarray
) -> list[float]:
    """What the served score must gain on those rows, and then each formula's."""
    source = data.source.encoded_by(served.encoding)
    codes = [assemble(served.steps), *(assemble(Programs.of([each.program])) for each in formulas)]
    predicted, weight = np.zeros(len(codes)), 0.0
    for part in source.chunks(sample(rows, _MOST_ROWS)):
        with np.errstate(over="ignore"):
            rates = [np.exp(data.devices.predict(code, part.features)) for code in codes]
        predicted += np.nan_to_num(rates, nan=1.0) @ part.weights
        weight += part.weights.sum()
    events, whole = np.sum(list(_events(data, rows)), axis=0)
    with np.errstate(all="ignore"):
        shifts = np.log(events / whole) - np.log(predicted / weight)
    return np.nan_to_num(shifts, posinf=0, neginf=0).tolist()


def shifted(member: Member, shift: float) -> Member:
    """In its own intercept, so that a formula keeps its shape. One that has none stays as it is."""
    program, law = member.program, member.law
    if (node := _intercept(program, program.ops == CONSTANT)) is None:
        return member
    args = program.args.copy()
    args[node] = plainest(args[node] + shift, _SLACK)
    if law:
        curve = law.curve
        node_of_law = _intercept(
            curve.program, (curve.program.ops == VARIABLE) & (curve.program.args >= curve.first)
        )
        if node_of_law is not None:
            values = curve.values.copy()
            values[int(curve.program.args[node_of_law]) - curve.first] = args[node]
            law = replace(law, curve=curve._replace(values=values))
    return replace(member, program=Program(program.ops, args), law=law)


def _events(data: JobData, rows: np.ndarray) -> Iterator[tuple[float, float]]:
    table, weighing = data.source.table, data.source.weighing
    for part in (rows[chunk] for chunk in chunks(len(rows))):
        weights = weighing.of(table, part)
        yield numbers(table, data.options.target, part) @ weights, weights.sum()


def _intercept(program: Program, may_be: np.ndarray) -> int | None:
    """The place of a leaf that is added to all the rest."""
    places = count()

    def leaf(op: int, arg: float) -> int | None:
        return place if may_be[place := next(places)] else None

    def node(op: int, *operands: int | None) -> int | None:
        next(places)
        added = operands if op == ADD else operands[:1] if op == SUB else ()
        return next((each for each in added if each is not None), None)

    return program.fold(leaf, node)
