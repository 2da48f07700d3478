"""What a codec is: one source's messages as vectors of channels."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cs_recovery.messages.settings import StreamSettings
from cs_recovery.signals import SignalModel, SignalRecovery
from cs_recovery.signals.history import Floats

Mask = NDArray[np.bool_]


def put(target: NDArray[Any], values: Floats, where: Mask) -> None:
    """Write `values` into an array of any number type. An integer has no NaN, so it is left."""
    if target.dtype.kind == "f":
        limit = np.finfo(target.dtype).max
        np.copyto(target, np.minimum(np.maximum(values, -limit), limit), "same_kind", where)
    else:
        where, limits = where & np.isfinite(values), np.iinfo(target.dtype)
        target[where] = np.rint(values[where]).clip(limits.min, np.nextafter(limits.max + 1.0, 0))


class Codec:
    """Reads the messages of one source in order, and writes into the one that it read last.

    A malformed message raises ValueError.
    """

    def __init__(self, settings: StreamSettings) -> None:
        self.settings = settings
        #: Changes whenever the channels do. `read` sets it, and `names`.
        self.layout: Hashable = None
        #: One for each channel, or none where a channel is an index.
        self.names: tuple[str, ...] = ()

    @staticmethod
    def source_keys(message: Any) -> tuple[Hashable, ...]:
        """Messages that share a key come from one sensor. A topic may carry several."""
        return (getattr(getattr(message, "header", None), "frame_id", ""),)

    @staticmethod
    def episode(message: Any) -> Hashable:
        """A change clears the history."""
        return None

    @staticmethod
    def command(message: Any) -> Floats | None:
        """The command applied since the last message, for a type that carries it."""
        return None

    @staticmethod
    def can_be_overdue(message: Any) -> bool:
        return True

    def read(self, message: Any) -> Floats:
        """A new array of the channels' values, with NaN where one is missing."""
        raise NotImplementedError

    def write(self, message: Any, values: Floats, where: Mask, std: Floats | None = None) -> None:
        """Set the channels in `where`, and no others. A NaN marks one as missing."""
        raise NotImplementedError

    def recovery(self, previous: Any, channels: int, model: SignalModel | None) -> Any:
        """A `SignalRecovery`, or its like, for the current layout."""
        return SignalRecovery(channels, self.settings.method, self.settings.window, model=model)

    def _numbers(self, field: Any) -> Floats:
        """An array field as new doubles, with the user's sentinel as NaN."""
        given = np.asarray(field)
        values = given.astype(np.float64)
        sentinel = self.settings.missing_value
        if not math.isnan(sentinel):
            values[values == (np.float32(sentinel) if given.dtype == np.float32 else sentinel)] = (
                np.nan
            )
        return values
