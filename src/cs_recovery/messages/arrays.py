"""Messages that are one array: the MultiArrays and cs_msgs/Observation."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from cs_recovery.messages.codec import Codec, Mask, put
from cs_recovery.messages.paths import writable
from cs_recovery.signals.history import Floats


class MultiArrayCodec(Codec):
    field = "data"

    def read(self, message: Any) -> Floats:
        values = self._numbers(getattr(message, self.field))
        self.layout = len(values)
        return values

    def write(self, message: Any, values: Floats, where: Mask, std: Floats | None = None) -> None:
        put(writable(message, self.field), values, where)


class ObservationCodec(MultiArrayCodec):
    field = "values"

    @staticmethod
    def episode(message: Any) -> Hashable:
        return message.episode

    @staticmethod
    def command(message: Any) -> Floats | None:
        return np.array(message.command, np.float64) if len(message.command) else None

    @staticmethod
    def can_be_overdue(message: Any) -> bool:
        return not message.lockstep
