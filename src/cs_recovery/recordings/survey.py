"""Describes the real dropouts of one topic, and keeps a sample of its data and of its losses."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cs_recovery.messages import image
from cs_recovery.messages.codec import Mask
from cs_recovery.messages.paths import NANOSECONDS, stamp_of
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.recordings.excerpts import Cutter, Excerpt, Reservoir
from cs_recovery.recordings.timeline import Run, Sample, Timeline, to_grid
from cs_recovery.recordings.topics import Reading, Topic
from cs_recovery.signals.beams import Beams

#: A longer stretch of damaged messages is cut into events of this length.
EVENT_ROWS = 64
_EVENT_CELLS = 1 << 20
_ROWS, _WIDTH, _EXCERPT_ROWS = 4000, 48, 1000
_FRAME_PIXELS, _MOST_FRAMES = 2_000_000, 12


class Event(NamedTuple):
    """Consecutive damaged messages."""

    lost: Mask
    #: The rows of messages that were lost whole.
    whole: Mask


class Frame(NamedTuple):
    pixels: NDArray
    lost: Mask
    seconds: float
    encoding: str


@dataclass
class Dropouts:
    messages: int = 0
    period: float = 0.0
    lost_messages: int = 0
    #: Silences longer than `max_gap`.
    outages: int = 0
    #: Of the messages that arrived.
    values: int = 0
    #: Missing within `max_gap` of a reading, and missing for longer or from the start.
    lost_values: int = 0
    absent_values: int = 0
    gaps: int = 0
    gap_samples: int = 0
    longest_gap: float = 0.0

    @property
    def share(self) -> float:
        """Of all that should have come, how much was lost in gaps that can be filled."""
        arrived = self.messages / max(self.messages + self.lost_messages, 1)
        return 1 - arrived * (1 - self.lost_values / max(self.values - self.absent_values, 1))


class Survey:
    """A topic's `Reader`."""

    def __init__(self, topic: Topic, settings: StreamSettings) -> None:
        self.topic, self._settings = topic, settings
        self.dropouts = Dropouts()
        self.excerpts: Reservoir[Excerpt] = Reservoir(_ROWS * _WIDTH)
        self.events: Reservoir[Event] = Reservoir(_EVENT_CELLS)
        #: The first frames of an image topic; of several planes, the first.
        self.frames: list[Frame] = []
        self._timeline = Timeline(topic, replace(settings, stand_ins=True), lambda: _Source(self))

    def take(self, reading: Reading) -> None:
        if self.topic.is_image:
            self._take_frame(reading)
        self._timeline.take(reading)

    def _take_frame(self, reading: Reading) -> None:
        message = reading.message
        planes = image.planes(message)
        lost = image.lost_pixels(message, planes, self._settings.missing_value, reading.mask)
        self.dropouts.values += lost.size
        self.dropouts.lost_values += int(np.count_nonzero(lost))
        pixels = planes[0].pixels
        alike = not self.frames or self.frames[0].pixels.shape == pixels.shape
        if alike and len(self.frames) < min(max(_FRAME_PIXELS // lost.size, 2), _MOST_FRAMES):
            native = pixels.astype(pixels.dtype.newbyteorder("="))
            seconds = (stamp_of(message) or reading.time) / NANOSECONDS
            self.frames.append(Frame(native, planes[0].share_of(lost), seconds, message.encoding))

    def finish(self, end: int) -> None:
        self._timeline.finish(end)


class _Source:
    def __init__(self, survey: Survey) -> None:
        self._survey, codec = survey, survey.topic.codec
        self._cutter = Cutter(codec, survey.excerpts, _EXCERPT_ROWS, _WIDTH) if codec else None
        self._beams: Beams | None = None
        self._columns: Hashable = None

    def take(self, run: Run) -> None:
        dropouts = self._survey.dropouts
        whole = np.array([sample.following is not None for sample in run.samples])
        dropouts.lost_messages += int(whole.sum())
        dropouts.messages += int((~whole).sum())
        dropouts.period = run.period or dropouts.period
        dropouts.outages += len(run.outages)
        dropouts.longest_gap = max([dropouts.longest_gap, *run.outages])
        if isinstance(run.samples[0].layout, Beams):
            run = run._replace(samples=[self._on_first_beams(sample) for sample in run.samples])
        lost = self._count_gaps(run, whole)
        if self._cutter:
            self._cutter.take(run)
            self._offer_events(lost, whole)

    def finish(self) -> None:
        if self._cutter:
            self._cutter.finish()

    def _on_first_beams(self, sample: Sample) -> Sample:
        """Some scanners change their count of beams from scan to scan."""
        assert isinstance(sample.layout, Beams)
        beams = self._beams = self._beams or sample.layout
        if sample.layout == beams or not len(sample.values):
            return sample
        places = np.linspace(0, len(sample.values) - 1, beams.size).round().astype(np.intp)
        return replace(sample, values=sample.values[places], layout=beams)

    def _count_gaps(self, run: Run, whole: Mask) -> Mask:
        """Returns the values that were lost within `max_gap` of a reading."""
        dropouts, grid, first = self._survey.dropouts, to_grid(run.samples), run.samples[0]
        missing = np.isnan(grid.values) & grid.present if self._cutter else whole[:, None]
        columns = grid.names or first.layout, missing.shape[1]
        if columns != self._columns or not run.continues:
            self._columns, self._origin = columns, first.stamp
            self._last = np.full(missing.shape[1], -np.inf)
            self._in_gap = np.zeros(missing.shape[1], np.bool_)
        times = grid.times[:, None] + (first.stamp - self._origin) / NANOSECONDS
        last = np.maximum.accumulate(np.vstack([self._last, np.where(missing, -np.inf, times)]))
        ages = times - last[:-1]
        lost = missing & (ages <= min(run.max_gap, np.finfo(float).max))
        after_gap = np.vstack([self._in_gap, missing[:-1]])
        closed = ages[after_gap & ~missing & np.isfinite(ages)]
        self._last, self._in_gap = last[-1], missing[-1]
        dropouts.gaps += int((lost & ~after_gap).sum())
        dropouts.gap_samples += int(lost.sum())
        dropouts.longest_gap = float(closed.max(initial=dropouts.longest_gap))
        if self._cutter:
            dropouts.values += int(grid.present[~whole].sum())
            dropouts.lost_values += int(lost[~whole].sum())
            dropouts.absent_values += int((missing & ~lost)[~whole].sum())
        return lost

    def _offer_events(self, lost: Mask, whole: Mask) -> None:
        edges = np.flatnonzero(np.diff(lost.any(axis=1), prepend=False, append=False))
        for first, end in edges.reshape(-1, 2).tolist():
            for start in range(first, end, EVENT_ROWS):
                rows = slice(start, min(start + EVENT_ROWS, end))
                size = (rows.stop - start) * lost.shape[1] + 1000  # With what holds them.
                self._survey.events.offer(size, partial(_event, lost, whole, rows))


def _event(lost: Mask, whole: Mask, rows: slice) -> Event:
    return Event(lost[rows].copy(), whole[rows].copy())
