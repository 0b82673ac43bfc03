"""Runs the examples in docs/: every block fenced as ```sh test or ```python test.

A page's blocks run in order, each as a process of its own, in one empty folder and against a
running daemon that all pages share. So give jobs and datasets names that no other page uses.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"
EXAMPLE = re.compile(r"^```(sh|python) test\n(.*?)^```$", re.MULTILINE | re.DOTALL)
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}
PAGES = sorted(page.name for page in DOCS.glob("*.md") if EXAMPLE.search(page.read_text("utf-8")))


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, daemon, tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for language, code in EXAMPLE.findall((DOCS / page).read_text("utf-8")):
        done = subprocess.run(
            [*RUNNERS[language], code],
            cwd=tmp_path,
            env={**daemon.env, "PATH": path},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, f"{code}\n{done.stderr}"


def test_the_tutorial_is_among_them():
    assert "tutorial.md" in PAGES
