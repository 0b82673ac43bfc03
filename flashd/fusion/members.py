"""The models that ARM fuses, and how they are put together to be served."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from flashd.data.encoding import Encoding
from flashd.data.numbering import as_feature
from flashd.laws.law import Law
from flashd.programs.program import Program, Programs, variables, weighted_sum
from flashd.staging.job_data import JobData
from flashd.staging.target import Target

_MARGIN = 2  # times the range of the targets


class Lookup(NamedTuple):
    column: int  # among the plan's numbered ones
    values: np.ndarray  # by level
    is_slope: bool


FOUNDATION = Lookup(-1, np.empty(0), False)  # stands for its score


@dataclass(frozen=True, eq=False)
class Member:
    """Gives the score: the prediction, before any link.

    Its variables are the features, its lookups, and the derived inputs.
    """

    name: str
    program: Program
    size: int = 0  # of a formula; 0 for a member that is no candidate for the front
    lookups: tuple[Lookup, ...] = ()
    law: Law | None = None  # of a bare formula


class Assembly(NamedTuple):
    encoding: Encoding
    steps: Programs


def steps_of(
    members: Sequence[Member], weights: np.ndarray, features: int, inputs: Programs
) -> Programs:
    """The inputs that the members read, then the members, then their weighted sum.

    The steps read the features, and after those each member's lookups.
    """
    ends = features + np.cumsum([len(member.lookups) for member in members])
    given, renumbered = int(ends[-1]), []
    for member, end in zip(members, ends, strict=True):
        own = np.arange(end - len(member.lookups), end)
        numbers = np.concatenate([np.arange(features), own, given + np.arange(inputs.number)])
        renumbered.append(member.program.renumbered(numbers))
    programs = Programs.of(renumbered)
    read = Program(programs.ops, programs.args).columns()
    derived = read[read >= given]
    numbers = np.arange(given + inputs.number)
    numbers[derived] = given + np.arange(len(derived))
    steps = [inputs.take(derived - given), programs.renumbered(numbers)]
    if len(members) > 1:
        outputs = variables(given + len(derived) + np.arange(len(members)))
        steps.append(Programs.of([weighted_sum(outputs, weights, 0.0)]))
    return Programs.joined(steps)


def ends_among_others(target: Target) -> tuple[float, float]:
    """That a bare formula is held to in an ensemble, lest it spoil the rows where it fails."""
    margin = _MARGIN * (target.high - target.low)
    return max(target.low - margin, 0 if target.never_negative else -np.inf), target.high + margin


def assembled(members: Sequence[Member], weights: np.ndarray, data: JobData) -> Assembly:
    """With a feature for each lookup, named after its column, and the foundation's own steps."""
    plan = data.plan
    features, ends = list(plan.encoding.features), ends_among_others(plan.target)
    if len(members) > 1:
        members = [replace(m, program=m.program.clamped(*ends)) if m.law else m for m in members]
    steps = steps_of(members, weights, len(features), plan.standard)
    if not (lookups := [lookup for member in members for lookup in member.lookups]):
        return Assembly(plan.encoding, steps)
    taken = {*(feature.name for feature in features), *dict(plan.encoding.schema)}
    is_founded = np.array([each.column == FOUNDATION.column for each in lookups])
    for column, values, is_slope in compress(lookups, ~is_founded):
        numbering, number = plan.numberings[column], 1
        stem = f"{numbering.column}_{'slope' if is_slope else 'offset'}"
        while (name := f"{stem}_{number}") in taken:
            number += 1
        taken.add(name)
        features.append(as_feature(numbering, name, values))
    encoding = plan.encoding.having(features)
    if not (is_founded.any() and data.foundation and data.founded_on is not None):
        return Assembly(encoding, steps)
    encoding, first = data.foundation.steps(data.founded_on, encoding)
    after = len(encoding.features) + first.number
    looked_up = np.where(is_founded, after - 1, data.feature_count + (~is_founded).cumsum() - 1)
    numbers = np.concatenate(
        [np.arange(data.feature_count), looked_up, after + np.arange(steps.number)]
    )
    return Assembly(encoding, Programs.joined([first, steps.renumbered(numbers)]))
