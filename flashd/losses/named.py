"""The losses that have names, each in one row."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from flashd.losses.link import Link
from flashd.losses.loss import Loss, Scale
from flashd.programs.parse import parse_formula
from flashd.programs.primitives import EXP
from flashd.programs.program import Programs, call, constant, variable

_FURTHEST = 40.0  # of a standardised score under a link, so that float32 holds its square
_WILD = 30.0  # spreads from the best constant, under a loss that resists wild targets


class Domain(NamedTuple):
    words: str
    holds: Callable[[np.ndarray], np.ndarray]


_ANY = Domain("finite", np.isfinite)
_NOT_NEGATIVE = Domain("0 or more", lambda y: y >= 0)
_POSITIVE = Domain("above 0", lambda y: y > 0)
_SHARE = Domain("between 0 and 1", lambda y: (y >= 0) & (y <= 1))


class Named(NamedTuple):
    """Its formulas read the target y, the score s, the prediction p, the residual r = y - p, the
    width w and its own parameter k. See `Loss`."""

    measure: str  # what its mean is called
    link: Link
    domain: Domain
    value: str
    pull: str
    curvature: str | None
    power: float = 2.0
    shown: float = 1.0  # the measure over the mean value

    def loss(self, parameter: float, scale: Scale) -> Loss:
        """Only log-odds cannot take their scale from the targets, so theirs is put back."""
        target, score, width = map(variable, range(3))
        mean = score
        if self.link is Link.LOGIT:
            score = (score + scale.centre).clamped(-_FURTHEST, _FURTHEST)
            mean = constant(1) / (call(EXP, score * -1.0) + 1.0)
        elif self.link is Link.LOG:
            mean = call(EXP, score := score.clamped(-_FURTHEST, _FURTHEST))
        reach = _WILD if self.curvature and self.link is Link.IDENTITY else np.inf
        inputs = Programs.of([target, score, mean, target - mean, width, constant(parameter)])
        value, pull, *curvature = (
            parse_formula(text, "ysprwk").substituted(inputs)
            for text in filter(None, (self.value, self.pull, self.curvature))
        )
        return Loss(self.link, value, pull, next(iter(curvature), None), self.power, reach)


# A curvature is at least what the row itself shows, so that no row's step is huge. For a kink it
# is about the density of the residuals there.
# fmt: off
NAMED = {
    "squared": Named("squared error", Link.IDENTITY, _ANY, "r**2", "r", None),
    "absolute": Named("absolute error", Link.IDENTITY, _ANY, "abs(r)",
                      "ramp(0.5 + 5*r/w) - 0.5", "0.5/(abs(r) + 0.6*w)", power=1),
    "quantile": Named("pinball loss", Link.IDENTITY, _ANY, "max(k*r, (k - 1)*r)",
                      "(k - ramp(0.5 - 10*r/w))/2", "sqrt(k*(1 - k))/2/(abs(r) + 0.6*w)", power=1),
    "huber": Named("Huber loss", Link.IDENTITY, _ANY, "r**2 - max(abs(r) - k, 0)**2",
                   "min(max(r, -k), k)", "k/max(abs(r), k)", shown=0.5),
    "relative": Named("squared log ratio", Link.LOG, _POSITIVE, "(log(y) - s)**2",
                      "log(y) - s", "1"),
    "poisson": Named("Poisson deviance", Link.LOG, _NOT_NEGATIVE, "2*(y*(log(y) - s) - r)",
                     "r", "max(p, 1e-4*(1 + y))"),
    "gamma": Named("gamma deviance", Link.LOG, _POSITIVE, "2*(s - log(y) + r/p)",
                   "r/p", "(1 + y/p)/2"),
    "tweedie": Named("Tweedie deviance", Link.LOG, _NOT_NEGATIVE,
                     "2*(y*(y**(1 - k) - exp((1 - k)*s))/(1 - k)"
                     " - (y*y**(1 - k) - exp((2 - k)*s))/(2 - k))",
                     "r*exp((1 - k)*s)", "((k - 1)*y + (2 - k)*p)*exp((1 - k)*s)"),
    "logistic": Named("log loss", Link.LOGIT, _SHARE,
                      "2*(log(1 + exp(s)) - y*s + y*log(y) + (1 - y)*log(1 - y))",
                      "r", "max(p*(1 - p), 1e-5 + 0.01*abs(r))", shown=0.5),
}
# fmt: on
