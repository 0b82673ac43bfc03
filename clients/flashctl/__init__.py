"""Clients of a Flash daemon. Nothing here imports numba, so commands start fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from flashctl.errors import FlashError

if TYPE_CHECKING:
    from flashctl.async_client import AsyncClient
    from flashctl.client import Client

__all__ = ["AsyncClient", "Client", "FlashError"]
_MODULES = {"Client": "flashctl.client", "AsyncClient": "flashctl.async_client"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'flashctl' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
