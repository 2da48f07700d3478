"""Turns a stream's counters into its diagnostics."""

from __future__ import annotations

import math
import statistics
import time
from collections import deque
from dataclasses import astuple

from cs_recovery.messages.statistics import Statistics
from cs_recovery.messages.stream import Stream
from cs_recovery.nodes.diagnostics import ERROR, OK, WARN, Report

_MOST_NAMES = 64
_TOTALS = (
    "received",
    "stand_ins",
    "duplicates",
    "late",
    "malformed",
    "skipped",
    "without_mask",
    "restarts",
)


class Health:
    """Rates and shares cover the time since the last report. Counts run from the start."""

    def __init__(self) -> None:
        #: Seconds from a message's arrival to its output.
        self.latencies: deque[float] = deque(maxlen=2000)
        self._before = Statistics()
        self._time = time.monotonic()

    def report(self, topic: str, stream: Stream, now: int) -> Report:
        total = stream.statistics
        new = Statistics(
            *(a - b for a, b in zip(astuple(total), astuple(self._before), strict=True))
        )
        seconds = time.monotonic() - self._time
        self._before, self._time = Statistics(*astuple(total)), self._time + seconds
        latencies = self.latencies or [math.nan]
        stale = stream.stale_channels(now)
        named = ", ".join(stale[:_MOST_NAMES]) + (", ..." if len(stale) > _MOST_NAMES else "")
        values = {
            "type": stream.type_name,
            "method": stream.settings.method,
            "rate_hz": new.received / seconds,
            "share_missing": new.lost_values / max(new.values, 1),
            "share_filled": new.filled_values / max(new.values, 1),
            "longest_gap_s": total.longest_gap,
            "latency_ms": 1e3 * statistics.median(latencies),
            "worst_latency_ms": 1e3 * max(latencies),
            "error_vs_hold": stream.error_ratio(),
            "stale_channels": named,
            **{name: getattr(total, name) for name in _TOTALS},
        }
        self.latencies.clear()
        silent = [track.is_silent(now) for track in stream.tracks]
        if new.malformed:
            level, summary = WARN, f"Dropped {new.malformed} malformed messages"
        elif not silent:
            level, summary = WARN, "No message yet"
        elif new.received and not new.published:
            level, summary = ERROR, "Messages arrive, but each is a repeat or older than the last"
        elif all(silent):
            level, summary = ERROR, "The input has stopped"
        elif new.skipped:
            level, summary = WARN, f"Overloaded: skipped {new.skipped} frames"
        elif new.without_mask:
            level, summary = WARN, f"{new.without_mask} frames came with no mask of their stamp"
        elif new.overloaded:
            level, summary = WARN, "Overloaded: messages come faster than they are repaired"
        elif stale:
            level, summary = WARN, f"Stale, and no longer filled: {named}"
        else:
            level, summary = OK, "Filling" if new.filled_values else "Nothing to fill"
        return Report(topic, level, summary, values)
