"""The `flashd` command."""

import faulthandler
import logging
import os
import resource
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

import uvloop

from flashctl.errors import AlreadyExists, FlashError
from flashctl.streams import say, secure_standard_streams

log = logging.getLogger("flashd")

# The longest that a computing thread keeps the event loop from the interpreter. Python's is 5 ms.
_SWITCH_SECONDS = 0.0001
_STACK_BYTES = 2 * 2**20  # A limit on memory counts all of each thread's, and Linux gives 8 MiB.
_LOG_BYTES = 5 * 2**20


class _OneLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return " ".join(super().format(record).split())


def main(arguments: Sequence[str] | None = None) -> int:
    secure_standard_streams()
    # Read as gRPC loads. It would log each bad handshake, in a format of its own.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # Instances fill the cores, and each idle BLAS thread would hold tens of megabytes.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from flashctl.address import home
    from flashctl.local import FOLDER_IN_USE
    from flashd.daemon import folder
    from flashd.daemon.failures import explained
    from flashd.daemon.settings import read_settings

    try:
        settings = read_settings(arguments)
        folder.claim(home())
        _set_up_process(settings.log_file)
        from flashd.daemon.server import serve  # slow to import, so after every quick refusal

        uvloop.new_event_loop().run_until_complete(serve(home(), settings))
        status = 0
    except Exception as error:
        cause = error if isinstance(error, FlashError | OSError) else explained(error)
        say(f"flashd: error: {cause}")
        status = FOLDER_IN_USE if isinstance(error, AlreadyExists) else 1
    logging.shutdown()
    os._exit(status)  # all is stored; Python would wait for threads that compile or compute


def _set_up_process(log_file: Path | None) -> None:
    handler: logging.StreamHandler = (
        RotatingFileHandler(log_file, maxBytes=_LOG_BYTES, backupCount=1, encoding="utf-8")
        if log_file
        else logging.StreamHandler()
    )
    handler.setFormatter(_OneLine("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
    faulthandler.enable(os.dup(handler.stream.fileno()))
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # until the server can drain
    # Each connection is an open file.
    with suppress(ValueError, OSError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    sys.setswitchinterval(_SWITCH_SECONDS)
    threading.stack_size(_STACK_BYTES)
