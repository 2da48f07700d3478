"""Passes on one source's messages in order, and stands in for those that are lost."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any, Protocol

from cs_recovery.messages.cadence import Cadence
from cs_recovery.messages.codec import Codec
from cs_recovery.messages.marks import Marks, Repairer
from cs_recovery.messages.order import Order, Verdict
from cs_recovery.messages.paths import NANOSECONDS, set_stamp, stamp_of
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.messages.statistics import Statistics
from cs_recovery.signals.history import Floats

_MOST_AT_ONCE = 100
# Seconds that stand for a window until the period is known.
_SPAN_OF_NEW_SOURCE = 5.0


class Sink(Protocol):
    """Gets each message as early as possible, and what was done to it afterwards."""

    def publish(self, message: Any) -> None: ...

    def mark(self, message: Any, marks: Marks, stand_in: bool) -> None: ...


class Track:
    """Stamps and arrivals are whole nanoseconds. Without a stamp, the arrival stands for it."""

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
        self._group: frozenset[object] = frozenset()
        self._order = Order(0, 0)
        self._stamped = self._can_stand_in = False
        self._arrival_origin = self._stand_ins = self._unsteady = 0
        # The recovery's own clock is the stamps less `_origin`. It never stalls or runs back.
        self._origin = self._time = 0

    @property
    def _span(self) -> float:
        # Half a period short, so that rounding never decides about the window's last sample.
        span = (self.settings.window - 0.5) * self.cadence.period
        return min(span or math.inf, _SPAN_OF_NEW_SOURCE) if self.cadence.is_rough else span

    @property
    def max_gap(self) -> float:
        return self.settings.max_gap or self._span

    def reset(self) -> None:
        self._last, self._can_stand_in = None, False
        self.repairer.reset()

    def is_silent(self, now: int) -> bool:
        """Whether the source has stopped: for `max_gap`, or a window where that is shorter."""
        limit = max(min(self.max_gap, self._span), self._span / 8)
        return (now - self.last_arrival) / NANOSECONDS > limit

    def stale_channels(self, now: int) -> list[str]:
        silent = self._last is not None and self.is_silent(now)
        return list(self._last_marks.names) if silent else self.repairer.stale_channels()

    def receive(
        self,
        message: Any,
        now: int,
        group: frozenset[object],
        command: Floats | None,
        mask: Any,
        catch_up: bool,
    ) -> None:
        stamped = stamp_of(message)
        stamp = stamped or now
        fingerprint = self.repairer.read(message, mask)
        verdict = self._judge(message, stamp, bool(stamped), now, fingerprint, group)
        if verdict not in (Verdict.NEW, Verdict.SAME_STAMP, Verdict.ASIDE):
            self._turn_away(verdict, stamp, now, group)
            return
        order = self._order
        if verdict is Verdict.NEW and catch_up and stamped and self._catch_up(stamp, command):
            self.repairer.read(message, mask)
        moment = stamp + (now - order.newest_arrival if verdict is Verdict.SAME_STAMP else 0)
        t = self._time / NANOSECONDS if verdict is Verdict.ASIDE else self._advance(moment)
        own_command = self._codec.command(message)
        self.repairer.repair(message, t, command if own_command is None else own_command)
        self._send(message, stand_in=False)

        if verdict is Verdict.NEW:
            self._observe(stamp, now)
        order.accept(verdict, stamp, now, fingerprint, group)
        # Publishers that take turns have no one rhythm, and no one message to stand in for.
        changed = self._last is not None and group != self._group
        self._unsteady = self.settings.window if changed else max(self._unsteady - 1, 0)
        self._can_stand_in = (
            verdict is Verdict.NEW and not self._unsteady and self._codec.can_be_overdue(message)
        )
        self._last, self._group, self.last_arrival, self._stand_ins = message, group, now, 0

    def _judge(
        self,
        message: Any,
        stamp: int,
        stamped: bool,
        now: int,
        fingerprint: bytes,
        group: frozenset[object],
    ) -> Verdict:
        episode = self._codec.episode(message)
        if self._last is not None and episode == self._episode:
            if stamped and not self._stamped:  # The first stamp of a simulation may be zero.
                self._begin(stamp, stamped, now, self._time + now - self.last_arrival)
                return Verdict.NEW
            if stamped:
                span = self.settings.window * self.cadence.period
                verdict = self._order.judge(stamp, now, fingerprint, group, span)
                if verdict is not Verdict.RESTART:
                    return verdict
            elif not self._stamped:
                return Verdict.NEW
            self._statistics.restarts += 1
        self.reset()
        self._episode = episode
        self._begin(stamp, stamped, now, 0)
        return Verdict.NEW

    def _begin(self, stamp: int, stamped: bool, now: int, time: int) -> None:
        self._order, self._stamped, self._can_stand_in = Order(stamp, now), stamped, False
        self._origin, self._time, self._arrival_origin = stamp - time, time, now
        self.cadence.restart()

    def _advance(self, stamp: int) -> float:
        self._origin = min(self._origin, stamp - self._time)
        self._time = stamp - self._origin
        return self._time / NANOSECONDS

    def _turn_away(self, verdict: Verdict, stamp: int, now: int, group: frozenset[object]) -> None:
        order = self._order
        if verdict in (Verdict.DUPLICATE, Verdict.RESEND):
            self._statistics.duplicates += 1
        else:
            self._statistics.late += 1
        if verdict is Verdict.RESEND:
            self._sink.publish(self._last)
            self._sink.mark(self._last, self._last_marks, False)
        elif verdict is Verdict.COVERED:  # The stream is alive, and slower: wait longer from now.
            passed = (stamp - order.newest) / (order.sent - order.newest)
            self._stand_ins -= round(passed * self._stand_ins)
            self._observe(stamp, now)
            order.accept(verdict, stamp, now, b"", group)
            self.last_arrival = now

    def _observe(self, stamp: int, now: int) -> None:
        gap = (stamp - self._order.newest) / NANOSECONDS
        self._statistics.longest_gap = max(self._statistics.longest_gap, gap)
        arrival = (now - self._arrival_origin) / NANOSECONDS
        self.cadence.observe((stamp - self._order.first) / NANOSECONDS, arrival)
        self.repairer.max_gap = self.max_gap

    def _send(self, message: Any, stand_in: bool) -> None:
        self._sink.publish(message)
        marks = self._last_marks = self.repairer.finish()
        self._statistics.count(marks, stand_in)
        self._sink.mark(message, marks, stand_in)

    def _catch_up(self, stamp: int, command: Floats | None) -> bool:
        """Stand in for losses that the next message revealed before they were overdue."""
        if not (self._can_stand_in and self.settings.stand_ins):
            return False
        interval = (stamp - self._order.newest) / NANOSECONDS
        lost = self.cadence.skipped(interval)
        if not 0 < lost - self._stand_ins <= _MOST_AT_ONCE:
            return False
        while self._stand_ins < lost and interval <= self.max_gap and self._stand_in(command):
            pass
        return True

    def _next_stamp(self) -> int:
        return self._order.newest + round((self._stand_ins + 1) * self.cadence.period * NANOSECONDS)

    def deadline(self) -> int | None:
        """The arrival time at which the next message is overdue. None if none is expected."""
        if not (self._can_stand_in and self.settings.stand_ins and self.cadence.settled):
            return None
        due = self.cadence.due((self._next_stamp() - self._order.first) / NANOSECONDS)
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
        stamp, order = self._next_stamp(), self._order
        self._stand_ins += 1
        if stamp <= order.sent:
            return True
        message = None
        if (stamp - order.newest) / NANOSECONDS <= self.max_gap:
            message = self.repairer.stand_in(self._last, self._advance(stamp), command)
        if message is None:
            self._can_stand_in = False
            return False
        if self._stamped:
            set_stamp(message, stamp)
        order.sent = stamp
        self._send(message, stand_in=True)
        return True
