"""Chooses the readings to hide in a comparison: like the real losses, where there are some."""

from __future__ import annotations

import numpy as np

from cs_recovery.faults import Faults, FaultSettings
from cs_recovery.messages.codec import Mask
from cs_recovery.recordings.survey import EVENT_ROWS, Event, Frame, Survey

# Rarer losses are repeated up to this share, so that there is enough to score.
_LEAST_SHARE = 0.05
_CLEAN_SHARE = 0.3


class Hiding:
    def __init__(self, survey: Survey, faults: FaultSettings | None, seed: int) -> None:
        """With `faults`, those are used whatever the real losses are."""
        self._random = np.random.default_rng(seed)
        self._events = survey.events.items()
        self._share = max(survey.dropouts.share, _LEAST_SHARE)
        if faults is None and (self._events or any(frame.lost.any() for frame in survey.frames)):
            self.description, self._faults = "copies of the real losses", None
            return
        reason = "as asked" if faults else "for want of real losses"
        faults = faults or FaultSettings(dropout=_CLEAN_SHARE, seed=seed)
        pattern = faults.pattern
        if survey.frames and pattern.startswith("message"):  # No frame is ever invented.
            faults = FaultSettings(faults.dropout, seed=seed)
        if survey.frames and faults.pattern == "channels":
            pattern = "pixels"
        self.description = f"seeded losses of {pattern}, {reason}"
        self._faults = Faults(faults)

    def rows(self, shape: tuple[int, ...], anywhere: bool) -> Event:
        """Losses for (rows, channels). With `anywhere`, they move across the channels too."""
        lost, whole = np.zeros(shape, np.bool_), np.zeros(shape[0], np.bool_)
        if self._faults:
            for row in range(shape[0]):
                whole[row] = self._faults.loses_message()
                lost[row] = self._faults.lost_values(shape[1:])
        else:
            self._paste_events(Event(lost, whole), anywhere)
        lost[whole] = True
        lost[0] = whole[0] = False  # No method can fill a channel that it has never seen.
        return Event(lost, whole)

    def _paste_events(self, out: Event, anywhere: bool) -> None:
        events = [event for event in self._events if event.lost.shape[1] == out.lost.shape[1]]
        events = events or self._events
        damage = np.mean([event.lost.mean(axis=1).sum() for event in events])
        spacing = max(damage / self._share - np.mean([len(event.whole) for event in events]), 1)
        row, columns = 1, np.arange(out.lost.shape[1])
        while row < len(out.whole):
            lost, whole = events[self._random.integers(len(events))]
            rows = slice(row, row + len(whole))
            count = len(out.whole[rows])
            shift = self._random.integers(len(columns)) if anywhere else 0
            out.lost[rows] = lost[:count].take(columns + shift, axis=1, mode="wrap")
            out.whole[rows] = whole[:count]
            row += len(whole) + (len(whole) < EVENT_ROWS) * self._random.geometric(1 / spacing)

    def pixels(self, frame: Frame) -> Mask:
        if self._faults:
            return self._faults.lost_values(frame.lost.shape)
        return np.roll(frame.lost, tuple(self._random.integers(frame.lost.shape)), (0, 1))
