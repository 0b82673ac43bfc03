"""Runs the examples in the README and docs/: every block fenced as ```sh test or ```python test.

A page's blocks run in order, each as a process of its own, in a folder that holds only docs/, and
against a running daemon that all pages share.
So give jobs and datasets names that no other page uses.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.process import PEERS, Daemon

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```(sh|python) test\n(.*?)^```$", re.MULTILINE | re.DOTALL)
TEXTS = {
    page.name: page.read_text("utf-8") for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
}
PAGES = sorted(name for name, text in TEXTS.items() if EXAMPLE.search(text))


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    ports = [f"--{each}=127.0.0.1:0" for each in ("http", "listen", "metrics")]
    with Daemon(tmp_path_factory.mktemp("docs"), *ports, "--no-auth") as started:
        yield started


def command_for(language, code, path):
    python = PEERS / "venv/bin/python" if "tritonclient" in code else Path(sys.executable)
    if not python.exists() or ("grpcurl" in code and not shutil.which("grpcurl", path=path)):
        pytest.skip("tritonclient or grpcurl is not installed: run tests/peers/install")
    if "import onnxruntime" in code:
        pytest.importorskip("onnxruntime")
    return ["bash", "-euo", "pipefail", "-c", code] if language == "sh" else [python, "-c", code]


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, daemon, tmp_path):
    folders = [Path(sys.executable).parent, os.environ["PATH"], PEERS / "conda/bin"]
    path, text, told = os.pathsep.join(map(str, folders)), TEXTS[page], daemon.client.daemon()
    for port, address in {8000: told.http, 8001: told.listen, 8002: told.metrics}.items():
        text = text.replace(f"127.0.0.1:{port}", address)
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    for language, code in EXAMPLE.findall(text):
        done = subprocess.run(
            command_for(language, code, path),
            cwd=tmp_path,
            env={**daemon.env, "PATH": path},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, f"{code}\n{done.stderr}"


def test_no_example_is_left_out():
    assert {"README.md", "tutorial.md"} <= set(PAGES)
    assert not [name for name, text in TEXTS.items() if re.search("```(sh|py|python)\n", text)]
