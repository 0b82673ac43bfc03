"""Results go to standard output, and everything else to standard error."""

import os
import shutil
import sys
import time
from argparse import Namespace
from collections.abc import Iterable, Sequence
from typing import Any, Self

import msgspec

from flashctl.streams import say

REDRAW_SECONDS = 0.1
LOG_SECONDS = 5.0
# Names come from files, and must not be able to steer a terminal.
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}


def tell(message: str) -> None:
    say(_plain(message))


def show(args: Namespace, result: Any, lines: Iterable[str]) -> None:
    """A command's result, as JSON if that was asked for."""
    if args.json:
        sys.stdout.buffer.write(msgspec.json.encode(result) + b"\n")
    else:
        text = "".join(f"{_plain(line)}\n" for line in lines)
        sys.stdout.buffer.write(text.encode(sys.stdout.encoding, "backslashreplace"))
    sys.stdout.flush()


def table(rows: Sequence[Sequence[object]], indent: str = "") -> list[str]:
    cells = [[_plain(str(cell)) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 50) for column in zip(*cells, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


class Progress:
    """One line that is redrawn on a terminal. In a log, a new line every few seconds."""

    def __init__(self) -> None:
        self._redraws = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._due = time.monotonic() + (REDRAW_SECONDS if self._redraws else 1.0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._draw("")

    def update(self, line: str) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + (REDRAW_SECONDS if self._redraws else LOG_SECONDS)
        if self._redraws:
            self._draw(line)
        else:
            tell(line)

    def announce(self, line: str) -> None:
        self._draw("")
        tell(line)

    def _draw(self, line: str) -> None:
        if self._redraws:
            line = _plain(line)[: shutil.get_terminal_size().columns - 1]
            say(f"\r{line}\x1b[K", end="")


def _plain(line: str) -> str:
    return line.translate(_CONTROLS)
