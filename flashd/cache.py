"""Where compiled code is kept. Flash works without it, and then compiles in each process."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path | None:
    """None for a user with no home, as a container may have. It may be read-only."""
    if os.path.expanduser("~") == "~" and not os.environ.get("XDG_CACHE_HOME"):
        return None
    return user_cache_path("flash")
