"""Fills in sensor data that dropped out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cs_recovery.images import ImageRecovery
    from cs_recovery.signals import SignalModel, SignalRecovery
    from cs_recovery.sparse import SparseDecoder

__all__ = ["ImageRecovery", "SignalModel", "SignalRecovery", "SparseDecoder"]

# Imported on first use, so that a command or node loads only the parts that it needs.
_HOMES = {
    "ImageRecovery": "images",
    "SignalModel": "signals",
    "SignalRecovery": "signals",
    "SparseDecoder": "sparse",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
