"""One topic's recovery, with no ROS in it: messages and their arrival times go in."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from pathlib import Path
from typing import Any

from cs_recovery import signals
from cs_recovery.messages.cadence import Cadence
from cs_recovery.messages.codec import Codec
from cs_recovery.messages.image_repair import FrameSource, ImageRepairer, image_recovery
from cs_recovery.messages.marks import Repairer
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.messages.statistics import Statistics
from cs_recovery.messages.table import IMAGE, codec_for
from cs_recovery.messages.track import Sink, Track
from cs_recovery.messages.vector_repair import VectorRepairer
from cs_recovery.signals import SignalModel, SignalRecovery, beams
from cs_recovery.signals.history import Floats

MAX_SOURCES = 64
_MAX_KEYS = 100_000
# What a field of an unforeseen shape or size can raise, in a codec or in rclpy's setters.
_MISFITS = (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError)


def load_model(settings: StreamSettings) -> SignalModel | None:
    return SignalModel.load(Path(settings.model).expanduser()) if settings.model else None


def warm_up_signals(settings: StreamSettings) -> None:
    """Compile the method, and refuse settings that it cannot work with."""
    SignalRecovery(1, settings.method, settings.window)
    beams.warm_up()


class Stream:
    """Repairs messages in place and hands them to `sink`. Times are whole nanoseconds."""

    def __init__(
        self,
        type_name: str,
        settings: StreamSettings,
        sink: Sink,
        warn: Callable[[str], None] = lambda text: None,
        codec: type[Codec] | None = None,
    ) -> None:
        """`codec` is for samples that are not ROS messages, such as the rows of a table."""
        self.type_name, self._given_codec = type_name, codec
        self.statistics = Statistics()
        #: The command that the robot is following, if it is known.
        self.command: Floats | None = None
        self.tracks: list[Track] = []
        self._sink, self._warn = sink, warn
        self._codec: type[Codec]
        self._by_key: dict[Hashable, Track] = {}
        self._now = 0
        self._start(settings)

    def _start(self, settings: StreamSettings) -> None:
        if self.type_name == IMAGE:
            image_recovery(settings, depth=False).warm_up()
            self._codec, self._model = FrameSource, None
        else:
            if settings.method not in signals.METHODS:
                raise ValueError(
                    f"Method {settings.method} is for images, and this is {self.type_name}. "
                    f"Choose from: {', '.join(signals.METHODS)}."
                )
            warm_up_signals(settings)
            codec = self._given_codec or codec_for(self.type_name, settings)
            self._codec, self._model = codec, load_model(settings)
        self.settings = settings
        self.tracks.clear()
        self._by_key.clear()

    def configure(self, settings: StreamSettings) -> None:
        """Change the settings. What was learned is kept if only the timing changes."""
        old = self.settings
        timing = {name: getattr(old, name) for name in ("stand_ins", "period", "patience")}
        if self.type_name != IMAGE:
            timing["max_gap"] = old.max_gap
        if repr(replace(settings, **timing)) != repr(old):  # By repr, since NaN != NaN.
            self._start(settings)
        self.settings = settings
        for track in self.tracks:
            track.settings = settings
            if (settings.period, settings.patience) != (old.period, old.patience):
                track.cadence = Cadence(settings.period, settings.patience)
            track.repairer.max_gap = track.max_gap

    def receive(self, message: Any, now: int, mask: Any = None, overloaded: bool = False) -> None:
        """Raises ValueError, and sends nothing, if the message is malformed.

        While `overloaded`, losses are from our own queue, and standing in for them would add more.
        """
        self._follow_clock(now)
        self.statistics.received += 1
        self.statistics.overloaded += overloaded
        try:
            keys = self._codec.source_keys(message)
            track = self._track(keys)
            track.receive(message, now, frozenset(keys), self.command, mask, not overloaded)
        except (ValueError, *_MISFITS) as error:
            self.statistics.malformed += 1
            if isinstance(error, ValueError):
                raise
            raise ValueError(f"It does not fit {self.type_name}: {error!r}.") from error

    def _track(self, keys: tuple[Hashable, ...]) -> Track:
        track = self._by_key.get(keys)
        if track is None:
            known = list(dict.fromkeys(self._by_key[key] for key in keys if key in self._by_key))
            track = known[0] if known else self._new_track()
            for other in known[1:]:  # It would stand in for joints that now arrive elsewhere.
                self._retire(other)
            if len(self._by_key) > _MAX_KEYS:
                self._by_key = {t_key: t for t_key, t in self._by_key.items() if t is not track}
            self._by_key.update(dict.fromkeys((*keys, keys), track))
        return track

    def _retire(self, track: Track) -> None:
        self.tracks.remove(track)
        self._by_key = {key: other for key, other in self._by_key.items() if other is not track}

    def _new_track(self) -> Track:
        if len(self.tracks) >= MAX_SOURCES:
            self._retire(min(self.tracks, key=lambda track: track.last_arrival))
        repairer: Repairer
        if self.type_name == IMAGE:
            repairer = ImageRepairer(self.settings)
        else:
            repairer = VectorRepairer(self._codec(self.settings), self._model, self._warn)
        self.tracks.append(Track(self._codec, repairer, self.settings, self._sink, self.statistics))
        return self.tracks[-1]

    def _follow_clock(self, now: int) -> None:
        if now < self._now:
            self.statistics.restarts += 1
            self.reset()
            for track in self.tracks:
                track.last_arrival = now
        self._now = now

    def reset(self) -> None:
        """Forget the history and keep what was learned."""
        for track in self.tracks:
            track.reset()

    def deadline(self) -> int | None:
        """When `stand_in_if_overdue` next has something to do, unless a message comes first."""
        return min(filter(None, (track.deadline() for track in self.tracks)), default=None)

    def stand_in_if_overdue(self, now: int) -> None:
        self._follow_clock(now)
        for track in self.tracks:
            try:
                track.stand_in_if_overdue(now, self.command)
            except (ValueError, *_MISFITS) as error:
                track.reset()
                self._warn(f"Made no stand-in: {error!r}.")

    def stale_channels(self, now: int) -> list[str]:
        """Channels that have been seen, but are no longer filled."""
        return [name for track in self.tracks for name in track.stale_channels(now)]

    def error_ratio(self) -> float:
        """The running error over that of holding, for the source on which it is worst."""
        ratios = (track.repairer.error_ratio() for track in self.tracks)
        return max((ratio for ratio in ratios if not math.isnan(ratio)), default=math.nan)
