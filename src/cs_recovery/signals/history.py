"""What has arrived so far, and the promises that every method's fills must keep."""

from __future__ import annotations

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_LAST, _LAST_TIME, _LOW, _HIGH, _DRIFT = range(5)
# A fill may leave the range that its channel has shown by this share of it, so that a ramp can
# be followed.
RANGE_MARGIN = 0.25


class History:
    """The newest `window` samples, and each channel's last reading and range."""

    def __init__(self, channels: int, window: int) -> None:
        self.channels = channels
        self.window = window
        # Twice the window, so that the window is always one contiguous slice.
        self._times = np.empty(2 * window)
        self._samples = np.empty((2 * window, channels))
        self._summary = np.full((5, channels), np.nan)
        #: Each channel's last finite reading before the newest sample; NaN if there is none.
        self.last: Floats = self._summary[_LAST]
        self.clear()

    def clear(self) -> None:
        """Forget the samples. The ranges stay."""
        self._end = 0
        self._summary[[_LAST, _LAST_TIME]] = np.nan
        self.time = -math.inf
        self.times: Floats = self._times[:0]
        self.samples: Floats = self._samples[:0]

    def append(self, values: Floats, t: float) -> None:
        if self._end == 2 * self.window:
            self._times[: self.window] = self.times
            self._samples[: self.window] = self.samples
            self._end = self.window
        self._times[self._end] = self.time = t
        self._samples[self._end] = values
        self._end += 1
        start = max(0, self._end - self.window)
        self.times = self._times[start : self._end]
        self.samples = self._samples[start : self._end]

    def ages(self) -> Floats:
        """Seconds from each channel's last finite reading to the newest sample."""
        ages = self.time - self._summary[_LAST_TIME]
        return np.where(np.isnan(ages), np.inf, ages)

    def stale(self, max_gap: float | None) -> NDArray[np.bool_]:
        if max_gap is None:
            max_gap = _usual_span(self.times, self.window) if len(self.times) else math.inf
        return self.time - self._summary[_LAST_TIME] > max_gap

    def settle(
        self, values: Floats, guess: Floats, max_gap: float | None, bounded: bool
    ) -> tuple[NDArray[np.bool_], Floats]:
        """Fill `values` from `guess` where that is allowed. Returns what was filled, and its std.

        `guess` has two rows: estimates and their standard deviations. NaN means no opinion.
        """
        filled = np.zeros(self.channels, np.bool_)
        std = np.zeros(self.channels)
        limit = -1.0 if max_gap is None else max_gap
        _settle(values, guess, self.times, self._summary, self.window, limit, bounded, filled, std)
        return filled, std


@njit(cache=True)
def _usual_span(times: Floats, window: int) -> float:
    """How long a window lasts. The longest interval is left out, so a pause does not stretch it."""
    intervals = len(times) - 1
    span = times[-1] - times[0]
    if intervals > 1:
        longest = 0.0
        for i in range(intervals):
            longest = max(longest, times[i + 1] - times[i])
        if longest < span:
            span -= longest
            intervals -= 1
    # Half a period short, so that rounding never decides about the window's last sample.
    return (window - 0.5) * span / max(intervals, 1)


@njit(cache=True, error_model="numpy")
def _settle(
    values: Floats,
    guess: Floats,
    times: Floats,
    summary: Floats,
    window: int,
    max_gap: float,
    bounded: bool,
    filled: NDArray[np.bool_],
    std: Floats,
) -> None:
    now = times[-1]
    if max_gap < 0:
        max_gap = _usual_span(times, window)
    for c in range(len(values)):
        value, last = values[c], summary[_LAST, c]
        low, high, drift = summary[_LOW, c], summary[_HIGH, c], summary[_DRIFT, c]
        age = now - summary[_LAST_TIME, c]
        if math.isfinite(value):
            rate = (value - last) ** 2 / age
            if math.isfinite(rate):
                summary[_DRIFT, c] = rate if math.isnan(drift) else drift + (rate - drift) / window
            summary[_LAST, c] = value
            summary[_LAST_TIME, c] = now
            summary[_LOW, c] = low if low < value else value
            summary[_HIGH, c] = high if high > value else value
        elif math.isnan(value):
            if not age <= max_gap:
                std[c] = np.nan
                continue
            fill = guess[0, c] if math.isfinite(guess[0, c]) else last
            if bounded:
                margin = RANGE_MARGIN * (high - low)
                fill = min(max(fill, low - margin), high + margin)
            spread = guess[1, c]
            if not math.isfinite(spread):
                spread = math.sqrt(drift * age)  # That of a random walk.
            values[c] = fill
            std[c] = spread if math.isfinite(spread) else abs(last)
            filled[c] = True
