"""Real daemons, each in a state folder of its own."""

import os
import signal
import socket
import subprocess
import sys
import time

import pytest

from flashctl import Client
from flashctl.address import socket_address, socket_path


class Daemon:
    """A `flashd` process. `env` points a child process, such as `flashctl`, at it."""

    def __init__(self, folder, *arguments):
        self.home = folder / "home"
        self.log = folder / "stderr.log"
        self.arguments = [str(argument) for argument in arguments]
        self.address = socket_address(self.home)
        self.env = {**os.environ, "FLASHD_HOME": str(self.home)}
        self.client = Client(self.address, timeout=300)
        self.process = None

    def start(self, **popen_options):
        with self.log.open("a") as log:
            command = [sys.executable, "-m", "flashd.daemon", "--device", "cpu", *self.arguments]
            self.process = subprocess.Popen(command, env=self.env, stderr=log, **popen_options)
        deadline = time.monotonic() + 120
        while not self._listens():
            assert self.process.poll() is None, self.log.read_text()
            assert time.monotonic() < deadline
            time.sleep(0.02)
        self.client.close()
        self.client = Client(self.address, timeout=300)
        return self

    def stop(self, signal_number=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(signal_number)
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()

    def kill(self):
        self.stop(signal.SIGKILL)

    def _listens(self):
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(socket_path(self.home))) == 0


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_daemon(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FLASHD_HOME", str(tmp_path_factory.mktemp("unused")))
        patch.delenv("FLASHD_ADDRESS", raising=False)
        patch.delenv("FLASHD_TOKEN", raising=False)
        yield


@pytest.fixture(scope="session")
def daemon(tmp_path_factory, _away_from_the_users_daemon):
    """Shared by all tests: give your jobs and datasets names of their own."""
    shared = Daemon(tmp_path_factory.mktemp("daemon")).start()
    yield shared
    shared.client.close()
    shared.stop()


@pytest.fixture(scope="session")
def client(daemon):
    return daemon.client


@pytest.fixture
def new_daemon(tmp_path_factory):
    """Makes daemons of the test's own, not yet started: `new_daemon(*flashd_options).start()`."""
    made = []

    def make(*arguments):
        made.append(Daemon(tmp_path_factory.mktemp("daemon"), *arguments))
        return made[-1]

    yield make
    for each in made:
        each.client.close()
        if each.process:
            each.kill()
