"""`flashctl` as a process, against a real daemon."""

import csv
import io
import json
import re
import resource
import signal
import sys
import time

import numpy as np
import pytest

TRAIN = ("shop.csv", "--target", "price", "--population", 50, "--generations", 5)
ENDLESS = ("shop.csv", "--target", "price", "--preset", "corr", "--generations", 100_000)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture(scope="module")
def summary(flashctl):
    """Trains the model `shop`."""
    return flashctl("train", *TRAIN, "--name", "shop", "--max-instances", 4)


def test_the_summary_shows_the_columns_and_then_the_result(flashctl, summary):
    assert re.search(
        r"300 rows.*size +numbers.*kind +text.*shop: finished.*Test RMSE", summary, re.S
    )
    job = json.loads(flashctl("status", "shop", "--json"))
    assert (job["state"], job["stop_reason"], job["rows"]) == ("finished", "max_instances", 300)
    assert job["test_rmse"] < 0.3
    assert re.search("shop +finished +price +300 +4", flashctl("status"))


def test_a_spreadsheets_file_gives_the_same_model(flashctl, client, summary):
    clean = (flashctl.folder / "shop.csv").read_text()
    saved = "Shop\n\n" + clean.replace(",", ";").replace(".", ",").replace("\n", ";;\r\n")
    arguments = ("-", *TRAIN[1:], "--name", "shop-saved", "--max-instances", 4, "--json")
    assert json.loads(flashctl("train", *arguments, stdin=saved))["state"] == "finished"
    assert client.formula("shop-saved").text == client.formula("shop").text


def test_predictions_line_up_and_copied_text_stays_text(flashctl, client, summary):
    ids = ["007", "=1+1", "-5", "@x", 'a,"b"', "NA"]
    with (flashctl.folder / "new.csv").open("w") as file:
        rows = [(text, "red", size) for size, text in enumerate(ids)]
        csv.writer(file).writerows([("=id", "KIND", " size"), *rows])
    rows = rows_of(flashctl("predict", "shop", "new.csv", "--keep", "=id", "--interval", 0.9))
    expected = client.predict("shop", {"size": range(6), "kind": ["red"] * 6}, interval=0.9)
    assert [row["'=id"] for row in rows] == ["007", "'=1+1", "-5", "'@x", 'a,"b"', "NA"]
    assert [float(row["prediction"]) for row in rows] == expected.values.tolist()
    assert [float(row["upper"]) for row in rows] == expected.upper.tolist()

    rows = json.loads(flashctl("predict", "shop", "new.csv", "--max-size", 9, "--json"))
    small = client.predict("shop", {"size": range(6), "kind": ["red"] * 6}, max_size=9)
    assert [row["prediction"] for row in rows] == small.values.tolist()
    assert flashctl("predict", "shop", "-", stdin="size,kind\n") == "prediction\n"


def test_a_large_file_is_predicted_whole_or_not_at_all(flashctl, summary):
    count = 400_000
    text = "id,size,kind\n" + "".join(f"{row},{row % 7 + 1},red\n" for row in range(count))
    (flashctl.folder / "large.csv").write_text(text)
    flashctl("predict", "shop", "large.csv", "--keep", "id", "-o", "out.csv")
    before = (flashctl.folder / "out.csv").read_text()
    ids, values = np.loadtxt(io.StringIO(before), delimiter=",", skiprows=1, unpack=True)
    np.testing.assert_array_equal(ids, np.arange(count))
    np.testing.assert_allclose(values, np.resize(values[:7], count))

    (flashctl.folder / "large.csv").write_text(text + "0,oops,red\n")
    assert "line 400,002" in flashctl.error("predict", "shop", "large.csv", "-o", "out.csv")
    assert (flashctl.folder / "out.csv").read_text() == before
    assert not list(flashctl.folder.glob(".*"))


def test_formulas_and_versions(flashctl, client, summary):
    assert client.formulas("shop")[-1].text.splitlines()[0] in flashctl("formula", "shop")
    latex = client.formula("shop", max_size=9, format="latex").text
    assert (
        flashctl("formula", "shop", "--max-size", 9, "--format", "latex").strip() == latex.strip()
    )
    assert json.loads(flashctl("versions", "shop", "--json"))[-1]["final"]


def test_export_and_import(flashctl, client, summary):
    flashctl("export", "shop", "-o", "shop.json")
    flashctl("import", "shop.json", "--name", "shop-copy")
    assert client.formula("shop-copy").text == client.formula("shop").text
    assert "<math" in flashctl("report", "shop-copy")
    flashctl("delete", "shop-copy")
    assert "shop-copy" in flashctl.error("status", "shop-copy")


