"""Ray runs only inside a network namespace, so the tests that need it are in `inside.py`."""

import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from benchmarks.ray_cluster import isolated, why_not_isolated
from flashctl import limits
from flashctl.errors import InvalidInput, WrongState
from flashd.cluster import open_hardware
from flashd.cluster.places import places_on, width_for


def node(name, alive=True, **resources):
    return {"NodeID": name, "NodeManagerAddress": "a", "Alive": alive, "Resources": resources}


def test_on_a_real_cluster():
    if find_spec("ray") is None:
        pytest.skip("Ray is not installed; the `cluster` extra adds it")
    if reason := why_not_isolated():
        pytest.skip(reason)
    tests = [sys.executable, "-m", "pytest", "-xq", "-pno:cacheprovider"]
    done = isolated([*tests, Path(__file__).with_name("inside.py")], timeout=900)
    assert done.returncode == 0, "see the captured output"


def test_workers_are_one_to_a_gpu_or_share_a_nodes_cores():
    nodes = [
        node("head"),
        node("big", CPU=40, GPU=2),
        node("small", CPU=3),
        node("x", False, CPU=8),
    ]
    on_cores, on_gpus = (list(places_on(nodes, each)) for each in (False, True))
    assert [place.slots for place in on_cores] == [14, 13, 13, 3]
    assert [(place.name, place.threads) for place in on_gpus] == [("a/big/0", 20), ("a/big/1", 20)]


def test_the_width_grows_with_the_cluster():
    def width(nodes, **resources):
        return width_for(places_on([node("a", **resources)] * nodes, "GPU" in resources))

    assert [width(0), width(3, CPU=1), width(2, CPU=32)] == [1, 12, 64]
    assert width(999, CPU=32) == limits.WIDTH
    assert [width(1, CPU=64, GPU=1), width(2, CPU=8, GPU=4)] == [16, 64]


@pytest.mark.parametrize("address", ["", "local", "ray://127.0.0.1:1", "127.0.0.1:65536", 6379])
def test_only_an_address_of_a_running_cluster_is_taken(address, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InvalidInput, match="auto or HOST:PORT"):
        open_hardware("cpu", 1, address)


def test_a_missing_ray_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(WrongState, match="the `cluster` extra"):
        open_hardware("cpu", 1, "auto")
