"""Finds the few rows that rule a squared error, if there are any."""

from collections.abc import Sequence

import numpy as np

from flashd.training.gauge import Scored

_TIMES_THE_USUAL, _USUAL_QUANTILE = 12, 0.75  # which normal noise never reaches
_LEAST_ERROR = 0.01  # in spreads of the target: less is the rounding of an exact fit
_FEW, _MOST_SHARE = 3, 0.05
_RULING = 0.5  # of the squared error
_LISTED = 20


def wild_note(target: str, parts: Sequence[Scored]) -> str | None:
    places, first = np.unique(
        np.concatenate([each.rows.places for each in parts]), return_index=True
    )
    sizes = np.abs(np.concatenate([p.residuals * np.sqrt(p.rows.weights) for p in parts]))[first]
    wild = np.flatnonzero(
        sizes > max(_TIMES_THE_USUAL * np.quantile(sizes, _USUAL_QUANTILE), _LEAST_ERROR)
    )
    if not 0 < len(wild) <= max(_FEW, _MOST_SHARE * len(sizes)):
        return None
    if (share := np.sum(sizes[wild] ** 2) / np.sum(sizes**2)) < _RULING:
        return None
    # One that the model has bent itself to fit is no less wild.
    targets = np.concatenate([each.rows.target for each in parts])[first]
    distances = np.abs(targets - np.median(targets))
    if distances[wild].max() > _TIMES_THE_USUAL * np.quantile(distances, _USUAL_QUANTILE):
        wild = np.union1d(wild, np.flatnonzero(distances > distances[wild].max()))
    worst = np.sort(places[wild[np.argsort(-sizes[wild])[:_LISTED]]])
    rows = ", ".join(str(place + 1) for place in worst.tolist())
    rest = f" and {len(wild) - len(worst):,} more" * (len(wild) > len(worst))
    return (
        f"wild values of {target} make {min(share, 0.99):.0%} of the squared error, in data "
        f"row{'s' * (len(wild) > 1)} {rows}{rest}. Check them, or train with --loss huber, which "
        "resists them"
    )
