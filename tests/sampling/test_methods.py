"""Which rows each sampling method shows to each generation."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from flashd.backends.cpu import CpuBackend
from flashd.evolution.creation import function_set
from flashd.evolution.fitness import Objective
from flashd.evolution.loop import evolve
from flashd.evolution.population import Population
from flashd.evolution.sampling.base import Settings
from flashd.evolution.sampling.methods import METHODS
from flashd.evolution.sampling.resampling import boosting_odds
from flashd.evolution.scoring import Roles, Sample, Scorer
from flashd.learners.presets import PAPER_PRESETS
from flashd.programs.program import Programs, variable
from flashd.programs.reference import evaluate

ROWS, GENERATIONS = 1000, 30
TARGET, ROW_NUMBER = 2, 3
HARD = np.arange(ROWS) % 20 == 0  # rows that no program fits


def table(rows=ROWS):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 2, (2, rows))
    target = x[0] * x[1] + HARD[:rows] * rng.choice([-30, 30], rows)
    return np.vstack([x, target, np.arange(rows)]).astype(np.float32)


def whole(values):
    frame = CpuBackend(1).load(values)
    return Sample(frame, Roles(TARGET, None, TARGET), ((0, frame.rows),))


def run(method, preset="standard", values=None, population=40, **options):
    """Each generation's population, and the rows of each of its subpopulations."""
    preset, rng = PAPER_PRESETS[preset], np.random.default_rng(1)
    recipe = replace(preset.recipes[0], population=population, generations=GENERATIONS)
    settings = Settings(population, GENERATIONS, preset.rescaled, **options)
    seen = []

    class Watched(METHODS[method]):
        def choose(self, generation, population):
            sample = super().choose(generation, population)
            numbers = sample.frame.read(ROW_NUMBER).astype(int)
            seen.append([numbers[slice(*window)] for window in sample.windows])
            return sample

    sampling = Watched(whole(table() if values is None else values), settings, rng)
    return list(
        evolve(recipe, preset.grammar(2, function_set(("add", "sub", "mul"))), sampling, rng)
    ), seen


def subsets(method, **options):
    return [rows for (rows,) in run(method, **options)[1]]


@pytest.mark.parametrize("preset", ["standard", "corr"])
@pytest.mark.parametrize("method", METHODS)
def test_every_score_is_from_the_generations_own_rows(method, preset):
    values = table().astype(np.float64)
    for population, seen in zip(*run(method, preset), strict=True):
        first = np.searchsorted(population.demes, range(len(seen)))
        for index in (*first, len(population.demes) - 1):  # the survivors, and a newcomer
            own = values[:, seen[population.demes[index]]]
            outputs = evaluate(population.programs.at(index), own)
            if preset == "standard" or len(outputs) == 1:
                expected = np.abs(outputs - own[TARGET]).mean()
            elif outputs.std() > 1e-3 * np.abs(outputs).max():
                expected = 1 - abs(np.corrcoef(outputs, own[TARGET])[0, 1])
            else:
                continue
            assert_allclose(population.errors[0, index], expected, 1e-3, 1e-3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("rows", "population"), [(2, 2), (7, 3)])
def test_the_smallest_runs(method, rows, population):
    populations, _ = run(method, "mse-corr", table(rows), population, sems_subsets=50)
    assert populations[-1].best().number > 0


def test_sems_evolves_apart_on_disjoint_subsets_and_then_merges():
    populations, seen = run("sems", sems_subsets=4, sems_percent=30)
    assert [len(each) for each in seen] == [4] * 9 + [1] * 21
    assert_array_equal(np.concatenate(seen[0]), np.arange(ROWS))
    assert np.bincount(populations[8].demes).tolist() == [10] * 4
    assert np.bincount(populations[9].demes).tolist() == [40]
    assert populations[8].best().number == 4
    assert len(seen[9][0]) == ROWS


def test_sems_with_no_first_phase_is_standard_gp():
    assert_array_equal(run("sems", sems_percent=0)[0][-1].errors, run("none")[0][-1].errors)


