"""Start and stop the daemon of this machine's state folder, in the background."""

import fcntl
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from flashctl.address import home, make_state_folder, socket_address, socket_path
from flashctl.client import Client
from flashctl.errors import AlreadyExists, Unavailable, WrongState
from flashctl.results import Daemon

_START_SECONDS = 120
_STOP_SECONDS = 30
_POLL_SECONDS = 0.01
FOLDER_IN_USE = 3  # flashd's exit status when another daemon holds the state folder


def log_path() -> Path:
    return home() / "flashd.log"


def is_running() -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(socket_path(home()))) == 0


def start(arguments: Sequence[str] = ()) -> Daemon:
    """Run `flashd ARGUMENTS` in the background, and return its status once it answers.

    Raises AlreadyExists if a daemon is running, and WrongState with flashd's reason if it exits.
    """
    # -P keeps the user's working folder off the import path.
    command = [sys.executable, "-P", "-m", "flashd.daemon", "--log-file", str(log_path())]
    deadline = time.monotonic() + _START_SECONDS
    while not is_running():
        if _launch([*command, *arguments], deadline):
            return _status()
        if time.monotonic() > deadline:
            raise Unavailable(f"a daemon holds {home()}, but does not answer")
    raise AlreadyExists(f"a daemon is already running on {home()}")


def ensure(announce: Callable[[str], object] = lambda message: None) -> None:
    """Start the local daemon unless it is running, and say so through `announce`."""
    if is_running():
        return
    try:
        daemon = start()
    except AlreadyExists:
        return
    announce(f"Started the local daemon (pid {daemon.pid}). Device: {daemon.device}")


def stop() -> bool:
    """Stop the local daemon and wait until it has gone. False if none was running."""
    if not is_running():
        return False
    os.kill(pid := _status().pid, signal.SIGTERM)
    deadline = time.monotonic() + _STOP_SECONDS
    while _is_locked():
        if time.monotonic() > deadline:
            raise WrongState(f"the daemon (pid {pid}) has not exited after {_STOP_SECONDS} s")
        time.sleep(_POLL_SECONDS)
    return True


def _launch(command: list[str], deadline: float) -> bool:
    """False if another daemon, starting or stopping at this moment, holds the folder."""
    make_state_folder(home())  # it may be the only folder that can be written
    with tempfile.TemporaryFile("w+", dir=home()) as complaints:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=complaints,
            start_new_session=True,
        )
        threading.Thread(target=process.wait, daemon=True).start()  # leaves no zombie
        while process.returncode is None:
            if is_running() and _status().pid == process.pid:
                return True
            if time.monotonic() > deadline:
                process.terminate()
                raise Unavailable(f"the daemon did not answer in {_START_SECONDS} s")
            time.sleep(_POLL_SECONDS)
        if process.returncode == FOLDER_IN_USE:
            return False
        complaints.seek(0)
        reason = complaints.read().strip().rpartition("\n")[2].removeprefix("flashd: error: ")
        raise WrongState(f"the daemon did not start: {reason or f'see {log_path()}'}")


def _status() -> Daemon:
    with Client(socket_address(home()), timeout=_STOP_SECONDS) as client:
        return client.daemon()


def _is_locked() -> bool:
    folder = os.open(home(), os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(folder)
    return False
