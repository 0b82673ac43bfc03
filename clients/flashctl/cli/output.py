"""Output files, which appear whole or not at all."""

import os
import secrets
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from flashctl.errors import InvalidInput

_ENDINGS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGXCPU)


def is_file(path: str | None) -> bool:
    return path not in (None, "-", "/dev/stdout")


@contextmanager
def writing(path: str | None) -> Iterator[BinaryIO]:
    """Standard output, or a file that replaces `path` only if the block succeeds."""
    if path is None or not is_file(path):
        yield sys.stdout.buffer
        return
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".flashctl-{secrets.token_hex(8)}")
    try:
        with _removed_unless_renamed(draft), draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        if error.strerror is None:
            raise
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def _removed_unless_renamed(draft: Path) -> Iterator[None]:
    """Even if a signal ends the process. One that is ignored, as under nohup, stays so."""

    def remove_and_die(number: int, _: object) -> None:
        draft.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    fatal = [number for number in _ENDINGS if signal.getsignal(number) is signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, remove_and_die)
    try:
        yield
    finally:
        draft.unlink(missing_ok=True)
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
