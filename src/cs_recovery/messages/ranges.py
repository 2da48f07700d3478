"""sensor_msgs/LaserScan and Range, after REP 117: NaN is missing, and Inf is a reading."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cs_recovery.messages.codec import Codec, Mask
from cs_recovery.messages.paths import writable
from cs_recovery.signals import SignalModel
from cs_recovery.signals.beams import Beams, RangeRecovery
from cs_recovery.signals.history import Floats


class ScanCodec(Codec):
    layout: Beams

    def read(self, message: Any) -> Floats:
        values = self._numbers(message.ranges)
        geometry = message.angle_min, message.angle_increment, message.range_min, message.range_max
        return self._valid(values, Beams(len(values), *geometry))

    def _valid(self, values: Floats, beams: Beams) -> Floats:
        if math.isnan(sum(beams)):
            raise ValueError("The angles and range limits must be numbers, but one is NaN.")
        self.layout = beams
        # Drivers send 0, or error codes below the minimum, for invalid beams.
        values[(values < max(beams.nearest, 1e-30)) & (values > -np.inf)] = np.nan
        return values

    def write(self, message: Any, values: Floats, where: Mask, std: Floats | None = None) -> None:
        np.copyto(writable(message, "ranges"), values, "same_kind", where)

    def recovery(self, previous: Any, channels: int, model: SignalModel | None) -> Any:
        if self.settings.method != "auto":
            return super().recovery(previous, channels, model)
        return RangeRecovery(self.layout, previous)


class RangeCodec(ScanCodec):
    def read(self, message: Any) -> Floats:
        values = self._numbers(np.array([message.range], np.float32))
        return self._valid(values, Beams(1, 0.0, 0.0, message.min_range, message.max_range))

    def write(self, message: Any, values: Floats, where: Mask, std: Floats | None = None) -> None:
        if where[0]:
            message.range = float(values[0])
            # Humble has no such field, and 0 means unknown.
            if std is not None and std[0] > 0 and getattr(message, "variance", 0) > 0:
                message.variance += float(std[0]) ** 2
