"""One run: one instance of the `standard` preset, on one thread."""

import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.sems_gp.problems import PROBLEMS
from flashd.backends.cpu import CpuBackend
from flashd.evolution.loop import evolve
from flashd.evolution.sampling.base import Settings
from flashd.evolution.sampling.methods import METHODS
from flashd.evolution.scoring import Roles, Sample
from flashd.learners.presets import PAPER_PRESETS
from flashd.programs.program import Programs
from flashd.programs.reference import evaluate

SYSTEMS: dict[str, tuple[str, dict[str, Any]]] = {
    "GP": ("none", {}),
    "Interleaved": ("interleaved", {}),
    "RI 50%": ("random-interleaved", {}),
    **{f"SEMS-GP{t}": ("sems", {"sems_percent": t}) for t in (10, 20, 30, 50)},
}
_VALIDATION_SHARE = 0.2


def run(
    folder: Path | None, problem: str, system: str, seed: int, population: int, generations: int
) -> dict[str, float]:
    """The systems of one seed share its data and its random numbers, so the runs are paired."""
    _warm_up()
    train, test = PROBLEMS[problem].draw(folder, np.random.default_rng([seed, 0]))
    return _evolve(train, test, population, generations, system, np.random.default_rng([seed, 1]))


@cache
def _warm_up() -> None:
    rng = np.random.default_rng(0)
    _evolve(rng.random((2, 20)), rng.random((2, 20)), 10, 2, "GP", rng)


def _evolve(
    train: np.ndarray,
    test: np.ndarray,
    population: int,
    generations: int,
    system: str,
    rng: np.random.Generator,
) -> dict[str, float]:
    preset, (method, options) = PAPER_PRESETS["standard"], SYSTEMS[system]
    recipe = replace(preset.recipes[0], population=population, generations=generations)
    target, rows = len(train) - 1, train.shape[1]
    cut = round(rows * (1 - _VALIDATION_SHARE))
    frame = CpuBackend(1).load(train.astype(np.float32))
    sample = Sample(frame, Roles(target, None, raw_target=target), ((0, cut),))
    sampling = METHODS[method](sample, Settings(population, generations, False, **options), rng)

    started = time.thread_time()
    bests = Programs.joined(
        [each.best() for each in evolve(recipe, preset.grammar(target), sampling, rng)]
    )
    fitness, validation = (
        frame.moments(bests, [target], window=window, absolute=True).absolute
        for window in ((0, cut), (cut, rows))
    )
    chosen = bests.at(int(np.nan_to_num(validation, nan=np.inf).argmin()))
    seconds = time.thread_time() - started
    # In the precision that it evolved in: standard GP's sines of huge numbers are that sensitive.
    errors = np.abs(evaluate(chosen, test.astype(np.float32)) - test[-1])
    return {
        "training": float(np.nanmin(fitness)) / cut,
        "test": float(np.nan_to_num(errors, nan=np.inf, posinf=np.inf).mean()),
        "size": len(chosen),
        "seconds": seconds,
    }
