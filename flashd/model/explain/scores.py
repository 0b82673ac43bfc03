"""A model's scores as functions of its features: what explanations and effects speak of."""

from typing import NamedTuple

import numpy as np

from flashd.data.encoding import Encoding
from flashd.losses.link import Link
from flashd.model.contents import Choice, Contents, Output
from flashd.model.running import Runner
from flashd.programs.program import Programs

_SCALES = {Link.IDENTITY: "prediction", Link.LOG: "log rate", Link.LOGIT: "log-odds"}


class Score(NamedTuple):
    """Of one output, before its link."""

    name: str
    scale: str  # what it is, in words
    steps: Programs
    run: Runner

    def words(self) -> str:
        return (
            self.name
            if self.scale == _SCALES[Link.IDENTITY]
            else f"the {self.scale} of {self.name}"
        )


def scores_of(model: Contents, choice: Choice) -> tuple[Encoding, list[Score]]:
    """With the encoding of just the features that they read."""

    def steps_of(output: Output) -> Programs:
        formula = output.formula(choice)
        return output.steps if formula is None else Programs.of([formula.program])

    count, own = len(model.encoding.features), list(map(steps_of, model.outputs))
    read = np.unique(np.concatenate([each.reading_only(count)[0] for each in own]))
    compact = (each.reading_only(count, read.tolist())[1] for each in own)
    scores = [
        Score(output.name, _SCALES[output.link], steps, Runner(read, steps, len(read)))
        for output, steps in zip(model.outputs, compact, strict=True)
    ]
    return model.encoding.only(read.tolist()), scores
