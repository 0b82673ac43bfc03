"""Fuses members by ARM. On many rows ARM picks one winner, so blends may compete too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from flashd.fusion.arm import arm_weights
from flashd.fusion.judge import Judge
from flashd.fusion.members import Member
from flashd.programs.program import Program
from flashd.programs.reference import evaluate

_LEAST_WEIGHT = 0.01  # of the largest; lighter members are not worth serving
_MEAN = "mean of the chains"
_NATS_FOR_THE_MEAN = 2.0  # where a handful of events would otherwise choose among the candidates
_FOLDS = 4
_ROWS_TO_STACK = 200


@dataclass(frozen=True)
class Fused:
    members: tuple[Member, ...]
    weights: np.ndarray
    candidates: tuple[tuple[str, float], ...]  # ARM's own weights
    block_errors: np.ndarray  # on the validation rows
    stairs: Program | None = None  # of the members' weighted sum, which is its variable

    def residuals(self, judge: Judge) -> np.ndarray:
        as_served = judge.residuals_among_others if self.members[1:] else judge.residuals
        residuals = self.weights @ np.array(list(map(as_served, self.members)))
        if self.stairs is None:
            return residuals
        return judge.residuals_of(evaluate(self.stairs, judge.scores(residuals)[None]))

    def replacing(self, changed: Mapping[Member, Member]) -> Fused:
        return replace(self, members=tuple(changed.get(each, each) for each in self.members))


def fuse(members: Sequence[Member], alike: int, judge: Judge, rng: np.random.Generator) -> Fused:
    """The first `alike` members are also offered as their mean, and then all as a stack."""
    residuals = np.array([judge.residuals(member) for member in members])
    names, mixes = [member.name for member in members], list(np.eye(len(members)))
    outcomes = list(residuals)
    if alike > 1:
        names.append(_MEAN)
        mixes.append((np.arange(len(members)) < alike) / alike)
        outcomes.append(mixes[-1] @ residuals)
    if alike and len(members) > 1 and residuals.shape[1] >= _ROWS_TO_STACK:
        linearised = judge.linearised(residuals, near=residuals[:alike].mean(axis=0))
        mix, out_of_fold = _cross_fitted_stack(residuals, linearised)
        names.append("stack")
        mixes.append(mix)
        outcomes.append(out_of_fold)
    errors = judge.block_errors(np.array(outcomes))
    priors = _NATS_FOR_THE_MEAN * (not judge.loss.is_squared) * (np.array(names) == _MEAN)
    shares = arm_weights(errors, judge.block_rows, judge.likelihood, rng, priors)
    weights = shares @ np.array(mixes)
    weights[weights < _LEAST_WEIGHT * weights.max()] = 0
    weights /= weights.sum()
    return Fused(
        tuple(member for member, weight in zip(members, weights, strict=True) if weight),
        weights[weights > 0],
        tuple(zip(names, shares.tolist(), strict=True)),
        judge.block_errors(weights @ residuals),
    )


def alone(member: Member, judge: Judge) -> Fused:
    errors = judge.block_errors(judge.residuals(member))
    return Fused((member,), np.ones(1), ((member.name, 1.0),), errors)


def _stack(products: np.ndarray) -> np.ndarray:
    """The non-negative weights, summing to 1, with the least error."""
    scale = np.sqrt(products.diagonal()) + 1e-12
    root = np.linalg.cholesky(products / np.outer(scale, scale) + 1e-9 * np.eye(len(scale)))
    weights = nnls(root.T, np.linalg.solve(root, scale.min() / scale))[0] / scale
    return weights / weights.sum()


def _cross_fitted_stack(
    residuals: np.ndarray, linearised: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A stack judged on the rows that it was fitted on would win unfairly."""
    folds = np.array_split(residuals, _FOLDS, axis=1)
    products = np.array([fold @ fold.T for fold in np.array_split(linearised, _FOLDS, axis=1)])
    others = (np.delete(products, index, axis=0).sum(axis=0) for index in range(_FOLDS))
    out_of_fold = [_stack(rest) @ fold for rest, fold in zip(others, folds, strict=True)]
    return _stack(products.sum(axis=0)), np.concatenate(out_of_fold)