def test_interleaving_alternates_and_ends_on_all_rows():
    seen = subsets("interleaved")
    assert [len(rows) for rows in seen] == [ROWS, 1] * 14 + [ROWS, ROWS]
    assert len({rows[0] for rows in seen[1:-1:2]}) > 10


@pytest.mark.parametrize(("probability", "least", "most"), [(0, 0, 0), (0.5, 8, 21), (1, 29, 29)])
def test_random_interleaving_follows_its_probability(probability, least, most):
    seen = subsets("random-interleaved", interleave_probability=probability)
    assert least <= sum(len(rows) == 1 for rows in seen) <= most


def test_rss_renews_its_subset_at_the_given_rate():
    seen = subsets("rss", subset_fraction=0.2, subset_renewal=4)
    assert {len(set(rows)) for rows in seen} == {200}
    renewed = [g for g in range(1, GENERATIONS) if not np.array_equal(seen[g], seen[g - 1])]
    assert renewed == list(range(4, GENERATIONS, 4))


def test_dss_brings_back_old_rows_and_favours_hard_ones():
    def visits(method):
        seen = subsets(method, subset_fraction=0.15, population=500)
        return np.bincount(np.concatenate(seen), minlength=ROWS)

    dss, rss = visits("dss"), visits("rss")
    assert dss.min() > 0 == rss.min()
    assert dss[HARD].mean() > 1.1 * dss[~HARD].mean()


@pytest.mark.parametrize("preset", ["standard", "corr"])
def test_hss_starts_over_on_the_rows_that_its_pilot_found_hard(preset):
    populations, seen = run("hss", preset, subset_fraction=0.05)
    assert [len(rows) for (rows,) in seen] == [ROWS] * 6 + [50] * 24
    assert_array_equal(seen[-1][0], np.flatnonzero(HARD))
    assert np.isin(populations[6].fingerprints, populations[5].fingerprints).mean() < 0.3


def test_hierarchical_sampling_stays_in_one_block_at_a_time():
    seen = subsets("hierarchical", subset_fraction=0.2)
    assert {len(rows) for rows in seen} == {50}
    blocks = [set(np.concatenate(seen[g : g + 10]) // 250) for g in (0, 10, 20)]
    assert [len(each) for each in blocks] == [1, 1, 1]
    assert len(set.union(*blocks)) > 1


def test_a_balanced_block_gives_rare_targets_their_share():
    # The target has three clusters, two of which are the hard rows.
    assert HARD[np.concatenate(subsets("balanced-block")[::10])].mean() > 0.4
    assert HARD[np.concatenate(subsets("hierarchical")[::10])].mean() < 0.15


def test_bagging_keeps_one_draw_with_replacement():
    seen = subsets("bagging")
    assert_array_equal(seen, seen[:1] * GENERATIONS)
    assert len(seen[0]) == ROWS
    assert 600 < len(set(seen[0])) < 665  # 1 - 1/e


def test_boosting_draws_the_rows_that_earlier_models_missed():
    odds = boosting_odds([HARD * 3.0], ROWS)
    assert odds[HARD].sum() == pytest.approx(0.5)  # AdaBoost's invariant
    assert 0.45 < HARD[subsets("boosting", odds=odds)[0]].mean() < 0.55
    useless = [np.zeros(ROWS), np.full(ROWS, np.nan), ~HARD * 1.0]
    assert_allclose(boosting_odds(useless, ROWS), 1 / ROWS)


def test_one_row_is_ranked_by_absolute_error():
    values = table()
    sample = replace(whole(values), windows=((7, 8),))
    scorer = Scorer(sample, (Objective.CORRELATION, Objective.SCALED_MSE), 2)
    programs = Programs.of([variable(0), variable(1)])
    errors = Population.unscored(programs, np.zeros(2, np.int64)).scored(scorer).errors
    assert_allclose(errors, [np.abs(values[:2, 7] - values[TARGET, 7])], 1e-6)
