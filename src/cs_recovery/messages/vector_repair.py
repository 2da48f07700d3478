"""Runs a codec and a recovery over one source, whose channels may change as it goes."""

from __future__ import annotations

import copy
import math
from collections import deque
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cs_recovery.messages.codec import Codec
from cs_recovery.messages.marks import Marks
from cs_recovery.signals import Recovered, SignalModel
from cs_recovery.signals.history import Floats
from cs_recovery.signals.recovery import MAX_CHANNELS

# Named channels that a source no longer sends are dropped once they outnumber the others by this.
_MOST_ABSENT = 256


class VectorRepairer:
    def __init__(
        self, codec: Codec, model: SignalModel | None, warn: Callable[[str], None]
    ) -> None:
        self._codec, self._model, self._warn = codec, model, warn
        self.max_gap = math.inf
        self._recovery: Any = None
        self._layout: Hashable = None
        #: The recovery's index of each named channel seen so far.
        self._channels: dict[str, int] = {}
        #: Where the message's channels lie among those. None if they are the same.
        self._places: NDArray[np.intp] | None = None
        self._recent: deque[tuple[Floats, float]] = deque(maxlen=codec.settings.window)
        self._deferred: tuple[float, Floats | None] | None = None

    def read(self, message: Any, mask: Any) -> bytes:
        self._values = self._codec.read(message)
        if len(self._values) > MAX_CHANNELS:
            raise ValueError(f"{len(self._values):,} channels; the limit is {MAX_CHANNELS:,}.")
        return self._values.tobytes()

    def repair(self, message: Any, t: float, command: Floats | None) -> None:
        self._lost = np.isnan(self._values)
        if not np.count_nonzero(self._lost):
            self._deferred = t, command  # Nothing to wait for.
            return
        out = self._recover(t, command)
        self._codec.write(message, out.values, out.filled, out.std)

    def stand_in(self, last: Any, t: float, command: Floats | None) -> Any:
        message = copy.deepcopy(last)
        self._values = np.full_like(self._codec.read(message), np.nan)
        if not len(self._values):
            return None
        self._lost = np.ones(len(self._values), np.bool_)
        out = self._recover(t, command, stand_in=True)
        self._codec.write(message, out.values, self._lost, out.std)
        return message if out.filled.any() else None

    def _recover(self, t: float, command: Floats | None, stand_in: bool = False) -> Recovered:
        if self._codec.layout != self._layout:
            self._adapt()
        recovery, places, values = self._recovery, self._places, self._values
        if places is not None:
            values = np.full(len(self._channels), np.nan)
            values[places] = self._values
        self._recent.append((values, t))
        recovery.max_gap = self.max_gap
        if stand_in and hasattr(recovery, "predict"):
            out = recovery.predict(t)
        else:
            try:
                out = recovery.fill(values, t, command)
            except ValueError as error:  # A bad command must not cost a good message.
                self._warn(f"Ignored the command: {error}")
                out = recovery.fill(values, t)
        self._out = out if places is None else Recovered(*(part[places] for part in out))
        return self._out

    def _adapt(self) -> None:
        names = self._codec.names
        if not names:
            self._recent.clear()
            self._channels, self._places = {}, None
            self._start_recovery(len(self._values), ())
        else:
            if not all(name in self._channels for name in names):
                self._add_channels(names)
            places = np.array([self._channels[name] for name in names], np.intp)
            same = np.array_equal(places, np.arange(len(self._channels)))
            self._places = None if same else places
        self._layout = self._codec.layout

    def _add_channels(self, names: tuple[str, ...]) -> None:
        if len(self._channels) > len(names) + _MOST_ABSENT:
            self._channels = {}
            self._recent.clear()
        everything = tuple(dict.fromkeys((*self._channels, *names)))
        self._start_recovery(len(everything), everything)
        self._channels = {name: index for index, name in enumerate(everything)}
        for values, t in self._recent:  # So that the older channels keep their history.
            self._recovery.fill(np.append(values, [np.nan] * (len(everything) - len(values))), t)

    def _start_recovery(self, channels: int, names: tuple[str, ...]) -> None:
        model = self._model
        try:
            if model is not None and model.names and names:
                model = model.for_channels(names)
            self._recovery = self._codec.recovery(self._recovery, channels, model)
        except ValueError as error:
            if model is None:
                raise
            self._warn(f"Running without the model. {error}")
            self._recovery = self._codec.recovery(self._recovery, channels, None)

    def finish(self) -> Marks:
        deferred, self._deferred = self._deferred, None
        if not len(self._values):
            return Marks((), self._lost, self._lost, self._values)
        if deferred:
            self._recover(*deferred)
        self._recovery.learn()
        out, gap = self._out, 0.0
        if not deferred:
            ages = (
                self._recovery.ages if self._places is None else self._recovery.ages[self._places]
            )
            gap = float(ages.max(initial=0.0, where=out.filled))
        return Marks(self._codec.names, self._lost, out.filled, out.std, gap)

    def reset(self) -> None:
        self._recent.clear()
        if self._recovery is not None:
            self._recovery.reset()

    def stale_channels(self) -> list[str]:
        if self._recovery is None:
            return []
        names = list(self._channels)
        return [names[i] if names else str(i) for i in np.flatnonzero(self._recovery.stale)]

    def error_ratio(self) -> float:
        return math.nan if self._recovery is None else self._recovery.error_ratio
