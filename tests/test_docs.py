"""Runs the examples in the README and docs/: every block fenced as ```sh test or ```python test.

A page's blocks run in order, each as a process of its own, in a folder that holds only docs/, and
against a running daemon that all pages share.
So give jobs and datasets names that no other page uses.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```(sh|python) test\n(.*?)^```$", re.MULTILINE | re.DOTALL)
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}
TEXTS = {
    page.name: page.read_text("utf-8") for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
}
PAGES = sorted(name for name, text in TEXTS.items() if EXAMPLE.search(text))


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, daemon, tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    for language, code in EXAMPLE.findall(TEXTS[page]):
        done = subprocess.run(
            [*RUNNERS[language], code],
            cwd=tmp_path,
            env={**daemon.env, "PATH": path},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, f"{code}\n{done.stderr}"


def test_no_example_is_left_out():
    assert {"README.md", "tutorial.md"} <= set(PAGES)
    assert not [name for name, text in TEXTS.items() if re.search("```(sh|python)\n", text)]
