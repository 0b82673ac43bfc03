"""A daemon as a child process, for the benchmarks and the tests."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from flashctl import Client
from flashctl.address import socket_address, socket_path

FLASHD = (sys.executable, "-m", "flashd.daemon")
# Other projects' clients and servers, which tests/peers/install puts there.
PEERS = Path(os.environ.get("FLASH_PEERS", Path(__file__).parents[1] / "build/peers"))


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

    def start(self):
        with self.log.open("a") as log:
            command = [*FLASHD, "--device", "cpu", *self.arguments]
            self.process = subprocess.Popen(command, env=self.env, stderr=log)
        deadline = time.monotonic() + 120
        while not self._listens():
            assert self.process.poll() is None, self.log.read_text()
            assert time.monotonic() < deadline
            time.sleep(0.01)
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

    def flashctl(self, *arguments: object) -> None:
        command = [sys.executable, "-m", "flashctl", *map(str, arguments)]
        subprocess.run(command, env=self.env, check=True, capture_output=True)

    def kill(self):
        self.stop(signal.SIGKILL)

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.client.close()
        self.stop()

    def _listens(self):
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(socket_path(self.home))) == 0
