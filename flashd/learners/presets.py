"""The papers' configurations: Flash's Table 3, and SEMS-GP's Table 2."""

from dataclasses import dataclass

import numpy as np

from flashd.evolution.creation import Grammar, function_set
from flashd.evolution.fitness import Objective
from flashd.evolution.loop import Recipe
from flashd.evolution.survival import Generational, Nsga2
from flashd.evolution.variation import Variation
from flashd.programs.program import variables

MAX_DEPTH = 17
MAX_SIZE = 1000  # nodes. Depth alone would allow 131,071.


@dataclass(frozen=True)
class Preset:
    recipes: tuple[Recipe, ...]  # each instance draws one
    functions: tuple[str, ...]
    factored: bool = False
    rescaled: bool = True  # by a least-squares slope and intercept

    def grammar(self, inputs: int, chosen: np.ndarray | None = None) -> Grammar:
        chosen = function_set(self.functions) if chosen is None else chosen
        odds = inputs / (inputs + len(chosen))
        return Grammar(chosen, variables(range(inputs)), odds, MAX_SIZE, MAX_DEPTH)


def _flash(*choices: tuple[Objective, ...], factored: bool = False) -> Preset:
    variation = Variation(crossover=0.7, subtree=0.1, tournament=7, subtree_depth=6)
    recipes = (Recipe(1000, 100, each, Nsga2(), variation, racing=True) for each in choices)
    functions = "add sub mul div log exp sin cos sqrt square cube quart"
    return Preset(tuple(recipes), tuple(functions.split()), factored)


_MSE, _CORR = (Objective.SCALED_MSE,), (Objective.CORRELATION,)
_KOZA = Variation(crossover=0.9, subtree=0.1, tournament=3, subtree_depth=15)

PAPER_PRESETS = {
    "mse": _flash(_MSE),
    "mse-f": _flash(_MSE, factored=True),
    "corr": _flash(_CORR),
    "corr-f": _flash(_CORR, factored=True),
    "mse-corr": _flash(_CORR + _MSE),
    "mse-corr-f": _flash(_CORR + _MSE, factored=True),
    "mixed": _flash(_MSE, _CORR, _CORR + _MSE, factored=True),
    "standard": Preset(
        (Recipe(500, 100, (Objective.ABSOLUTE,), Generational(), _KOZA),),
        ("add", "sub", "mul", "div", "sin", "cos"),
        rescaled=False,
    ),
}
