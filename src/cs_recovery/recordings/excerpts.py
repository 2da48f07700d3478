"""A bounded, seeded sample of a recording of any length."""

from __future__ import annotations

import heapq
import random
from collections.abc import Callable, Hashable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from cs_recovery.messages.codec import Codec, Mask
from cs_recovery.recordings.timeline import Grid, Run, Sample, rows_that_fit, shape_of, to_grid
from cs_recovery.signals.history import Floats

T = TypeVar("T")


class Reservoir(Generic[T]):
    """Keeps a random choice of what it is offered, up to a total size."""

    def __init__(self, capacity: int) -> None:
        self._room, self._offers, self._threshold = capacity, 0, 0.0
        self._random = random.Random(0)
        self._kept: list[tuple[float, int, int, T]] = []

    def offer(self, size: int, make: Callable[[], T]) -> None:
        self._offers += 1
        if (luck := self._random.random()) < self._threshold:
            return
        heapq.heappush(self._kept, (luck, self._offers, size, make()))
        self._room -= size
        while self._room < 0 and len(self._kept) > 1:
            self._threshold, _, size, _ = heapq.heappop(self._kept)
            self._room += size

    def items(self) -> list[T]:
        """In the order in which they were offered."""
        return [kept[3] for kept in sorted(self._kept, key=lambda kept: kept[1])]


class Excerpt(NamedTuple):
    grid: Grid
    #: The first stamp, in nanoseconds.
    start: int
    layout: Hashable
    #: The rows of lost messages.
    whole: Mask
    #: The command applied before each row, if it is known.
    commands: list[Floats | None]
    max_gap: float


class Cutter:
    """Cuts one source into excerpts of at most `rows`, and offers them by their count of cells.

    A row counts as at least `least_width` cells, which bounds the rows of a narrow source.
    """

    def __init__(
        self, codec: type[Codec], reservoir: Reservoir[Excerpt], rows: int, least_width: int
    ) -> None:
        self._codec, self._reservoir = codec, reservoir
        self._rows, self._least_width = rows, least_width
        self._samples: list[Sample] = []
        self._max_gap = np.inf

    def take(self, run: Run) -> None:
        first = run.samples[0]
        if self._samples and not (run.continues and shape_of(first) == shape_of(self._samples[0])):
            self.finish()
        self._samples += run.samples
        self._max_gap = run.max_gap
        rows = rows_that_fit(first, self._rows)
        while len(self._samples) >= rows:
            self._offer(self._samples[:rows])
            del self._samples[:rows]

    def finish(self) -> None:
        self._offer(self._samples)
        self._samples = []

    def _offer(self, samples: list[Sample]) -> None:
        if len(samples) > 1 and len(samples[0].values):
            size = len(samples) * max(len(samples[0].values), self._least_width)
            self._reservoir.offer(size, lambda: self._excerpt(samples))

    def _excerpt(self, samples: list[Sample]) -> Excerpt:
        own = (self._codec.command(sample.reading.message) for sample in samples)
        commands = [
            sample.reading.command if command is None else command
            for sample, command in zip(samples, own, strict=True)
        ]
        whole = np.array([sample.following is not None for sample in samples])
        first = samples[0]
        return Excerpt(to_grid(samples), first.stamp, first.layout, whole, commands, self._max_gap)
