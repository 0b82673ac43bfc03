"""The last look at a finished model: its errors on all held-out rows, and what it relies on."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from flashd.backends.code import Code, assemble
from flashd.fusion.members import Assembly
from flashd.staging.job_data import JobData
from flashd.staging.rows import RowSource
from flashd.training.gauge import Scored
from flashd.training.summary import Share

_IMPORTANCE_ROWS = 1024


def scored(data: JobData, model: Assembly, rows: np.ndarray) -> Iterator[Scored]:
    """All those rows, a part at a time."""
    source, code = _prepared(data, model)
    for part in source.chunks(np.sort(rows)):
        scores = np.nan_to_num(data.devices.predict(code, part.features))
        with np.errstate(over="ignore"):
            residuals = (scores - data.loss.link.scores(part.target)) / data.target.spread
        yield Scored(part, np.clip(residuals, -1e50, 1e50))


def importances(data: JobData, model: Assembly) -> tuple[Share, ...]:
    """Each column's share of how much the predictions move when it is shuffled."""
    (source, code), columns = _prepared(data, model), defaultdict(list)
    for place, feature in enumerate(source.encoding.features):
        columns[feature.column].append(place)
    # Fewer rows on a wide table keep the time in proportion to the columns.
    rows = int(np.clip(16 * _IMPORTANCE_ROWS // max(len(columns), 1), 128, _IMPORTANCE_ROWS))
    features = source.rows(data.splits.train[:rows]).features
    usual = data.devices.predict(code, features)
    moved = dict.fromkeys(dict(model.encoding.schema), 0.0)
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


def _prepared(data: JobData, model: Assembly) -> tuple[RowSource, Code]:
    """Rows with just the features that the model reads, and its instructions for those."""
    read, steps = model.steps.reading_only(len(model.encoding.features))
    return data.source.encoded_by(model.encoding.only(read.tolist())), assemble(steps)
