"""Flash's engine and daemon."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flashd.estimator.classifier import FlashClassifier
    from flashd.estimator.regressor import FlashRegressor

__all__ = ["FlashClassifier", "FlashRegressor"]


def __getattr__(name: str) -> Any:
    """scikit-learn is slow to import, and the daemon does not need it."""
    if name in __all__:
        return getattr(
            import_module(f"flashd.estimator.{name.removeprefix('Flash').lower()}"), name
        )
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
