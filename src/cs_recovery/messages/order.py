"""Judges a message by its stamp: new, a repeat, late, or the start of another timeline."""

from __future__ import annotations

import enum

from cs_recovery.messages.paths import NANOSECONDS

# A duplicate that comes this long after the original is a sender asking again for an answer.
_RESEND = NANOSECONDS // 5
# This many old messages in a row, at a live stream's pace, mean a clock that was set back a little.
_RESTART_RUN = 8
_MOST_GROUPS = 256


class Verdict(enum.Enum):
    NEW = enum.auto()
    #: New values under the last stamp: a coarse or frozen clock.
    SAME_STAMP = enum.auto()
    #: Old, but the newest from its own publisher, which shares a joint with another.
    ASIDE = enum.auto()
    RESTART = enum.auto()
    DUPLICATE = enum.auto()
    RESEND = enum.auto()
    #: The newest to arrive, but its stand-in has gone out.
    COVERED = enum.auto()
    LATE = enum.auto()


class Order:
    """One timeline of stamps. Stamps and arrival times are whole nanoseconds."""

    def __init__(self, stamp: int, now: int) -> None:
        self.first = stamp
        #: The newest stamp that arrived, and when it first did.
        self.newest, self.newest_arrival = stamp, now
        #: The newest stamp that went out, which may be a stand-in's.
        self.sent = stamp
        self._fingerprint = b""
        self._repeating = False
        self._group: frozenset[object] = frozenset()
        self._newest_of_group: dict[frozenset[object], int] = {}
        self._run, self._run_stamp, self._run_start = 0, 0, 0

    def judge(
        self, stamp: int, now: int, fingerprint: bytes, group: frozenset[object], span: float
    ) -> Verdict:
        """`group` is what the message covers, such as its joints. `span` is a window in seconds."""
        if stamp > self.sent:
            return Verdict.NEW
        if group != self._group and stamp > self._newest_of_group.get(group, -1):
            return Verdict.ASIDE
        if stamp == self.newest and fingerprint == self._fingerprint and not self._repeating:
            waited = stamp == self.sent and now - self.newest_arrival >= _RESEND
            return Verdict.RESEND if waited else Verdict.DUPLICATE
        if stamp == self.sent:
            return Verdict.SAME_STAMP if stamp == self.newest else Verdict.NEW
        if stamp > self.newest:
            return Verdict.COVERED
        if not self._run or stamp < self._run_stamp:
            self._run, self._run_start = 0, now
        self._run, self._run_stamp = self._run + 1, stamp
        back = (self.newest - stamp) / NANOSECONDS
        far = back > max(span, 1.0) or (stamp <= self.first and back > span > 0)
        paced = now - self._run_start >= min(span * NANOSECONDS / 8, NANOSECONDS)
        return Verdict.RESTART if far or (self._run >= _RESTART_RUN and paced) else Verdict.LATE

    def accept(
        self, verdict: Verdict, stamp: int, now: int, fingerprint: bytes, group: frozenset[object]
    ) -> None:
        if len(self._newest_of_group) > _MOST_GROUPS:
            self._newest_of_group.clear()
        self._newest_of_group[group] = stamp
        if verdict is Verdict.ASIDE:
            return
        self._repeating = verdict is Verdict.SAME_STAMP
        if not self._repeating:
            self.newest, self.newest_arrival = stamp, now
        self.sent = max(self.sent, stamp)
        self._fingerprint, self._group, self._run = fingerprint, group, 0
