"""The one way in which Flash compiles Python: without the GIL, and cached on disk."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numba.extending
from platformdirs import user_cache_path

_ROOT = Path(__file__).resolve().parent.parent
_IMPORT = re.compile(r"^from (flashd[\w.]*) import", re.MULTILINE)


@cache
def _digest(path: Path) -> str:
    """Of a module and all that it imports from Flash: numba watches the module alone."""
    source = path.read_text(encoding="utf-8")
    imported = (_ROOT / f"{name.replace('.', '/')}.py" for name in _IMPORT.findall(source))
    digests = [_digest(module) for module in imported if module.exists()]
    return hashlib.sha256("".join([source, *digests]).encode()).hexdigest()[:16]


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    usual = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    folder = Path(usual or user_cache_path("flash") / "numba")
    # numba reads the folder while it decorates, so other libraries keep theirs.
    numba.config.CACHE_DIR = str(folder / _digest(Path(function.__code__.co_filename)))  # type: ignore[attr-defined]
    try:
        return numba.njit(nogil=True, cache=True, error_model="numpy", **options)(function)
    finally:
        numba.config.CACHE_DIR = usual  # type: ignore[attr-defined]


def jit(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls."""
    return _compile(function)


def intrinsic(function: Callable[..., Any]) -> Any:
    """A function that writes LLVM instructions. Callers leave out its first argument."""
    return numba.extending.intrinsic(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls, and that allocates nothing.

    Leaving out reference counts and wrappers makes it cheap to call and quick to compile.
    """
    options: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(error_model="numpy", **options)(function)
