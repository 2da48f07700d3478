"""Sparse decoding: the x with few nonzeros for which y = Ax."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cs_recovery.sparse.decoder import SparseDecoder
    from cs_recovery.sparse.network import Network
    from cs_recovery.sparse.results import Decoded, DecodedBatch

__all__ = ["Decoded", "DecodedBatch", "Network", "SparseDecoder"]

# Imported on first use, so that `--help` can read the presets without loading numba.
_HOMES = {
    "Decoded": "results",
    "DecodedBatch": "results",
    "Network": "network",
    "SparseDecoder": "decoder",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
