"""The `flashctl` command. Each command imports only what it needs, so that quick ones are quick."""

import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from flashctl.cli.footprint import shrink_thread_stacks
from flashctl.cli.parser import parse
from flashctl.cli.terminal import tell
from flashctl.errors import FlashError
from flashctl.streams import secure_standard_streams

INTERRUPTED = 128 + signal.SIGINT


def main(arguments: Sequence[str] | None = None) -> int:
    secure_standard_streams()
    # Read as gRPC loads. Its own log line would come before our one-line error.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    args = parse(arguments)
    shrink_thread_stacks()
    module, function = args.handler.split(".")
    try:
        getattr(import_module(f"flashctl.cli.{module}"), function)(args)
        sys.stdout.flush()
    except KeyboardInterrupt as interrupt:
        tell(f"Interrupted. {interrupt}".strip())
        return INTERRUPTED
    except BrokenPipeError:  # as in `flashctl predict ... | head`
        return 128 + signal.SIGPIPE
    except (FlashError, OSError, MemoryError) as error:
        tell(f"flashctl: error: {_cause(error)}")
        return 1
    return 0


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return " ".join(str(error).splitlines())
