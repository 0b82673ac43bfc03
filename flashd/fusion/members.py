"""The models that ARM fuses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flashd.programs.program import Program, Programs, variables, weighted_sum


@dataclass(frozen=True, eq=False)
class Member:
    """Predicts the target from the features, and from the derived inputs numbered after them."""

    name: str
    program: Program
    size: int = 0  # of a formula; 0 for a member that is no candidate for the front


def steps_of(
    members: Sequence[Member], weights: np.ndarray, features: int, inputs: Programs
) -> Programs:
    """The inputs that the members read, then the members, then their weighted sum."""
    programs = Programs.of(member.program for member in members)
    read = Program(programs.ops, programs.args).columns()
    derived = read[read >= features]
    numbers = np.arange(features + inputs.number)
    numbers[derived] = features + np.arange(len(derived))
    steps = [inputs.take(derived - features), programs.renumbered(numbers)]
    if len(members) > 1:
        outputs = variables(features + len(derived) + np.arange(len(members)))
        steps.append(Programs.of([weighted_sum(outputs, weights, 0.0)]))
    return Programs.joined(steps)
