"""Repairs a topic as the node would have, with the times of logging as its clock."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from cs_recovery import images, signals
from cs_recovery.messages.marks import Marks
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.messages.stream import Stream
from cs_recovery.recordings.edits import Counts, Edits
from cs_recovery.recordings.topics import Reading, Topic


class Causal:
    """A topic's `Reader`, and its stream's `Sink`."""

    def __init__(
        self,
        topic: Topic,
        settings: StreamSettings,
        edits: Edits,
        counts: Counts,
        notes: list[str],
        drops: bool,
    ) -> None:
        """With `drops`, the duplicates and latecomers that the node drops leave the copy."""
        self._topic, self._edits, self._counts, self._drops = topic, edits, counts, drops

        def warn(text: str) -> None:
            if (note := f"{topic.name}: {text}") not in notes:
                notes.append(note)

        if settings.method not in (images.METHODS if topic.is_image else signals.METHODS):
            warn(f"{settings.method} is not a method for this type, so auto was used.")
            settings = replace(settings, method="auto")
        self._stream = Stream(topic.type_name, settings, self, warn, codec=topic.codec)
        self._reading: Reading
        self._now = 0
        self._passed = False

    def take(self, reading: Reading) -> None:
        self._reading, self._passed = reading, False
        self._wait_until(reading.time)
        self._now, self._stream.command = reading.time, reading.command
        self._stream.receive(reading.message, reading.time, reading.mask)
        self._counts.messages += 1
        if self._drops and not self._passed:
            self._counts.dropped += 1
            self._edits.drop(self._topic, reading)

    def finish(self, end: int) -> None:
        self._wait_until(end)

    def _wait_until(self, time: int) -> None:
        while (deadline := self._stream.deadline()) is not None and deadline < time:
            self._now = max(deadline, self._now)
            self._stream.stand_in_if_overdue(self._now)

    def publish(self, message: Any) -> None:
        """Nothing is waiting for it, so it is stored together with its marks."""

    def mark(self, message: Any, marks: Marks, stand_in: bool) -> None:
        reading, counts = self._reading, self._counts
        filled = int(np.count_nonzero(marks.filled))
        counts.filled_values += filled
        counts.missing_values += int(np.count_nonzero(marks.lost)) - filled
        if stand_in:
            counts.stand_ins += 1
            self._edits.add(self._topic, message, self._now, reading, marks.names, marks.filled)
            return
        self._passed = True
        if filled:  # For a sender that repeats itself, this is the earlier message again.
            repeat = message is not reading.message
            sent = reading._replace(message=message, data=None) if repeat else reading
            self._edits.replace(self._topic, sent, marks.names, marks.filled)
