"""Repairs one source from the samples on both sides of each gap, a block at a time."""

from __future__ import annotations

import math

import numpy as np

from cs_recovery.messages.codec import Codec, Mask
from cs_recovery.messages.paths import NANOSECONDS, set_stamp, stamp_of
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.recordings.edits import Counts, Edits
from cs_recovery.recordings.timeline import Run, Sample, rows_that_fit, shape_of, to_grid
from cs_recovery.recordings.topics import Topic
from cs_recovery.signals import Recovered, offline_beams
from cs_recovery.signals.beams import Beams, RangeRecovery
from cs_recovery.signals.history import Floats
from cs_recovery.signals.offline import fill_gaps

_BLOCK_ROWS = 4096
_LEAST_CONTEXT, MAX_CONTEXT = 128, 8192


class ScanFiller:
    """The node decides which beams may be filled, and later scans improve its fills."""

    def __init__(self) -> None:
        self._live: RangeRecovery | None = None

    def fill(
        self,
        beams: Beams,
        times: Floats,
        scans: Floats,
        whole: Mask,
        rows: range,
        max_gap: float,
    ) -> Recovered:
        """Fill `rows`, which follow those of the last call. `whole` marks the lost messages."""
        if self._live is None or self._live.beams != beams:
            self._live = RangeRecovery(beams, self._live)
        live, live.max_gap = self._live, max_gap
        out = Recovered(scans.copy(), np.zeros(scans.shape, np.bool_), np.zeros(scans.shape))
        own = slice(rows.start, rows.stop)
        live.replay(times[own], whole[own], Recovered._make(part[own] for part in out))
        offline_beams.refine(beams, times, scans, out.values, out.filled, max_gap)
        return out


class LookAhead:
    def __init__(
        self, topic: Topic, settings: StreamSettings, edits: Edits, counts: Counts
    ) -> None:
        assert topic.codec is not None
        self._topic, self._edits, self._counts = topic, edits, counts
        # A codec writes into the message that it read last, so this one trails the timeline's.
        self._codec: Codec = topic.codec(settings)
        self._samples: list[Sample] = []
        #: How many of the samples are finished, and kept only as context.
        self._done = 0
        self._max_gap, self._window = math.inf, settings.window
        self._scans, self._origin = ScanFiller(), 0

    def take(self, run: Run) -> None:
        first = run.samples[0]
        if self._samples and not (run.continues and shape_of(first) == shape_of(self._samples[0])):
            self.finish()
        if not run.continues:
            self._scans, self._origin = ScanFiller(), first.stamp
        self._samples += run.samples
        self._max_gap = run.max_gap
        context = offline_beams.REACH + 1
        if not isinstance(first.layout, Beams):
            wanted = max(_LEAST_CONTEXT, 2 * run.max_gap / (run.period or 1.0))
            context = int(min(wanted, rows_that_fit(first, MAX_CONTEXT)))
        end = len(self._samples) - context
        if end - self._done >= max(rows_that_fit(first, _BLOCK_ROWS), context):
            self._repair(range(self._done, end))
            self._samples, self._done = self._samples[end - context :], context

    def finish(self) -> None:
        if self._samples:
            self._repair(range(self._done, len(self._samples)))
        self._samples, self._done = [], 0

    def _repair(self, rows: range) -> None:
        samples, counts = self._samples, self._counts
        grid, layout = to_grid(samples), samples[0].layout
        whole = np.array([sample.following is not None for sample in samples])
        if isinstance(layout, Beams):
            times = grid.times + (samples[0].stamp - self._origin) / NANOSECONDS
            out = self._scans.fill(layout, times, grid.values, whole, rows, self._max_gap)
        elif grid.times[-1] > 0:
            out = fill_gaps(grid.times, grid.values, self._max_gap)
        else:  # A driver that sends one stamp for ever: the window is counted in messages.
            out = fill_gaps(np.arange(float(len(samples))), grid.values, self._window - 0.5)
        filled = out.filled & grid.present
        changed = np.logical_or.reduce(filled, axis=1)
        missing = np.isnan(out.values) & grid.present & (changed | ~whole)[:, None]
        counts.filled_values += int(np.count_nonzero(filled[rows.start : rows.stop]))
        counts.missing_values += int(np.count_nonzero(missing[rows.start : rows.stop]))
        counts.messages += int((~whole)[rows.start : rows.stop].sum())
        for row, is_changed in zip(rows, changed[rows.start :].tolist(), strict=False):
            sample = samples[row]
            if sample.following is None and not isinstance(layout, Beams):  # Those need no past.
                self._codec.read(sample.reading.message)
            if is_changed:
                place = (row, grid.places[sample.layout]) if grid.places else row
                try:
                    self._write(sample, out.values[place], filled[place], out.std[place])
                except ValueError as error:
                    self._topic.reject(error)

    def _write(self, sample: Sample, values: Floats, filled: Mask, std: Floats) -> None:
        reading = sample.reading
        if sample.following is None:
            self._codec.write(reading.message, values, filled, std)
            self._edits.replace(self._topic, reading, sample.names, filled)
            return
        message = reading.translator.decode(reading.data)
        self._codec.write(message, values, np.ones(len(values), np.bool_), std)
        if stamp_of(message):
            set_stamp(message, sample.stamp)
        self._edits.add(self._topic, message, sample.time, sample.following, sample.names, filled)
        self._counts.stand_ins += 1
