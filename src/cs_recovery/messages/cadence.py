"""When a source's next message is due, learned from its stamps and their delays."""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from cs_recovery.signals.history import Floats

_MEMORY = 128
_REFIT_EVERY = 16
# Fewer intervals than this do not show how much a stream jitters.
_LEAST_INTERVALS = 8
_PATIENCE_PERIODS, _LEAST_PATIENCE = 0.6, 0.008
_PAUSE_PERIODS, _LEAST_PAUSE = 20, 0.5


def _on_grid(intervals: Floats, guess: float) -> tuple[float, float]:
    """The period near `guess`, and how well whole numbers of it fit: 1 fully, 0 as by chance."""
    period = guess
    for longest in (1, 3):  # Short intervals first: an error in the period grows with the count.
        counts = np.rint(intervals / period)
        near = (counts >= 1) & (counts <= longest)
        period = intervals[near].sum() / counts[near].sum() if near.any() else period
    ratios = intervals / period
    return period, float(np.mean(np.where(ratios > 0.5, np.cos(math.tau * ratios), -1)))


def find_period(intervals: Floats) -> tuple[float, float]:
    """The period behind intervals between stamps, and how much longer a healthy interval can be.

    Lost messages make intervals of several periods, so the mean and the median are too long.
    """
    ordered = np.sort(intervals)
    low, quarter, median, high = (ordered[int(q * len(ordered))] for q in (0.05, 0.25, 0.5, 0.9))
    period, fit = _on_grid(ordered, median)
    for guess in (quarter, low):
        if guess < 0.75 * period:
            shorter, shorter_fit = _on_grid(ordered, guess)
            # Among few intervals, some grid fits fairly well by chance.
            if shorter_fit > max(fit + 0.05, 0.4, min(3.5 / math.sqrt(len(ordered)), 0.95)):
                period, fit = shorter, shorter_fit
    counts = np.rint(ordered / period)
    in_batches = counts.mean() > 2.5 and not np.isin(counts, (2, 3)).any() and high > 3 * period
    if in_batches or (fit < 0.4 and (low < 0.25 * median or high > 4 * median)):
        # Stamped in batches or on events: any interval seen so far is a healthy one.
        return float(ordered.mean()), float(2 * ordered[-1])
    # A loss can only lengthen an interval, so the shortest shows the jitter.
    return float(period), float(max(period - ordered[0], 0.0))


class Cadence:
    """Times are seconds: stamps on the source's clock and arrivals on ours."""

    def __init__(self, period: float = 0.0, patience: float = 0.0) -> None:
        self._told_period, self._told_patience = period, patience
        self._intervals: deque[float] = deque(maxlen=_MEMORY)
        self._since_fit = 0
        #: 0 while it is unknown.
        self.period = period
        self.jitter = 0.0
        self.restart()

    def restart(self) -> None:
        """The clocks have jumped. The period stays."""
        self._recent: deque[tuple[float, float]] = deque(maxlen=_MEMORY)
        self._slowness = 1.0  # Above 1 for a bag that plays slowly.
        self._delay = -math.inf
        self._spread = 0.0

    @property
    def is_rough(self) -> bool:
        """Whether the period rests on so few intervals that one pause could have made it."""
        return not self._told_period and len(self._intervals) < _LEAST_INTERVALS // 2

    @property
    def settled(self) -> bool:
        if self._told_period:
            return bool(self._recent)
        uneven = self.jitter > 0.15 * self.period
        enough = len(self._intervals) >= _LEAST_INTERVALS * (4 if uneven else 1)
        return enough and len(self._recent) > _LEAST_INTERVALS

    def observe(self, stamp: float, arrival: float) -> None:
        if self._recent:
            last_stamp, last_arrival = self._recent[-1]
            interval = stamp - last_stamp
            if interval <= 0:
                return
            self._intervals.append(interval)
            slip = abs(arrival - last_arrival - interval * self._slowness)
            if slip > max(_PAUSE_PERIODS * (self.period or interval), _LEAST_PAUSE):
                self.restart()
        self._recent.append((stamp, arrival))
        self._delay = max(self._delay, arrival - stamp * self._slowness)
        self._since_fit += 1
        if self._intervals and (self._since_fit >= _REFIT_EVERY or len(self._recent) < 32):
            self._fit()

    def _fit(self) -> None:
        self._since_fit = 0
        intervals = np.array(self._intervals)
        if self._told_period:
            self.jitter = max(self._told_period - float(intervals.min()), 0.0)
        else:
            self.period, self.jitter = find_period(intervals)
        stamps, arrivals = np.array(self._recent).T
        if len(stamps) > 2:
            self._slowness = max(
                1.0, float((arrivals[-1] - arrivals[0]) / (stamps[-1] - stamps[0]))
            )
        delays = arrivals - stamps * self._slowness
        self._delay, self._spread = float(delays.max()), float(delays.max() - delays.mean())

    def due(self, stamp: float) -> float:
        """The arrival time after which the message expected at `stamp` counts as lost."""
        # While the stream is new, worse jitter than any seen is likely.
        caution = 0.5 + _LEAST_INTERVALS / len(self._recent)
        patience = self._told_patience or (
            max(_PATIENCE_PERIODS * self.period * self._slowness, _LEAST_PATIENCE)
            + caution * (self._spread + self.jitter / 2)
        )
        return (stamp + self.jitter) * self._slowness + self._delay + patience

    def skipped(self, interval: float) -> int:
        """How many messages were lost between two whose stamps are `interval` apart."""
        if not self.settled or interval < max(
            1.7 * self.period, 1.2 * self.period + 1.5 * self.jitter
        ):
            return 0
        return round(interval / self.period) - 1
