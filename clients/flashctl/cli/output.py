"""Where a command's output goes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from flashctl.drafts import replacing
from flashctl.errors import InvalidInput


def is_file(path: str | None) -> bool:
    return path not in (None, "-", "/dev/stdout")


@contextmanager
def writing(path: str | None) -> Iterator[BinaryIO]:
    """Standard output, or a file that replaces `path` only if the block succeeds."""
    if path is None or not is_file(path):
        yield sys.stdout.buffer
        return
    try:
        with replacing(Path(path)) as file:
            yield file
    except OSError as error:
        if error.strerror is None or isinstance(error, BrokenPipeError):
            raise
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from None
