"""Channels of whole numbers: a count is filled with a whole number, and a code with a reading."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cs_recovery.signals.model import SignalModel
from cs_recovery.signals.recovery import Recovered, SignalRecovery

#: This many readings, all whole, make a channel of whole numbers.
LEAST_WHOLE = 4


def is_code(steps: Any, changes: Any, leaps: Any) -> Any:
    """From the counts of a channel's steps, of those that change it, and of those over 1.

    A mode or an id mostly stays as it is. So does a slow count, but that nearly always moves by 1.
    """
    return (3 * changes <= steps) & (10 * leaps >= changes)


class WholeNumberRecovery(SignalRecovery):
    """`auto` for a table, whose columns have no types to say which are whole numbers."""

    def __init__(self, channels: int, window: int, model: SignalModel | None) -> None:
        super().__init__(channels, "auto", window, model=model)
        self._whole = np.ones(channels, np.bool_)
        self._counts = np.zeros((3, channels), np.int64)
        self._last = np.full(channels, np.nan)

    def fill(self, values: ArrayLike, t: float, control: ArrayLike | None = None) -> Recovered:
        out = super().fill(values, t, control)
        if not self._whole.any():
            return out
        arrived = np.isfinite(out.values) & ~out.filled
        last, self._last = self._last, np.where(arrived, out.values, self._last)
        sizes = np.where(arrived, np.abs(self._last - last), np.nan)
        self._counts += np.array([sizes >= 0, sizes > 0, sizes > 1])
        self._whole &= ~(self._last % 1 > 0)
        fills = np.where(is_code(*self._counts), last, np.rint(out.values) + 0.0)
        known = self._whole & (self._counts[0] + 1 >= LEAST_WHOLE)
        np.copyto(out.values, fills, where=known & out.filled)
        return out
