"""Results go to standard output, and everything else to standard error."""

import os
import re
import shutil
import sys
import time
from argparse import Namespace
from collections.abc import Iterable, Sequence
from typing import Any, Self

import msgspec

from flashctl.streams import say

REDRAW_SECONDS = 0.1
_LOG_CHARACTERS = 200
LOG_SECONDS = 5.0
_LEAST_WIDTH = 30
_QUOTED = r"""`[^`]*`|(?<!\w)'[^']*'|"[^"]*\""""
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
    return [indent + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]


def wrapped_table(rows: Sequence[Sequence[object]], indent: str = "", at: str = " ") -> list[str]:
    """With its last column wrapped to the terminal's width, if it can be `at` that separator."""
    lines, starts = [], table([(*row[:-1], "|") for row in rows], indent)
    for start, row in zip((each[:-1] for each in starts), rows, strict=True):
        width = max(shutil.get_terminal_size((100, 0)).columns - 1 - len(start), _LEAST_WIDTH)
        first, *rest = wrapped(_plain(str(row[-1])), width, at)
        lines += [(start + first).rstrip(), *(" " * len(start) + each for each in rest)]
    return lines


def wrapped(text: str, width: int, at: str = " ") -> list[str]:
    """Never inside a name, even one in quotes. A long product is parted at its operators."""
    lines = [""]
    for word in _pieces(text, at):
        for piece in [word] if len(word) <= width else _pieces(word, "*/("):
            if lines[-1] and len(lines[-1] + piece.rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    return [each.rstrip() for each in lines]


def _pieces(text: str, ends: str) -> list[str]:
    end = re.escape(ends) if " " in ends else f"[{re.escape(ends)}]+"
    return re.findall(rf"(?:{_QUOTED}|.)+?(?:{end}|$)", text)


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
            tell(line[:_LOG_CHARACTERS])

    def announce(self, line: str) -> None:
        self._draw("")
        tell(line)

    def _draw(self, line: str) -> None:
        if self._redraws:
            line = _plain(line)[: shutil.get_terminal_size().columns - 1]
            say(f"\r{line}\x1b[K", end="")


def _plain(line: str) -> str:
    return line.translate(_CONTROLS)
