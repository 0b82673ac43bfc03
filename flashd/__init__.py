"""Flash's engine and daemon."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flashd.estimator.regressor import FlashRegressor

__all__ = ["FlashRegressor"]


def __getattr__(name: str) -> Any:
    """scikit-learn is slow to import, and the daemon does not need it."""
    if name == "FlashRegressor":
        from flashd.estimator.regressor import FlashRegressor

        return FlashRegressor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