def test_datasets(flashctl, client):
    flashctl("datasets", "add", "shop.csv", "--name", "shop-data")
    assert re.search("shop-data +300 +3", flashctl("datasets", "list"))
    assert "--text" in flashctl.error("start", "shop-data", *TRAIN[1:], "--text", "size")
    started = flashctl("start", "shop-data", *TRAIN[1:], "--max-instances", 1, "--json")
    name = json.loads(started)["name"]
    assert f"{name}: finished" in flashctl("watch", name)
    assert f"{name}: finished" in flashctl("resume", name, "--max-instances", 2, "--watch")
    assert client.status(name).instances == 2
    flashctl("datasets", "remove", "shop-data")
    assert "shop-data" not in [dataset.name for dataset in client.datasets()]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train absent.csv --target price", "no file or dataset named 'absent.csv'"),
        ("train shop.csv --target cost", "no column named 'cost'"),
        ("train shop.csv --target price --name shop", "already exists"),
        ("train shop.csv --target price --preset best", "unknown preset 'best'"),
        ("train shop.csv --target price --seed x", "--seed"),
        ("predict shop shop.csv -o shop.csv", "would replace the input"),
        ("export shop -o absent/shop.json", "cannot write absent/shop.json"),
        ("status --verbose", "unrecognized arguments: --verbose"),
    ],
)
def test_errors_name_the_cause(flashctl, summary, arguments, cause):
    assert cause in flashctl.error(*arguments.split())


def interrupt(process):
    """Presses Ctrl-C once the command shows progress."""
    while "generation" not in (line := process.stderr.readline()):
        assert line
    process.send_signal(signal.SIGINT)
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    return errors


def test_ctrl_c_says_what_became_of_the_job(flashctl, client):
    training = flashctl.spawn("train", *ENDLESS, "--name", "endless")
    while "endless" not in [job.name for job in client.jobs()]:
        assert training.poll() is None
        time.sleep(0.05)
    assert "keeps running" in interrupt(flashctl.spawn("watch", "endless"))
    assert client.status("endless").state == "running"
    assert "was stopped, and its best model so far is kept" in interrupt(training)
    assert "endless: stopped" in flashctl("stop", "endless")


def test_the_daemon_starts_when_needed_but_not_for_its_status(flashctl_alone):
    assert "no daemon is running" in flashctl_alone.error("daemon", "status")
    assert "--device" in flashctl_alone.error("daemon", "start", "--device", "abacus")
    assert "Started the local daemon" in flashctl_alone.spawn("status").communicate()[1]
    assert "is running" in flashctl_alone("daemon", "status")
    assert flashctl_alone("daemon", "stop") == "Stopped.\n"
    assert "no daemon is running" in flashctl_alone.error("daemon", "status")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts all memory in RLIMIT_DATA")
def test_a_file_larger_than_the_clients_memory(flashctl, client):
    cap = 200 * 10**6
    block = ("0.12345678901234567," * 19 + "1\n") * 10_000
    path = flashctl.folder / "huge.csv"
    with path.open("w") as file:
        file.writelines([block] * 60)
    assert path.stat().st_size > cap

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))

    added = flashctl("datasets", "add", path, "--name", "huge", "--json", preexec_fn=limit)
    path.unlink()
    client.remove_dataset("huge")
    assert json.loads(added)["rows"] == 600_000


def test_a_model_remembers_what_meant_missing(flashctl):
    flashctl("datasets", "add", "shop.csv", "--name", "marked", "--missing=-200", "--missing=gone")
    flashctl("train", "marked", *TRAIN[1:], "--name", "marked", "--max-instances", 2)
    flashctl("export", "marked", "-o", "marked.json")
    flashctl("import", "marked.json", "--name", "marked-copy")
    new = "size,kind\n,red\n-200,red\ngone,red\n1,red\n"
    for name in ("marked", "marked-copy"):
        empty, number, word, known = rows_of(flashctl("predict", name, "-", stdin=new))
        assert empty == number == word != known
    flashctl("datasets", "remove", "marked")
    assert "limit" in flashctl.error("datasets", "add", "shop.csv", "--missing", "x" * 10_001)


def test_the_summary_names_the_part_of_a_column_that_is_no_input(flashctl):
    shown = flashctl("train", *TRAIN, "--name", "weighed", "--weight", "Size", "--max-instances", 1)
    assert re.search(r"size +numbers +weight\n", shown)
