import grpc
import numpy as np
import pytest

from benchmarks.process import Daemon
from flashctl.address import MESSAGE_OPTIONS


@pytest.fixture(scope="session")
def numeric():
    rng = np.random.default_rng(0)
    a, b, c = rng.uniform(1, 3, (3, 400))
    return {"a": a, "b": b, "c": c, "y": a * b + np.sin(3 * c) + rng.normal(0, 0.1, 400)}


@pytest.fixture(scope="session")
def mixed(numeric):
    town = np.resize(["north", "süd", "east"], 400)
    return {"a": numeric["a"], "town": town.tolist(), "y": numeric["y"] + 5 * (town == "süd")}


@pytest.fixture(scope="session")
def quick():
    """Options for a job of a few milliseconds."""
    return {"preset": "corr", "population": 30, "generations": 3, "max_instances": 2}


@pytest.fixture(scope="session")
def endless():
    """Options for a job whose first instance runs until it is stopped."""
    return {"preset": "corr", "population": 200, "generations": 100_000}


@pytest.fixture(scope="session")
def models(client, numeric, mixed):
    """The shared daemon serves `numeric`, `mixed` and `towns`, which has classes."""
    client.train(mixed, "town", "towns", max_instances=3)
    for name, table in (("numeric", numeric), ("mixed", mixed)):
        client.train(table, "y", name, max_instances=3)


@pytest.fixture(scope="session")
def channel(daemon):
    with grpc.insecure_channel(daemon.address, MESSAGE_OPTIONS) as opened:
        yield opened


@pytest.fixture(scope="session")
def guarded(tmp_path_factory, client, models):
    """A second daemon with the same models, on TCP and HTTP with both tokens, and with metrics."""
    folder = tmp_path_factory.mktemp("guarded")
    options = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--metrics", "127.0.0.1:0"]
    for option, token in (("--token-file", "full-s3cret"), ("--predict-token-file", "pre-s3cret")):
        (folder / option).write_text(f"{token}\n")
        options += [option, folder / option]
    with Daemon(folder, *options) as second:
        for name in ("numeric", "mixed", "towns"):
            second.client.import_model(client.export_model(name), name)
        second.listen, second.http = second.client.daemon().listen, second.client.daemon().http
        yield second
