"""From a model's score to its prediction, as in generalised linear models."""

from enum import StrEnum

import numpy as np

from flashd.programs.primitives import EXP, RECIPROCAL
from flashd.programs.program import Program, call, constant
from flashd.programs.reference import evaluate

_SUREST = 1e-13  # the chance, or the rate, that a target of 0 stands for


class Link(StrEnum):
    IDENTITY = "identity"
    LOG = "log"  # the score is the log of a rate
    LOGIT = "logit"  # the score is the log-odds

    def mean(self, score: Program) -> Program:
        if self is Link.LOGIT:
            return call(RECIPROCAL, call(EXP, score * -1.0) + 1.0)
        return call(EXP, score) if self is Link.LOG else score

    def mean_of(self, score: float) -> float:
        return float(evaluate(self.mean(constant(score)), np.zeros((1, 1)))[0])

    def scores(self, means: np.ndarray) -> np.ndarray:
        """The way back, which stays finite at a rate of 0 and at a certainty."""
        if self is Link.LOGIT:
            return np.log(np.maximum(means, _SUREST) / np.maximum(1 - means, _SUREST))
        return np.log(np.where(means > 0, means, _SUREST)) if self is Link.LOG else means
