"""What a user is told about any exception: the cause in one line, and nothing of the server."""

import errno
import logging
import sqlite3
import traceback
from pathlib import Path

from flashctl.errors import Damaged, FlashError, LimitExceeded, WrongState

log = logging.getLogger("flashd")

_MESSAGE_BYTES = 1000  # gRPC may escape each to three, and drops a status of over 8 KB
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def explained(error: BaseException) -> FlashError:
    if isinstance(error, BaseExceptionGroup):
        return explained(error.exceptions[0])
    if isinstance(error, FlashError):
        return error
    if isinstance(error, MemoryError):
        return LimitExceeded("the daemon is out of memory")
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        return LimitExceeded(f"the daemon's disk is full ({error.strerror})")
    if isinstance(error, OSError) and error.strerror:
        return WrongState(f"the daemon's system refused: {error.strerror}")
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
            return LimitExceeded("the daemon's disk is full or failing")
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
            return Damaged("the daemon's database is damaged")
    frames = traceback.extract_tb(error.__traceback__)
    trail = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    log.error("unexpected %r at %s", error, trail)
    return FlashError(f"unexpected {type(error).__name__}: see the daemon's log")


def one_line(error: FlashError) -> str:
    """Messages quote what users sent, which may be long or hold control characters."""
    text = "".join(each if each.isprintable() else " " for each in str(error)[:_MESSAGE_BYTES])
    return text.encode()[:_MESSAGE_BYTES].decode(errors="ignore")
