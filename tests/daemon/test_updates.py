"""New rows for a dataset and for a served model."""

import numpy as np
import pytest

from flashctl.errors import AlreadyExists, InvalidInput, NotFound, WrongState

SHOPS = {"north": 0.0, "south": 4.0, "east": -3.0, "west": 9.0}


def sales(rows, seed, shops=("north", "south", "east"), reach=3):
    rng = np.random.default_rng(seed)
    a, b, shop = rng.uniform(0, reach, rows), rng.uniform(0, 3, rows), rng.choice(shops, rows)
    y = np.sin(2 * a) * b + np.floor(a * b) % 2 + [SHOPS[each] for each in shop]
    return {"a": a, "b": b, "shop": shop.tolist(), "y": y + rng.normal(0, 0.2, rows)}


def rmse(client, name, table, **choices):
    return np.sqrt(np.mean((client.predict(name, table, **choices).values - table["y"]) ** 2))


def stored_bytes(daemon):
    files = (path for path in (daemon.home / "tables").rglob("*") if path.is_file())
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in files}


@pytest.fixture(scope="module")
def trained(client):
    """A model file. Its job `sales` is for the first test alone to change."""
    client.train(sales(3000, 0), "y", "sales", max_instances=30)
    return client.export_model("sales")


def test_an_update_goes_on_from_the_model_and_learns_what_is_new(client, trained):
    first, later = client.status("sales"), sales(1000, 9, [*SHOPS], reach=4)
    before = rmse(client, "sales", later)
    assert len(client.predict("sales", later).unfamiliar) > 300

    job = client.update("sales", sales(1500, 1, [*SHOPS], reach=4), max_instances=12)
    assert (job.rows, job.origin, job.update.added_rows) == (4500, "update", 1500)
    assert job.served_version == job.model_version > first.model_version
    assert job.update.against_version == first.model_version
    assert job.update.compared_rows == job.details.test_rows  # old test rows are still fair
    assert job.update.updated_error == pytest.approx(job.test_rmse, rel=1e-6)
    assert job.update.updated_error < job.update.served_error / 3
    assert rmse(client, "sales", later) < min(before / 5, 0.6)
    assert len(client.predict("sales", later).unfamiliar) < 10
    *_, old, new = (each for each in client.versions("sales") if each.final)
    assert [(v.origin, v.rows, v.served) for v in (old, new)] == [
        ("train", 3000, False),
        ("update", 4500, True),
    ]

    # Its first instances only refit what it had, which no new job could match.
    usual = sales(2000, 8)
    again = client.update("sales", sales(300, 2), max_instances=6)
    updated = rmse(client, "sales", usual, version=again.model_version)
    assert updated < 1.1 * first.test_rmse
    fresh = client.train(sales(4800, 0), "y", max_instances=6).name
    assert rmse(client, fresh, usual) > 1.1 * updated
    assert sum(each.name == again.dataset for each in client.datasets()) == 1
    assert job.dataset not in {each.name for each in client.datasets()}


def test_an_imported_model_keeps_what_it_knew(client, trained):
    imported = client.import_model(trained, "moved")
    usual = sales(2000, 8)
    west = sales(500, 9, ["west"])
    assert imported.test_rmse == client.versions("moved")[0].test_rmse < 0.45
    assert imported.details.importances[0].name == "shop"
    with pytest.raises(InvalidInput, match="too few rows"):
        client.update("moved", sales(5, 1))
    before = rmse(client, "moved", usual)

    # Too few rows to learn the curve from, but enough for a new shop's level.
    job = client.update("moved", sales(300, 1, [*SHOPS]), max_instances=12)
    assert job.update.is_as_good
    assert job.update.compared_rows == job.details.test_rows
    assert rmse(client, "moved", usual) < 1.25 * before
    assert rmse(client, "moved", west) < 2 * before
    sizes = []
    for seed in (2, 3):
        job = client.update("moved", sales(300, seed, [*SHOPS]), max_instances=12)
        sizes.append(len(client.export_model("moved", version=job.model_version)))
    assert job.rows == 900
    assert max(sizes) < 2 * len(trained)


def test_a_worse_update_is_not_served_but_its_rows_are_kept(client):
    client.add_dataset(sales(2000, 0), "weekly")
    first = client.train("weekly", "y", "weekly", max_instances=30).model_version
    job = client.update("weekly", sales(20, 1), max_instances=1)  # one chain against several
    assert job.update.updated_error > job.update.served_error
    assert not job.update.is_as_good
    assert client.predict("weekly", sales(1, 0)).model_version == job.served_version == first

    client.append_dataset("weekly", sales(500, 2, ["west"]))
    client.promote("weekly", first)
    job = client.update("weekly", max_instances=6)
    assert (job.rows, job.update.added_rows, job.update.is_as_good) == (2520, 500, True)
    assert job.served_version == first  # until told otherwise
    assert client.promote("weekly", 0).served_version == job.model_version


