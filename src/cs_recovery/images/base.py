"""What a recovery method is given, and what it gives back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from cs_recovery.images.devices import CPU, backend_for

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]

# The fastmath flags let loops vectorise, and keep the meaning of NaN and Inf. Without numba's
# runtime a kernel cannot allocate, but it compiles three times as fast and its slices are free.
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
kernel = numba.njit(**_OPTIONS)


def empty(*shape: int) -> Floats:
    return np.empty(shape, np.float32)


def zeros(*shape: int) -> Floats:
    return np.zeros(shape, np.float32)


@dataclass(frozen=True)
class DamagedFrame:
    """Its arrays are those of the method's backend."""

    planes: Floats  # (channels, height, width); zero where not known.
    known: Mask  # (height, width); at least one pixel is.
    depth: bool
    elapsed: float  # Seconds since the last frame that the method was shown.


class Method(ABC):
    """Estimates whole frames. `ImageRecovery` checks the input and keeps the promises."""

    uses_gpu = False

    def __init__(self, device: str, max_gap: float) -> None:
        self.backend = backend_for(device) if self.uses_gpu else CPU
        self.max_gap = max_gap

    @abstractmethod
    def estimate(self, frame: DamagedFrame) -> Floats | None:
        """Return new planes, shaped like `frame.planes`, or None to fill nothing."""

    def remember(self, frame: NDArray[np.generic]) -> None:  # noqa: B027
        """Take note of a whole (height, width, channels) frame, at no more cost than a copy."""

    def reset(self) -> None:  # noqa: B027
        """Forget earlier frames."""
