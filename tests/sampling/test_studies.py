"""The papers' studies, in their quick modes."""

import numpy as np
import pytest

from benchmarks import sampling
from benchmarks.flash_paper import __main__ as flash_paper
from benchmarks.flash_paper import data
from benchmarks.sems_gp import __main__ as sems_gp
from benchmarks.sems_gp.problems import PROBLEMS
from benchmarks.sems_gp.report import signed_rank
from benchmarks.study import run_all
from flashd.data.splits import learn_rule, rank_of, split_rows


@pytest.fixture
def folder(tmp_path):
    """A data folder with one table, of the shape of the concrete data."""
    (tmp_path / "tables").mkdir()
    values = np.random.default_rng(0).random((1030, 9))
    header = ",".join("abcdefghy")
    np.savetxt(tmp_path / "tables/concrete.csv", values, delimiter=",", header=header, comments="")
    return tmp_path


def test_an_interrupted_study_runs_only_what_is_missing(tmp_path):
    ran, log = [], tmp_path / "runs.jsonl"

    def run(n):
        ran.append(n)
        return {"square": n * n}

    run_all(run, [{"n": 1}, {"n": 2}], log, 1)
    log.write_text(log.read_text()[:-3])
    for _ in range(2):
        assert run_all(run, [{"n": n} for n in (1, 2, 3)], log, 1).square.tolist() == [1, 4, 9]
    assert ran == [1, 2, 2, 3]


def test_the_sems_gp_study(folder):
    problems = ["--problems", "F2", "F10", "F14", "F16"]
    sems_gp.main([str(folder), "--quick", "--workers", "1", "--out", str(folder), *problems])
    report = (folder / "report.md").read_text()
    first = next(line for line in report.splitlines() if line.startswith("| F16 "))
    assert first.count("(") == 7
    assert "(12.81)" in first
    assert "| F14 " not in report
    assert {path.stem for path in folder.glob("*.png")} == {"training", "test", "size", "seconds"}


@pytest.mark.parametrize("name", [f"F{number}" for number in range(1, 12)])
def test_generated_problems_are_finite_and_of_their_stated_size(name):
    problem = PROBLEMS[name]
    train, test = problem.draw(None, np.random.default_rng(0))
    assert (train.shape[1], test.shape[1]) == (problem.train_rows, problem.test_rows)
    assert np.isfinite(np.hstack([train, test])).all()


def test_marks_follow_the_papers_convention():
    standard = np.arange(20.0)
    marks = [signed_rank(standard + step, standard)[0] for step in (-1, 0, 1, np.inf)]
    assert marks == ["+", "", "-", "-"]


def test_the_flash_study(tmp_path):
    flash_paper.main(["--quick", "--workers", "1", "--out", str(tmp_path)])
    report = (tmp_path / "report.md").read_text()
    assert report.count(" less ") == 2 * 15
    assert "| 9.72 to 14.9 | corr-f |" in report
    assert "nan" not in report
    assert (tmp_path / "generated.png").exists()


def test_year_prediction_is_tested_on_the_last_rows_of_its_file(tmp_path):
    path = tmp_path / "YearPredictionMSD.txt"
    np.savetxt(path, np.column_stack([np.arange(1000), np.ones((1000, 90))]), delimiter=",")
    table, fraction = data.load(data.YEAR_PREDICTION, path, None)
    options = {"validation_fraction": 0.1, "test_fraction": fraction, "split_by": data.ORDER}
    rows = np.arange(table.rows)
    rule = learn_rule(table, rows, target=data.TARGET, seed=1, **options)
    splits = split_rows(rank_of(rule, table, rows), rows, rule, has_test=True)
    assert sorted(table.columns[table.names.index(data.TARGET)].values[splits.test]) == [
        *range(900, 1000)
    ]
    assert round(fraction * 515_345) == 51_630


def test_the_comparison_of_methods(folder, capsys):
    sampling.main([str(folder), "--tables", "concrete", "--seconds", "0.01"])
    assert len(capsys.readouterr().out.strip().splitlines()) == 2 + 10
