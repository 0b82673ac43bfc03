"""Other projects' clients, unmodified, each in a process of its own."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from benchmarks.process import PEERS

ROOT = Path(__file__).parents[2]
ROWS = [[1.5, 2.0, 2.5], [2.5, 1.0, 1.25]]
TABLE = {"town": ["süd", "unseen"], "a": [1.5, 2.5]}


def peers_python():
    if not (python := PEERS / "venv/bin/python").exists():
        pytest.skip("tritonclient and MLServer are not installed: run tests/peers/install")
    return python


def answers_of(script, guarded, protocol):
    given = {
        "protocol": protocol,
        "address": guarded.http if protocol == "http" else guarded.listen,
        "token": "pre-s3cret",
        "rows": ROWS,
        "table": TABLE,
    }
    command = [peers_python(), ROOT / "tests/peers" / script]
    return json.loads(subprocess.check_output(command, input=json.dumps(given), text=True))


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_tritonclient(guarded, protocol):
    rows = guarded.client.predict("numeric", np.array(ROWS), interval=0.9)
    towns = guarded.client.predict("towns", np.array(ROWS)[:, :2])
    assert answers_of("with_triton.py", guarded, protocol) == {
        "live": True,
        "server": "flashd",
        "ready": [True, False],
        "inputs": [["input", -1, 3]],
        "rows": rows.values.tolist(),
        "upper": rows.upper.tolist(),
        "table": guarded.client.predict("mixed", TABLE).values.tolist(),
        "towns": [towns.values.tolist(), ["east", "north", "süd"]],
        "probabilities": towns.probabilities.tolist(),
        "absent": "404" if protocol == "http" else "StatusCode.NOT_FOUND",
        "without_token": "401" if protocol == "http" else "StatusCode.UNAUTHENTICATED",
    }


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_mlservers_client(guarded, protocol):
    assert answers_of("with_mlserver.py", guarded, protocol) == {
        "inputs": ["a", "town"],
        "rows": guarded.client.predict("numeric", np.array(ROWS)).values.tolist(),
        "table": guarded.client.predict("mixed", TABLE).values.tolist(),
    }


def test_a_node_client_made_from_the_protos_alone(daemon):
    if not (shutil.which("node") and (PEERS / "node_modules").exists()):
        pytest.skip("Node and @grpc/grpc-js are not installed: run tests/peers/install")
    command = ["node", ROOT / "tests/peers/client.js", ROOT / "protos", daemon.address]
    environment = {**os.environ, "NODE_PATH": str(PEERS / "node_modules")}
    assert json.loads(subprocess.check_output(command, env=environment)) == {
        "state": "JOB_STATE_FINISHED",
        "predictions": pytest.approx([250, 300], rel=0.02),
    }
