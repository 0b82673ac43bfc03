"""Files that appear whole or not at all."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_ENDINGS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGXCPU)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block succeeds."""
    if path.exists() and not path.is_file():  # a pipe or a device
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    draft = target.with_name(f".flashctl-{secrets.token_hex(8)}")
    with _removed_unless_renamed(draft), draft.open("xb") as file:
        if target.exists():
            shutil.copymode(target, draft)
        yield file
        file.flush()
        os.fsync(file.fileno())
        draft.replace(target)


@contextmanager
def _removed_unless_renamed(draft: Path) -> Iterator[None]:
    """Even if a signal ends the process. One that is ignored, as under nohup, stays so."""

    def remove_and_die(number: int, _: object) -> None:
        draft.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    endings = _ENDINGS if threading.current_thread() is threading.main_thread() else ()
    fatal = [number for number in endings if signal.getsignal(number) is signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, remove_and_die)
    try:
        yield
    finally:
        draft.unlink(missing_ok=True)
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
