"""Keeps one source's messages in order, and stands in for those that are lost."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any, Protocol

from cs_recovery.messages.cadence import Cadence
from cs_recovery.messages.codec import Codec
from cs_recovery.messages.marks import Marks, Repairer
from cs_recovery.messages.paths import NANOSECONDS, set_stamp, stamp_of
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.messages.statistics import Statistics
from cs_recovery.signals.history import Floats

# A duplicate that comes this long after the original is a sender asking again for an answer.
_RESEND = NANOSECONDS // 5
# This many messages in a row from the past, in order, are a clock that was set back a little.
_RESTART_RUN = 3
_MOST_AT_ONCE = 100
_SILENCE_OF_NEW_SOURCE = 5.0


class Sink(Protocol):
    """Gets each message as early as possible, and what was done to it afterwards."""

    def publish(self, message: Any) -> None: ...

    def mark(self, message: Any, marks: Marks, stand_in: bool) -> None: ...


class Track:
    """Stamps and arrival times are whole nanoseconds."""

    def __init__(
        self,
        codec: type[Codec],
        repairer: Repairer,
        settings: StreamSettings,
        sink: Sink,
        statistics: Statistics,
    ) -> None:
        self._codec, self.repairer, self._sink, self._statistics = codec, repairer, sink, statistics
        self.settings = settings
        self.cadence = Cadence(settings.period, settings.patience)
        self.last_arrival = 0
        self._last: Any = None
        self._episode: Hashable = None
        self._fingerprint = b""
        self._origin = self._arrival_origin = self._last_stamp = self._last_output = 0
        self._stand_ins = self._past_run = self._past_stamp = 0
        self._can_stand_in = False

    @property
    def max_gap(self) -> float:
        # Half a period short, so that rounding never decides about the window's last sample.
        span = (self.settings.window - 0.5) * self.cadence.period
        return self.settings.max_gap or span or math.inf

    def reset(self) -> None:
        self._last, self._can_stand_in = None, False
        self.repairer.reset()
        self.cadence.restart()

    def is_silent(self, now: int) -> bool:
        """Whether the source has stopped: for `max_gap`, or a window where that is shorter."""
        span = self.settings.window * self.cadence.period or _SILENCE_OF_NEW_SOURCE
        return (now - self.last_arrival) / NANOSECONDS > max(min(self.max_gap, span), span / 8)

    def stale_channels(self, now: int) -> list[str]:
        silent = self._last is not None and self.is_silent(now)
        return list(self._last_marks.names) if silent else self.repairer.stale_channels()

    def _seconds(self, stamp: int) -> float:
        return (stamp - self._origin) / NANOSECONDS

    def receive(
        self, message: Any, now: int, command: Floats | None, mask: Any, catch_up: bool
    ) -> None:
        stamped = stamp_of(message)
        stamp = stamped or now
        fingerprint = self.repairer.read(message, mask)
        episode = self._codec.episode(message)
        if self._last is None:
            pass
        elif episode != self._episode:
            self.reset()
        elif stamp <= self._last_output:
            if not self._admit(stamp, now, fingerprint, bool(stamped)):
                return
        elif catch_up and stamped and self._can_stand_in and self._catch_up(stamp, command):
            self.repairer.read(message, mask)
        if self._last is None:
            self._origin, self._arrival_origin, self._last_stamp = stamp, now, stamp
        own_command = self._codec.command(message)
        self.repairer.repair(
            message, self._seconds(stamp), command if own_command is None else own_command
        )
        self._send(message, stamp, stand_in=False)
        self._last, self._episode, self._fingerprint = message, episode, fingerprint
        self._note_arrival(stamp, now)
        self._stand_ins = self._past_run = 0
        self._can_stand_in = self._codec.can_be_overdue(message)

    def _admit(self, stamp: int, now: int, fingerprint: bytes, stamped: bool) -> bool:
        """Decide about a message that is not newer than the last output."""
        statistics = self._statistics
        if stamped and stamp == self._last_stamp and fingerprint == self._fingerprint:
            statistics.duplicates += 1
            # A driver that sends one stamp for ever is not repeating itself.
            frozen = stamp == self._origin and statistics.duplicates >= _RESTART_RUN
            if stamp == self._last_output and (frozen or now - self.last_arrival >= _RESEND):
                self._sink.publish(self._last)
                self._sink.mark(self._last, self._last_marks, False)
            return False
        if stamp == self._last_output:
            return True
        if stamp >= self._last_stamp:  # Its stand-in has gone out. Wait longer from now on.
            passed = (stamp - self._last_stamp) / (self._last_output - self._last_stamp)
            self._stand_ins -= round(passed * self._stand_ins)
            self._note_arrival(stamp, now)
        else:
            self._past_run = self._past_run + 1 if stamp > self._past_stamp else 1
            self._past_stamp = stamp
            far = self._seconds(self._last_stamp) - self._seconds(stamp) > self._reorder_limit()
            if far or self._past_run >= _RESTART_RUN or not stamped:
                statistics.restarts += 1
                self.reset()
                return True
        statistics.late += 1
        return False

    def _reorder_limit(self) -> float:
        return min(self.settings.window * self.cadence.period, 1.0) or 1.0

    def _note_arrival(self, stamp: int, now: int) -> None:
        gap = (stamp - self._last_stamp) / NANOSECONDS
        self._statistics.longest_gap = max(self._statistics.longest_gap, gap)
        self._last_stamp, self.last_arrival = stamp, now
        self.cadence.observe(self._seconds(stamp), (now - self._arrival_origin) / NANOSECONDS)
        self.repairer.max_gap = self.max_gap

    def _send(self, message: Any, stamp: int, stand_in: bool) -> None:
        self._sink.publish(message)
        self._last_output = stamp
        marks = self._last_marks = self.repairer.finish()
        self._statistics.count(marks, stand_in)
        self._sink.mark(message, marks, stand_in)

    def _catch_up(self, stamp: int, command: Floats | None) -> bool:
        """Stand in for losses that the next message revealed before they were overdue."""
        interval = (stamp - self._last_stamp) / NANOSECONDS
        lost = self.cadence.skipped(interval)
        if not self.settings.stand_ins or not 0 < lost - self._stand_ins <= _MOST_AT_ONCE:
            return False
        while self._stand_ins < lost and interval <= self.max_gap and self._stand_in(command):
            pass
        return True

    def _next_stamp(self) -> int:
        return self._last_stamp + round((self._stand_ins + 1) * self.cadence.period * NANOSECONDS)

    def deadline(self) -> int | None:
        """The arrival time at which the next message is overdue. None if none is expected."""
        if not (self._can_stand_in and self.settings.stand_ins and self.cadence.settled):
            return None
        due = self.cadence.due(self._seconds(self._next_stamp()))
        return self._arrival_origin + round(due * NANOSECONDS)

    def stand_in_if_overdue(self, now: int, command: Floats | None) -> None:
        for _ in range(_MOST_AT_ONCE):
            deadline = self.deadline()
            if deadline is None or now < deadline:
                return
            if (now - deadline) / NANOSECONDS > self.max_gap:  # Our clock has jumped ahead.
                self._can_stand_in = False
            else:
                self._stand_in(command)

    def _stand_in(self, command: Floats | None) -> bool:
        stamp = self._next_stamp()
        self._stand_ins += 1
        if stamp <= self._last_output:
            return True
        message = None
        if (stamp - self._last_stamp) / NANOSECONDS <= self.max_gap:
            message = self.repairer.stand_in(self._last, self._seconds(stamp), command)
        if message is None:
            self._can_stand_in = False
            return False
        if stamp_of(message):
            set_stamp(message, stamp)
        self._send(message, stamp, stand_in=True)
        return True
