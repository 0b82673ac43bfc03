"""Several models of one table as one model, which encodes each row once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec.structs import replace as with_fields

from flashd.data.features import Feature
from flashd.model.contents import Output, Spread
from flashd.model.model import Model


def joined(models: Sequence[Model], names: Sequence[str]) -> Model:
    """Each has one output, which takes that name. Where two features share only their name, the
    later one gets its output's too."""
    first = models[0]
    if len(models) == 1:
        return replace(first, outputs=(replace(first.outputs[0], name=names[0]),))
    features: dict[str, Feature] = {}
    renamed: list[list[str]] = []
    for model, name in zip(models, names, strict=True):
        renamed.append([])
        for feature in model.encoding.features:
            while (
                features.setdefault(feature.name, feature) is not feature != features[feature.name]
            ):
                feature = with_fields(feature, name=f"{feature.name}_{name[:40]}")
            renamed[-1].append(feature.name)
    places = {name: at for at, name in enumerate(features)}
    outputs = (
        _moved(
            model.outputs[0], name, np.array([places[each] for each in own], np.intp), len(places)
        )
        for model, name, own in zip(models, names, renamed, strict=True)
    )
    encoding = first.encoding.having(features.values())
    for model in models:
        encoding = encoding.contesting(model.encoding.contested)
    return replace(first, encoding=encoding, outputs=tuple(outputs))


def _moved(output: Output, name: str, places: np.ndarray, features: int) -> Output:
    def spread(old: Spread | None) -> Spread | None:
        if old is None:
            return None
        read = places[list(old.read)]
        after = len(read) + np.arange(1 + old.steps.number)
        steps = old.steps.renumbered(np.append(read.argsort().argsort(), after))
        return Spread(tuple(sorted(read.tolist())), steps, old.errors)

    front = (
        replace(each, program=each.program.renumbered(places), spread=spread(each.spread))
        for each in output.front
    )
    steps = output.steps.renumbered(np.append(places, features + np.arange(output.steps.number)))
    return replace(output, name=name, steps=steps, front=tuple(front), spread=spread(output.spread))
