"""Rows like those of training, made up from a model's profile, since a model holds no real row."""

import numpy as np

from flashctl.table import Column, Kind, Table
from flashd.data.features import Value
from flashd.model.contents import Contents
from flashd.model.profile import Bins

OTHER = "(any other)"  # stands for the texts that have no bin of their own


def typical_row(model: Contents) -> Table:
    """Each number's median, and each text column's most common text."""
    inputs = model.profile.inputs if model.profile else ()
    medians = [np.cumsum(each.shares).searchsorted(0.5) for each in inputs]
    return _table(
        model, [np.array([0 if b.texts else at]) for b, at in zip(inputs, medians, strict=True)], 1
    )


def likely_rows(model: Contents, count: int) -> Table:
    """Each column has its shares, and the columns go together much as they did in training."""
    inputs, rng = model.profile.inputs if model.profile else (), np.random.default_rng(0)
    factors = rng.normal(size=(max((len(b.loadings) for b in inputs), default=0), count))
    places = []
    for bins in inputs:
        loadings = np.clip(bins.loadings, -1, 1)
        own = np.sqrt(max(1 - loadings @ loadings, 0)) * rng.normal(size=count)
        ranks = (loadings @ factors[: len(loadings)] + own).argsort().argsort()
        bounds = np.cumsum(bins.shares[:-1])
        places.append(bounds.searchsorted((ranks + 0.5) / count))
    return _table(model, places, count)


def cells_of(bins: Bins, kind: Kind, places: np.ndarray) -> Column:
    if bins.texts is None:
        return Column(bins.name, kind, np.array(bins.middles)[places])
    codes = np.array([*range(len(bins.texts)), -1, len(bins.texts)], np.int32)
    return Column(bins.name, kind, codes[places], [*bins.texts, OTHER])


def _table(model: Contents, places: list[np.ndarray], rows: int) -> Table:
    """A column without bins has the value that stands in for its gaps."""
    fills = {each.column: each.fill for each in model.encoding.features if isinstance(each, Value)}
    inputs = model.profile.inputs if model.profile else ()
    binned, columns = {b.name: (b, at) for b, at in zip(inputs, places, strict=True)}, []
    for name, how in model.encoding.inputs.items():
        if name in binned:
            column = cells_of(binned[name][0], how.kind, binned[name][1])
        elif how.kind == Kind.TEXT:
            column = Column(name, how.kind, np.zeros(rows, np.int32), [OTHER])
        else:
            fill = 1.0 if name == model.exposure else fills.get(name, np.nan)
            column = Column(name, how.kind, np.full(rows, fill))
        columns.append(Column(name, how.kind, column.values, column.categories, how.reading))
    return Table(tuple(columns))
