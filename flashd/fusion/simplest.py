"""Of the models that the rows cannot tell apart, the simplest is served.

Evidence is counted in nats: the log of the ratio of two models' likelihoods.
"""

import numpy as np

from flashd.fusion.judge import Judge, root_mean_square
from flashd.fusion.members import Member
from flashd.fusion.mixing import Fused

# What a further node must gain: to be served, and to be listed on the front. A search gains about
# half a nat from each by chance.
_NATS_TO_SERVE, NATS_TO_LIST = 1.5, 0.5
# The lead that the ensemble needs over a formula, by the nodes that were searched for. Being chosen
# on the same rows gives it up to 5 nats over a true law, but a long formula is seldom one.
_NODES, _NATS_TO_LOSE = (8, 30), (7.0, 1.5)
_MOST_SHARE = 0.003  # of the ensemble's loss
_SHORT, _MUCH = 12, 0.5  # nodes; a share of the target's spread
_NEGLIGIBLE = 0.001  # a share of the RMSE that is worth no complexity, however many rows show it


def penalised_error(
    formula: Member, training: Judge, validation: Judge, nats_a_node: float = _NATS_TO_SERVE
) -> float:
    """Its error on the training and validation rows together, raised for its size."""
    rows = np.array([training.observations, validation.observations])
    errors = np.array([training.strict_error(formula), validation.strict_error(formula)])
    penalty = min(nats_a_node * formula.size / rows.sum(), 100)
    return float(training.likelihood.surprise(rows @ errors**2 / rows.sum()) * np.exp(penalty))


def may_be_true(formula: Member, training: Judge) -> bool:
    """A long formula that leaves much unexplained is one approximation among many."""
    return formula.size <= _SHORT or training.error(formula) < _MUCH


def favour(searched_nodes: int) -> float:
    """The nats by which a formula may trail, if the training rows show nothing against it."""
    return float(np.interp(searched_nodes, _NODES, _NATS_TO_LOSE))


def holds_its_own(member: Member, rival: Fused, validation: Judge, nats: float) -> bool:
    """Whether the rival leads it by no more than that on the validation rows."""
    levels = noise_levels(member, validation)
    own, other = (
        root_mean_square(validation.misfits(each) / levels)
        for each in (validation.residuals(member), rival.residuals(validation))
    )
    # Of counts or classes a few nats may be much of all the loss. Only guessing keeps its favour.
    if validation.likelihood.is_fixed and member.size != 1:
        nats = min(nats, _MOST_SHARE * validation.lead(0, other))
    negligible = _NEGLIGIBLE * validation.resolution(other) * validation.observations
    return validation.lead(other, own) <= negligible + nats


def noise_levels(member: Member, judge: Judge) -> np.ndarray | float:
    """How the noise that it leaves differs from row to row."""
    if not (member.law and member.law.noise.power):
        return 1.0
    spreads = member.law.noise.spreads(judge.rows.target)
    return spreads / spreads.max()
