"""The state folder: one daemon at a time, readable by its owner alone."""

import fcntl
import os
import time
from pathlib import Path

from flashctl.address import make_state_folder
from flashctl.errors import AlreadyExists, Damaged, WrongState

FORMAT = 2
DATABASE = "state.db"
TABLES = "tables"

_LOCK_ATTEMPTS = 20  # a client that looks whether the folder is free holds it for an instant


def claim(home: Path) -> None:
    """Lock the folder for the life of the process. One that is refused is left untouched."""
    os.umask(0o077)
    make_state_folder(home)
    _lock(home)
    found = _stored_format(home / DATABASE)
    if found > FORMAT:
        raise WrongState(
            f"{home} was written by a newer Flash (format {found}; this one reads {FORMAT})"
        )
    if not found and any((home / TABLES).glob("*")):
        raise Damaged(f"{home / DATABASE} is missing or empty, but {home / TABLES} holds data")
    home.chmod(0o700)


def _lock(home: Path) -> None:
    descriptor = os.open(home, os.O_RDONLY)
    for _ in range(_LOCK_ATTEMPTS):
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.01)
    raise AlreadyExists(f"another daemon is already running on {home}")


def _stored_format(database: Path) -> int:
    """SQLite's user_version, read from the header: opening the database could write to it."""
    if not database.exists():
        return 0
    with database.open("rb") as stream:
        header = stream.read(64)
    if header and not header.startswith(b"SQLite format 3\0"):
        raise Damaged(f"{database} is damaged: restore it from a backup, or move {database.parent}")
    return int.from_bytes(header[60:])
