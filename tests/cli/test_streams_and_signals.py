"""Commands in the surroundings of a service: streams closed, and signals sent."""

import os
import signal
import subprocess
import sys
import time

import pytest

from benchmarks.process import FLASHD
from flashctl import local

# Writes half a file, says so, and finishes it once standard input ends.
WRITER = """
import sys
from flashctl.cli.output import writing
with writing(sys.argv[1]) as file:
    file.write(b"new")
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def model(flashctl):
    small = ["--preset", "corr", "--population", 20, "--generations", 2, "--max-instances", 1]
    flashctl("train", "shop.csv", "--target", "price", "--name", "streams", *small)
    return "streams"


@pytest.fixture
def redirected(flashctl):
    """Starts a command under a shell's redirections. Nobody reads the pipe `$UNREAD`."""
    reader, writer = os.pipe()
    os.close(reader)

    def start(redirections, *command, env=flashctl.env):
        return subprocess.Popen(
            ["bash", "-c", f'exec "$@" {redirections}', "-", *command],
            cwd=flashctl.folder,
            env=env | {"UNREAD": str(writer)},
            pass_fds=[writer],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    yield start
    os.close(writer)


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-", "2>&$UNREAD"])
def test_a_command_does_its_work_without_a_stream(flashctl, redirected, model, tmp_path, closed):
    def run(*arguments):
        command = redirected(closed, sys.executable, "-m", "flashctl", *arguments)
        output, errors = command.communicate()
        assert "Traceback" not in errors
        return command.returncode, output

    assert run("predict", model, "shop.csv", "-o", tmp_path / "out.csv") == (0, "")
    assert (tmp_path / "out.csv").read_text() == flashctl("predict", model, "shop.csv")
    assert run("status", model)[0] == 0
    assert run("import", "-") == (1, "")


@pytest.mark.parametrize("closed", ["<&- >&- 2>&-", "2>&$UNREAD"])
def test_the_daemon_serves_without_streams_and_drains_on_a_hangup(
    new_daemon, redirected, monkeypatch, closed
):
    daemon = new_daemon()
    monkeypatch.setenv("FLASHD_HOME", str(daemon.home))
    command = ["env", "--default-signal=HUP", *FLASHD, "--device", "cpu"]
    daemon.process = redirected(closed, *command, env=daemon.env)
    while not local.is_running():
        assert daemon.process.poll() is None
        time.sleep(0.05)
    assert daemon.client.jobs() == []
    assert redirected(closed, *command, env=daemon.env).wait() == local.FOLDER_IN_USE
    assert daemon.stop(signal.SIGHUP) == 0


@pytest.mark.parametrize(
    ("number", "handler", "status", "content"),
    [
        (signal.SIGTERM, "default", -signal.SIGTERM, "old"),
        (signal.SIGHUP, "default", -signal.SIGHUP, "old"),
        (signal.SIGHUP, "ignore", 0, "new"),
    ],
)
def test_a_signal_leaves_no_partial_file(tmp_path, number, handler, status, content):
    (output := tmp_path / "out").write_text("old")
    with subprocess.Popen(
        ["env", f"--{handler}-signal={number}", sys.executable, "-c", WRITER, output],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as writer:
        writer.stdout.readline()
        assert len(list(tmp_path.iterdir())) == 2
        writer.send_signal(number)
    assert (writer.returncode, output.read_text()) == (status, content)
    assert list(tmp_path.iterdir()) == [output]


def test_terminating_a_prediction_leaves_no_partial_file(flashctl, model, tmp_path):
    (tmp_path / "long.csv").write_text("size,kind\n" + "1.5,red\n" * 5_000_000)
    with flashctl.spawn("predict", model, tmp_path / "long.csv", "-o", tmp_path / "out") as command:
        while len(os.listdir(tmp_path)) == 1:
            assert command.poll() is None
            time.sleep(0.005)
        command.terminate()
    assert (command.returncode, os.listdir(tmp_path)) == (-signal.SIGTERM, ["long.csv"])