def test_refusals_change_nothing(client, daemon, endless):
    client.train(sales(300, 0), "y", "picky", max_instances=2)
    before, files = client.status("picky"), stored_bytes(daemon)
    for rows, error, message in (
        ({"a": [1.0], "y": [2.0]}, InvalidInput, "no column named 'b', 'shop'"),
        (sales(20, 1) | {"a": ["much"] * 20}, InvalidInput, "'a' held numbers"),
        (sales(20, 1) | {"y": np.full(20, np.inf)}, InvalidInput, "infinite"),
        (sales(300, 0), AlreadyExists, "these very rows"),
        (None, InvalidInput, "no new rows"),
    ):
        with pytest.raises(error, match=message):
            client.update("picky", rows)
    with pytest.raises(InvalidInput, match="needs split_by"):
        client.update("picky", sales(20, 1), window=5)
    with pytest.raises(NotFound):
        client.update("absent", sales(20, 1))
    assert client.status("picky") == before
    assert stored_bytes(daemon) == files
    client.start(sales(300, 0), "y", "busy", **endless)
    with pytest.raises(WrongState, match="still training"):
        client.update("busy", sales(20, 1))
    client.delete("busy")


def test_appending_stores_only_the_new_rows(client, daemon, quick):
    old, new = sales(20_000, 4), sales(500, 5, ["west", "south"])
    old["code"], new["code"] = ["007", "12"] * 10_000, [12, 31] * 250
    client.add_dataset(old, "growing")
    early = client.train("growing", "y", "early", **quick)
    before = stored_bytes(daemon)
    dataset = client.append_dataset("growing", {"note": ["x"] * 500} | dict(reversed(new.items())))
    after = stored_bytes(daemon)
    assert dataset.rows == 20_500
    assert before.items() <= after.items()
    assert sum(after[path][0] for path in after.keys() - before.keys()) < 500 * 32 + 4000
    assert "growing" in client.daemon().devices[-1].resident
    with pytest.raises(AlreadyExists):
        client.append_dataset("growing", new)

    whole = {name: [*old[name], *new[name]] for name in old}
    whole["code"] = list(map(str, whole["code"]))
    jobs = [client.train(data, "y", **quick) for data in ("growing", whole)]
    assert jobs[0].test_rmse == jobs[1].test_rmse
    client.resume("early", max_instances=3)
    assert client.wait("early").rows == early.rows


def test_a_window_forgets_an_old_law(client):
    def days(first, count, slope):
        rng = np.random.default_rng(first)
        when = np.datetime64("2025-01-01") + np.repeat(np.arange(first, first + count), 5)
        x = rng.uniform(0, 1, len(when))
        return {"day": when, "x": x, "y": slope * x + rng.normal(0, 0.1, len(x))}

    client.train(days(0, 100, 5), "y", "windowed", split_by="day", max_instances=6)
    with pytest.raises(InvalidInput, match="needs a unit"):
        client.update("windowed", days(100, 60, -5), window=50)
    job = client.update("windowed", days(100, 60, -5), window="50 days")
    details = job.details
    assert details.train_rows + details.validation_rows + details.test_rows == 250
    assert job.update.is_as_good
    assert rmse(client, "windowed", days(160, 10, -5)) < 0.3
    job = client.update("windowed", days(160, 20, -5))
    assert job.rows == 400  # the first upload has left the disk
    assert job.update.compared_rows == 25  # the latest tenth of the window


def test_a_new_class_is_learnt(client):
    def shops(rows, seed, names):
        table = sales(rows, seed, names)
        return {"y": table["y"], "a": table["a"], "shop": table["shop"]}

    client.train(shops(600, 0, ["south", "east"]), "shop", "which", max_instances=6)
    client.import_model(client.export_model("which"), "which-moved")
    for name in ("which", "which-moved"):
        assert client.update(
            name, shops(600, 1, ["south", "east", "west"]), max_instances=18
        ).update.is_as_good
        later = shops(300, 2, ["south", "east", "west"])
        assert np.mean(client.predict(name, later).values == later["shop"]) > 0.9


def test_the_blocks_from_before_an_update_are_freed_after_it(client):
    def resident():
        return client.daemon().devices[-1].resident

    client.add_dataset(sales(700, 31), "before-growing")
    client.train(sales(700, 31), "y", "growing", max_instances=2)
    assert "before-growing" in resident()
    job = client.update("growing", sales(70, 32), max_instances=2)
    assert job.dataset in resident()
    assert "before-growing" not in resident()


def test_the_blocks_of_a_removed_dataset_are_freed_though_it_has_grown(client):
    client.add_dataset(sales(600, 41), "grown")
    client.train("grown", "y", max_instances=1)
    client.append_dataset("grown", sales(60, 42))
    assert "grown" in client.daemon().devices[-1].resident
    client.remove_dataset("grown")
    client.add_dataset(sales(600, 41), "again")
    assert "again" not in client.daemon().devices[-1].resident


def test_another_models_updates_can_be_repeated(client, quick):
    client.train(sales(30_000, 51), "y", "first-in-line", **quick)
    for seed in (52, 53):
        client.update("first-in-line", sales(50, seed))
    client.train(sales(30_000, 51), "y", "second-in-line", **quick)
    assert client.update("second-in-line", sales(50, 52)).rows == 30_050
