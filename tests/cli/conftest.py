import subprocess
import sys

import numpy as np
import pytest

FLASHCTL = [sys.executable, "-m", "flashctl"]


class Shell:
    """Runs `flashctl` as a user would, in a folder and against a daemon."""

    def __init__(self, folder, env):
        self.folder, self.env = folder, env

    def spawn(self, *arguments, **more):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [*FLASHCTL, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=self.env, text=True, **pipes, **more)

    def __call__(self, *arguments, stdin="", **more):
        process = self.spawn(*arguments, **more)
        output, errors = process.communicate(stdin, timeout=300)
        assert process.returncode == 0, errors
        return output

    def error(self, *arguments):
        """The one line that a failing command prints, after any progress."""
        process = self.spawn(*arguments)
        output, errors = process.communicate("", timeout=300)
        assert process.returncode in (1, 2)
        assert not output
        assert "Traceback" not in errors
        assert errors.splitlines()[-1].startswith("flashctl: error: ")
        return errors.splitlines()[-1]


@pytest.fixture(scope="session")
def flashctl(daemon, tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")
    random = np.random.default_rng(0)
    rows = [
        f"{size:.2f},{kind},{3 * size + 10 * (kind == 'red') + random.normal(0, 0.1):.3f}"
        for size, kind in zip(random.uniform(1, 9, 300), ["red", "blue"] * 150, strict=True)
    ]
    (folder / "shop.csv").write_text("\n".join(["size,kind,price", *rows]))
    return Shell(folder, daemon.env)


@pytest.fixture
def flashctl_alone(new_daemon, flashctl):
    """With a state folder of its own, in which no daemon runs yet."""
    shell = Shell(flashctl.folder, new_daemon().env)
    yield shell
    shell("daemon", "stop")
