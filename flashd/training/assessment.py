"""The last look at a finished model: its errors on all held-out rows, and what it relies on."""

from collections import defaultdict

import numpy as np

from flashd.backends.code import Code, assemble
from flashd.programs.program import Programs
from flashd.staging.job_data import JobData
from flashd.training.summary import Share

_IMPORTANCE_ROWS = 1024


def rmse(data: JobData, code: Code, rows: np.ndarray) -> float:
    squares = weight = 0.0
    for features, target, weights in data.source.chunks(rows):
        with np.errstate(over="ignore"):
            errors = (
                np.nan_to_num(data.devices.predict(code, features)) - target
            ) / data.target.spread
        squares += weights @ np.clip(errors, -1e50, 1e50) ** 2
        weight += weights.sum()
    return float(np.sqrt(squares / weight) * data.target.spread)


def importances(data: JobData, steps: Programs) -> tuple[Share, ...]:
    """Each column's share of how much the predictions move when it is shuffled."""
    read, compact = steps.reading_only(data.feature_count)
    code, columns = assemble(compact), defaultdict(list)
    for place, feature in enumerate(read):
        columns[data.plan.encoding.features[feature].column].append(place)
    # Fewer rows on a wide table keep the time in proportion to the columns.
    rows = int(np.clip(16 * _IMPORTANCE_ROWS // max(len(columns), 1), 128, _IMPORTANCE_ROWS))
    features = data.sample.features[read, :rows]
    usual, moved = (
        data.devices.predict(code, features),
        dict.fromkeys(dict(data.plan.encoding.schema), 0.0),
    )
    for column, own in columns.items():
        features[own] = np.roll(features[own], 1, axis=1)
        with np.errstate(all="ignore"):
            change = (data.devices.predict(code, features) - usual) / data.target.spread
        moved[column] = float(np.mean(np.fmin(np.abs(change), 100) ** 2))
        features[own] = np.roll(features[own], -1, axis=1)
    total = sum(moved.values()) or 1.0
    return tuple(
        Share(name, moved[name] / total) for name in sorted(moved, key=lambda c: -moved[c])
    )
