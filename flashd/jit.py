"""The one way in which Flash compiles Python: without the GIL, and cached on disk."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numba.extending
from numba.core.caching import FunctionCache, NullCache

from flashd.cache import cache_folder

_ROOT = Path(__file__).resolve().parent.parent
_IMPORT = re.compile(r"^from (flashd[\w.]*) import", re.MULTILINE)


@cache
def _digest(path: Path) -> str:
    """Of a module and all that it imports from Flash: numba watches the module alone."""
    source = path.read_text(encoding="utf-8")
    imported = (_ROOT / f"{name.replace('.', '/')}.py" for name in _IMPORT.findall(source))
    digests = [_digest(module) for module in imported if module.exists()]
    return hashlib.sha256("".join([source, *digests]).encode()).hexdigest()[:16]


class _OptionalCache(FunctionCache):
    """A full disk, or another user's files, cost only the time to compile."""

    def load_overload(self, *arguments: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(*arguments)

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):
            super().save_overload(*arguments)


def _cache_of(function: Callable[..., Any]) -> FunctionCache | NullCache:
    usual, ours = numba.config.CACHE_DIR, cache_folder()  # type: ignore[attr-defined]
    if not (root := usual or (ours and ours / "numba")):
        return NullCache()
    folder = Path(root, _digest(Path(function.__code__.co_filename)))
    # numba reads the folder only now, so other libraries keep theirs.
    numba.config.CACHE_DIR = str(folder)  # type: ignore[attr-defined]
    try:
        found = _OptionalCache(function)
    except RuntimeError:  # no folder can be written
        return NullCache()
    finally:
        numba.config.CACHE_DIR = usual  # type: ignore[attr-defined]
    # numba's second choices lack the digest, so they could hold stale code.
    return found if Path(found.cache_path).is_relative_to(folder) else NullCache()


def jit(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    compiled._cache = _cache_of(function)  # as `cache=True` does, which fails where this does not
    return compiled


def intrinsic(function: Callable[..., Any]) -> Any:
    """A function that writes LLVM instructions. Callers leave out its first argument."""
    return numba.extending.intrinsic(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls, and that allocates nothing.

    Leaving out reference counts and wrappers makes it cheap to call and quick to compile.
    """
    options: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(error_model="numpy", **options)(function)
