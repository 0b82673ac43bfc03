"""How `auto` shares its time between chains and formulas."""

from collections import Counter

import numpy as np
import pytest
from jobs import SMALL, predict, steps, table, train

from flashd.learners.schedule import OPENING_ROUNDS, Lane, Schedule


def formula_lanes(snapshot):
    return snapshot.progress.searches[0].learner.formulas


@pytest.mark.parametrize("is_mature", [False, True])
@pytest.mark.parametrize(
    ("chains", "formulas", "every"), [(0, 2, 1), (2, 2, 1), (4, 2, 1), (8, 8, 1), (4, 2, 4)]
)
def test_an_instance_waits_for_its_lanes_last_and_no_other(chains, formulas, every, is_mature):
    schedule, last = Schedule(chains, formulas, every, is_mature), {}
    for turn in range(300):
        lane = schedule.lane(turn)
        assert schedule.waits_for(turn) <= turn
        assert lane not in last or schedule.waits_for(turn) == last[lane] + 1
        last[lane] = turn
    turns = Counter(map(schedule.lane, range(5000)))
    assert len(turns) == chains + formulas
    if chains:
        assert turns[Lane(True, 0)] / turns[Lane(False, 0)] == pytest.approx(every, rel=0.02)


def test_formulas_that_are_no_rivals_sit_out_the_opening_and_then_work():
    snapshots = train(table(steps, noise=1), max_instances=4 * OPENING_ROUNDS + 6, **SMALL)
    opened, last = (formula_lanes(snapshots[at])[0] for at in (4 * OPENING_ROUNDS - 1, -1))
    assert (opened.turns, last.turns) == (OPENING_ROUNDS, OPENING_ROUNDS + 1)
    assert 0 < len(opened.errors) < OPENING_ROUNDS - 1
    assert len(last.errors) == len(opened.errors) + 1


@pytest.mark.parametrize(("noise", "formulas_run"), [(5, False), (0, True)])
def test_a_very_short_budget_goes_to_chains_unless_a_law_is_likely(
    monkeypatch, noise, formulas_run
):
    monkeypatch.setattr("flashd.learners.instance.Clock.over", False)  # as on a very fast machine
    columns = table(lambda a, b, c, d: a * b + c, noise=noise)
    last = train(columns, max_instances=12, time_budget=0.5)[-1]
    assert any(lane.errors for lane in formula_lanes(last)) == formulas_run
    assert last.summary.test_rmse < 1.2 * noise + 1e-6


def test_formulas_that_start_rounds_ahead_change_with_no_thread_count_or_restart(monkeypatch):
    monkeypatch.setattr("flashd.learners.auto._MANY_ROWS", 100)
    columns, options = table(steps, noise=0.3), {"width": 4, "max_instances": 16, **SMALL}
    one = train(columns, 1, **options)
    assert [lane.turns for lane in formula_lanes(one[-1])] == [3, 3]
    for other in (
        train(columns, 7, **options),
        train(columns, checkpoint=one[6].checkpoint(), **options),
    ):
        assert np.array_equal(predict(other[-1], columns), predict(one[-1], columns))
