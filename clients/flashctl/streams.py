"""Standard streams that may be closed, or that nobody reads any more."""

import atexit
import os
import sys
from contextlib import suppress


def say(text: str, end: str = "\n") -> None:
    """Write to standard error. A message that cannot be shown is no reason to stop the work."""
    if sys.stderr is not None:
        with suppress(OSError, ValueError):
            print(text, end=end, file=sys.stderr, flush=True)


def secure_standard_streams() -> None:
    """For the start of a command: a closed stream becomes the null device.

    Otherwise the next file or socket would take its number, and get what was meant for it.
    """
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            # In this order, the lowest free number is the stream's own.
            stream = open(os.devnull, mode, errors="backslashreplace")  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)
            setattr(sys, name, stream)
    atexit.register(_drop_what_cannot_be_written)


def _drop_what_cannot_be_written() -> None:
    """Python would try it once more as it exits, and change the exit status to 120."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
