"""What every kind of recording offers: its channels, its entries, and an edited copy."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cs_recovery.messages.codec import Codec, Mask
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.signals.history import Floats

#: Told how many more bytes of the input have been read.
Progress = Callable[[int], object]


@dataclass(frozen=True, eq=False)
class Channel:
    """A topic as one file of the recording stores it."""

    number: int
    topic: str
    type_name: str
    #: "cdr", "ros1", or the name of one that is only copied.
    encoding: str = ""
    definition: str = ""

    def __post_init__(self) -> None:
        if self.type_name.count("/") == 1:  # ROS 1 has no `msg` in its names.
            object.__setattr__(self, "type_name", self.type_name.replace("/", "/msg/"))


#: A channel, the time of logging in nanoseconds, the data, and what else the format keeps with it.
Entry = tuple[Channel, int, Any, Any]
#: Turns the entries of one file, given with its index, into those of its copy.
Edit = Callable[[int, Iterable[Entry]], Iterator[Entry]]


class Translator(NamedTuple):
    """Between an entry's data and a message. `decode` raises ValueError for malformed data."""

    decode: Callable[[Any], Any]
    #: Takes a message and, if only its numbers have changed, the data that it was decoded from.
    encode: Callable[[Any, Any], Any]


class Recording:
    #: False where a message that the node would drop is kept all the same.
    can_drop = True
    path: Path
    #: The bytes that one pass reports to its `Progress`.
    size: int
    channels: list[Channel]
    #: How it was understood, where that involved a choice.
    notes: Sequence[str] = ()

    def parts(self, progress: Progress) -> Iterator[Iterator[Entry]]:
        """The entries of each file, as they are stored."""
        raise NotImplementedError

    def translator(self, channel: Channel) -> Translator:
        """Raises ValueError if the channel's messages cannot be read."""
        raise NotImplementedError

    def codec(self, channel: Channel, settings: StreamSettings) -> type[Codec] | None:
        """None for a type that is not a vector of channels."""
        raise NotImplementedError

    def time_of(self, nanoseconds: int) -> int | float:
        """An entry's time as the recording itself gives it."""
        return nanoseconds

    def copy(self, target: Path, edit: Edit, progress: Progress) -> None:
        raise NotImplementedError


def jumps_back(steps: Floats, window: int) -> Mask:
    """Which steps in time, in seconds, start a new run. A shorter one back is a latecomer."""
    usual = float(np.median(steps[steps > 0])) if (steps > 0).any() else 1.0
    return steps < -min(window * usual, 1.0)


def printable(text: object) -> str:
    """A user's text, with no control character left to act on a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
