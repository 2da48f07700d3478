"""Puts a topic's messages in order, source by source, with a place for each one that was lost."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple, Protocol

import numpy as np

from cs_recovery.messages.cadence import Cadence, find_period
from cs_recovery.messages.codec import Codec, Mask
from cs_recovery.messages.paths import NANOSECONDS, stamp_of
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.messages.stream import MAX_SOURCES
from cs_recovery.recordings.recording import jumps_back
from cs_recovery.recordings.topics import Reading, Topic
from cs_recovery.signals.history import Floats
from cs_recovery.signals.recovery import MAX_CHANNELS

_BLOCK_ROWS, _BLOCK_BYTES = 1024, 2 << 20
# Held back from each block, for a message that is logged late to find its place.
_HELD_BACK = 16
_INTERVALS, _LEAST_INTERVALS = 128, 8
#: A longer run of lost messages is an outage, whatever `max_gap` says.
MAX_STAND_INS = 1000
_NOTHING = np.zeros(0)


@dataclass(slots=True)
class Sample:
    #: For a lost message, the one before it.
    reading: Reading
    stamp: int
    values: Floats
    layout: Hashable
    names: tuple[str, ...]
    episode: Hashable
    #: For a lost message only: the one after it, and when it would have been logged.
    following: Reading | None = None
    time: int = 0


class Run(NamedTuple):
    """Consecutive samples of one source. Their channels are named, or else laid out alike."""

    samples: list[Sample]
    #: Seconds; 0 if unknown.
    period: float
    max_gap: float
    #: False after a jump in time or a new episode.
    continues: bool
    #: The lengths in seconds of the silences that were too long to stand in for.
    outages: list[float]


class Follower(Protocol):
    def take(self, run: Run) -> None: ...

    def finish(self) -> None: ...


class Grid(NamedTuple):
    """Samples as arrays of (rows, channels)."""

    #: Seconds since the first.
    times: Floats
    values: Floats
    names: tuple[str, ...]
    #: False where a message does not have the channel at all.
    present: Mask
    #: The columns of each layout. Empty if all samples have every column, in order.
    places: dict[Hashable, list[int]]


def to_grid(samples: list[Sample]) -> Grid:
    first = samples[0]
    times = np.array([sample.stamp - first.stamp for sample in samples]) / NANOSECONDS
    if all(sample.layout == first.layout for sample in samples):
        values = np.array([sample.values for sample in samples])
        return Grid(times, values, first.names, np.ones(values.shape, np.bool_), {})
    layouts = {sample.layout: sample.names for sample in samples}
    names = tuple(dict.fromkeys(name for own in layouts.values() for name in own))
    column = {name: index for index, name in enumerate(names)}
    places = {layout: [column[name] for name in own] for layout, own in layouts.items()}
    values = np.full((len(samples), len(names)), np.nan)
    present = np.zeros(values.shape, np.bool_)
    for row, sample in enumerate(samples):
        values[row, places[sample.layout]] = sample.values
        present[row, places[sample.layout]] = True
    return Grid(times, values, names, present, places)


def shape_of(sample: Sample) -> Hashable:
    """Samples with the same shape can share a grid."""
    return None if sample.names else (sample.layout,)


class _Source:
    def __init__(self, codec: Codec | None, settings: StreamSettings, follower: Follower) -> None:
        self._codec, self._settings, self._follower = codec, settings, follower
        self._waiting: list[Sample] = []
        self._last: Sample | None = None
        self._rows = 0
        self._intervals = _NOTHING
        self.last_time = 0

    def take(self, reading: Reading) -> None:
        codec, message, self.last_time = self._codec, reading.message, reading.time
        stamp = stamp_of(message) or reading.time
        if codec is None:
            light = reading._replace(data=b"", message=None, mask=None)
            sample = Sample(light, stamp, _NOTHING, None, (), None)
        else:
            values = codec.read(message)
            if len(values) > MAX_CHANNELS:
                raise ValueError(f"{len(values):,} channels; the limit is {MAX_CHANNELS:,}.")
            sample = Sample(
                reading, stamp, values, codec.layout, codec.names, codec.episode(message)
            )
        self._waiting.append(sample)
        if len(self._waiting) >= self._rows:
            self._rows = 2 * _HELD_BACK + rows_that_fit(sample, _BLOCK_ROWS)
            if len(self._waiting) >= self._rows:
                self._release(_HELD_BACK)

    def finish(self) -> None:
        self._release(0)
        self._follower.finish()

    def _release(self, held: int) -> None:
        samples = ([self._last] if self._last else []) + self._waiting
        if not samples:
            return
        steps = np.diff([sample.stamp for sample in samples]) / NANOSECONDS
        jumps = jumps_back(steps, self._settings.window)
        jumps |= np.array([a.episode != b.episode for a, b in pairwise(samples)], np.bool_)
        edges = [0, *(np.flatnonzero(jumps) + 1).tolist(), len(samples)]
        for start, end in pairwise(edges):
            episode = samples[start:end]
            continues = start == 0 and self._last is not None
            episode[continues:] = sorted(episode[continues:], key=lambda sample: sample.stamp)
            if continues and len(episode) > 1 and episode[1].stamp < episode[0].stamp:
                episode, continues = episode[1:], False
            kept = max(len(episode) - held, 1) if end == len(samples) else len(episode)
            self._send(episode, kept, continues)
            self._last, self._waiting = episode[kept - 1], episode[kept:]

    def _send(self, samples: list[Sample], count: int, continues: bool) -> None:
        """Pass on the first `count`. If it `continues`, the first has been passed on before."""
        intervals = np.diff([sample.stamp for sample in samples]) / NANOSECONDS
        period, lost = self._find_losses(intervals)
        span = (self._settings.window - 0.5) * period
        max_gap = self._settings.max_gap or span or np.inf
        placed: list[Sample] = []
        outages: list[float] = []
        start, rows = int(continues), rows_that_fit(samples[0], _BLOCK_ROWS)
        for i, skipped in [*(item for item in lost if item[0] < count - 1), (count - 1, 0)]:
            placed += samples[start : i + 1]
            start = i + 1
            if skipped and (intervals[i] > max_gap or skipped > MAX_STAND_INS):
                outages.append(float(intervals[i]))
            elif skipped and self._stands_in_after(samples[i]):
                placed += _between(samples[i], samples[i + 1], skipped)
            if len(placed) > 2 * rows or not skipped:
                for _, alike in groupby(placed, shape_of):
                    self._follower.take(Run(list(alike), period, max_gap, continues, outages))
                    continues, outages = True, []
                placed = []

    def _stands_in_after(self, sample: Sample) -> bool:
        expected = self._codec is None or self._codec.can_be_overdue(sample.reading.message)
        return expected and self._settings.stand_ins

    def _find_losses(self, intervals: Floats) -> tuple[float, list[tuple[int, int]]]:
        """The period, and the index of each interval that hides lost messages, with how many."""
        told, period, lost = self._settings.period, self._settings.period, []
        for piece in np.array_split(np.arange(len(intervals)), len(intervals) // _INTERVALS or 1):
            own = intervals[piece]
            recent = np.append(self._intervals, own[own > 0])
            recent = self._intervals = recent[-max(len(own), _INTERVALS) :]
            if not len(recent):
                continue
            period, jitter = (told, max(told - recent.min(), 0.0)) if told else find_period(recent)
            if len(recent) < _LEAST_INTERVALS and not told:
                continue
            cadence = Cadence(period)
            cadence.observe(0.0, 0.0)
            cadence.jitter = jitter
            for i in piece[own > 1.5 * period].tolist():
                # Messages that were held up come in a bunch afterwards, and were not lost.
                end = i + 1
                while end < len(intervals) and intervals[end] < 0.5 * period:
                    end += 1
                late = float(intervals[i:end].sum()) - (end - i - 1) * period
                if skipped := cadence.skipped(late):
                    lost.append((i, skipped))
        return period, lost


def rows_that_fit(sample: Sample, most: int) -> int:
    """How many samples like this one to hold at a time."""
    size = len(sample.reading.data) + sample.values.nbytes + 1
    return max(min(most, most * (_BLOCK_BYTES // _BLOCK_ROWS) // size), 8)


def _between(before: Sample, after: Sample, count: int) -> Iterator[Sample]:
    nothing, logged = np.full(len(before.values), np.nan), before.reading.time
    for k in range(1, count + 1):
        stamp = before.stamp + (after.stamp - before.stamp) * k // (count + 1)
        time = logged + (after.reading.time - logged) * k // (count + 1)
        shape = before.layout, before.names, before.episode
        yield Sample(before.reading, stamp, nothing, *shape, after.reading, time)


class Timeline:
    """A topic's `Reader`. Each source gets a follower of its own."""

    def __init__(
        self, topic: Topic, settings: StreamSettings, follower: Callable[[], Follower]
    ) -> None:
        self._codec, self._settings, self._follower = topic.codec, settings, follower
        self._keys = (topic.codec or Codec).source_keys
        self._sources: list[_Source] = []
        self._by_key: dict[Hashable, _Source] = {}

    def take(self, reading: Reading) -> None:
        keys = self._keys(reading.message)
        source = self._by_key.get(keys)
        if source is None:
            known = (self._by_key[key] for key in keys if key in self._by_key)
            source = next(known, None) or self._new_source()
            self._by_key.update(dict.fromkeys((*keys, keys), source))
        source.take(reading)

    def _new_source(self) -> _Source:
        if len(self._sources) >= MAX_SOURCES:
            oldest = min(self._sources, key=lambda source: source.last_time)
            oldest.finish()
            self._sources.remove(oldest)
            self._by_key = {key: s for key, s in self._by_key.items() if s is not oldest}
        codec = self._codec(self._settings) if self._codec else None
        self._sources.append(_Source(codec, self._settings, self._follower()))
        return self._sources[-1]

    def finish(self, end: int) -> None:
        for source in self._sources:
            source.finish()
