"""Ridge regression on a changing set of terms, from their products alone."""

from functools import cached_property
from itertools import islice, takewhile

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from flashd.fitting.least_squares import forward_selection


class Ridge:
    """Once terms come and go, it keeps the inverse of the penalised Gram matrix."""

    def __init__(self, gram: np.ndarray, penalties: np.ndarray) -> None:
        self.gram, self.penalties = gram, penalties
        self._factors = lu_factor(gram + np.diag(penalties), overwrite_a=True, check_finite=False)

    @cached_property
    def inverse(self) -> np.ndarray:
        return lu_solve(self._factors, np.eye(len(self.gram)), overwrite_b=True, check_finite=False)

    def step(self, coefficients: np.ndarray, correlations: np.ndarray) -> np.ndarray:
        """Newton's step, given each term's product with the residual."""
        pull = correlations - self.penalties * coefficients
        if "inverse" in vars(self):
            return self.inverse @ pull
        return lu_solve(self._factors, pull, check_finite=False)

    def prune(
        self,
        coefficients: np.ndarray,
        least_gain: float,
        least: int,
        most: int,
        signs: np.ndarray | None = None,
    ) -> np.ndarray:
        """Drop from `least` to `most` terms, the least useful first. The last is the intercept.

        The others' coefficients make up for them, in place. Then any number go whose coefficients
        are against their `signs`. Returns the positions kept.
        """
        diagonal = self.inverse.diagonal().copy()
        kept, factors = np.ones(len(diagonal), bool), np.empty((0, len(diagonal)))
        for dropped in range(len(diagonal) - 1):
            loss = np.where(kept, coefficients**2 / np.maximum(diagonal, 1e-300), np.inf)[:-1]
            weakest = loss.argmin()
            if dropped >= least and (dropped >= most or loss[weakest] >= least_gain):
                if (
                    signs is None
                    or not (is_wrong := kept[:-1] & (signs * coefficients[:-1] < 0)).any()
                ):
                    break
                weakest = np.where(is_wrong, loss, -1).argmax()
            column = self.inverse[weakest] - factors[:, weakest] @ factors
            coefficients -= column * (coefficients[weakest] / column[weakest])
            factors = np.vstack([factors, column / np.sqrt(column[weakest])])
            diagonal -= factors[-1] ** 2
            kept[weakest] = False
        self.inverse = (self.inverse - factors.T @ factors)[np.ix_(kept, kept)]
        self.gram, self.penalties = self.gram[np.ix_(kept, kept)], self.penalties[kept]
        return np.flatnonzero(kept)

    def select(
        self,
        cross: np.ndarray,
        gram: np.ndarray,
        penalties: np.ndarray,
        correlations: np.ndarray,
        least_gains: np.ndarray,
        most: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Forward selection, by each candidate's gain once the present terms are projected out.

        `cross` is [candidate, term] and `gram` is [candidate, candidate]. Those chosen go before
        the present terms. Returns their positions and their gains.
        """
        projection = cross @ self.inverse
        schur = gram + np.diag(penalties) - projection @ cross.T
        steps = forward_selection(schur, correlations, penalties / 2, least_gains)
        found = dict(takewhile(lambda step: step[1] > least_gains[step[0]], islice(steps, most)))
        chosen, gains = list(found), list(found.values())
        if chosen:
            corner = np.linalg.inv(schur[np.ix_(chosen, chosen)])
            edge = -corner @ projection[chosen]
            rest = self.inverse - projection[chosen].T @ edge
            self.inverse = np.block([[corner, edge], [edge.T, rest]])
            own, cross = gram[np.ix_(chosen, chosen)], cross[chosen]
            self.gram = np.block([[own, cross], [cross.T, self.gram]])
            self.penalties = np.concatenate([penalties[chosen], self.penalties])
        return np.array(chosen, np.int64), np.array(gains)
