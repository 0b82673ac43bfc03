"""A model that a job goes on from, in the terms of a search."""

from dataclasses import dataclass

import numpy as np

from flashd.fusion.members import Member
from flashd.model.model import Model
from flashd.programs.program import Programs, variables
from flashd.staging.plan import Plan


@dataclass(frozen=True)
class Heritage:
    inputs: Programs  # derived ones, numbered after the plan's
    model: Member
    front: tuple[Member, ...]
    rmse: float  # on the validation rows, before it learnt from them


def heritage_of(model: Model, plan: Plan, rmse: float) -> Heritage:
    """The plan must have the model's features."""
    features, (output,) = len(model.encoding.features), model.outputs
    steps = list(output.steps.each())
    # The leading steps that read features alone stay apart, so that they are computed once.
    count = next(
        (at for at, step in enumerate(steps[:-1]) if step.columns().max(initial=-1) >= features),
        len(steps) - 1,
    )
    first = features + plan.standard.number
    defined = variables(np.append(np.arange(features), first + np.arange(count)))
    for step in steps[count:]:
        program = step.substituted(defined)
        defined = Programs.joined([defined, Programs.of([program])])
    front = tuple(Member("formula", formula.program, formula.size) for formula in output.front)
    return Heritage(Programs.of(steps[:count]), Member("the earlier model", program), front, rmse)
