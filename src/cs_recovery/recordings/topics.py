"""Chooses a recording's topics, and hands each one's messages to its reader."""

from __future__ import annotations

import gc
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from tqdm import tqdm

from cs_recovery.messages.codec import Codec
from cs_recovery.messages.fields import FieldsCodec
from cs_recovery.messages.paths import stamp_of
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.messages.table import IMAGE
from cs_recovery.recordings import bag
from cs_recovery.recordings.recording import Channel, Progress, Recording, Translator, printable
from cs_recovery.recordings.rows import Rows
from cs_recovery.settings import refuse_unknown
from cs_recovery.signals.history import Floats

_MASK = "/mask"
_FRAMES_WAITING = 4
# A topic that was asked for is given up once its first messages, this many, are all malformed.
_PATIENCE = 1000


@dataclass(frozen=True)
class Choices:
    """What the user asked for. It is the same for every input."""

    settings: StreamSettings = field(default_factory=StreamSettings)
    #: Empty for every topic.
    topics: tuple[str, ...] = ()
    command_topic: str = ""
    time_column: str = ""
    #: None to find them from the rows.
    source_columns: tuple[str, ...] | None = None
    show_progress: bool = False


@dataclass
class Topic:
    name: str
    type_name: str
    #: None for an image, and for a topic that is not decoded.
    codec: type[Codec] | None
    is_image: bool
    #: Why it is not decoded.
    reason: str = ""
    accepted: int = 0
    malformed: int = 0
    first_error: str = ""

    def reject(self, error: ValueError) -> None:
        self.malformed += 1
        self.first_error = self.first_error or str(error)

    def refuse_if_unreadable(self) -> None:
        if self.malformed and not self.accepted:
            raise ValueError(f"No message of {self.name} can be read. {self.first_error}")


class Reading(NamedTuple):
    channel: Channel
    #: Which file it is in, and which entry of that file it is.
    part: int
    position: int
    time: int
    data: Any
    #: None for a topic that is not decoded.
    message: Any
    translator: Translator
    command: Floats | None
    mask: Any = None


class Reader(Protocol):
    def take(self, reading: Reading) -> None:
        """Raises ValueError for a malformed message."""

    def finish(self, end: int) -> None:
        """The recording's last entry was logged at `end`."""


_UNDECODED = Translator(lambda data: None, lambda message, original: original)


@contextmanager
def open_recording(
    path: Path, choices: Choices, scratch: Path | None = None
) -> Iterator[Recording]:
    if bag.is_bag(path):
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            yield bag.Bag(path, Path(folder))
    else:
        yield Rows(path, choices.settings, choices.time_column, choices.source_columns)


@contextmanager
def progress_bar(recording: Recording, choices: Choices, passes: int = 1) -> Iterator[Progress]:
    with tqdm(
        desc=printable(recording.path.name),
        total=passes * recording.size,
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
        leave=False,
        disable=None if choices.show_progress else True,
    ) as bar:
        yield bar.update


def choose_topics(recording: Recording, choices: Choices) -> dict[Channel, Topic]:
    """The topic of each chosen channel. One that was asked for by name must be readable."""
    names = {channel.topic: channel.type_name for channel in recording.channels}
    wanted = (*choices.topics, *filter(None, [choices.command_topic]))
    refuse_unknown(wanted, names, f"topic in {recording.path}:")
    topics: dict[tuple[str, str], Topic] = {}
    chosen = {}
    for channel in recording.channels:
        name, kind = channel.topic, channel.type_name
        if choices.topics and name not in choices.topics:
            continue
        if (name, kind) not in topics:
            is_image = kind == IMAGE
            codec = None if is_image else recording.codec(channel, choices.settings)
            reason = "" if codec or is_image else "its type is not built in; name its --fields"
            if is_image and name.endswith(_MASK) and names.get(name.removesuffix(_MASK)) == IMAGE:
                reason = "it is the mask of another topic"
            topics[name, kind] = Topic(name, kind, codec, is_image, reason)
        topic = chosen[channel] = topics[name, kind]
        if not topic.reason:
            try:
                recording.translator(channel)
            except ValueError as error:
                topic.reason = str(error)
        if topic.reason:
            topic.codec, topic.is_image = None, False
            if choices.topics:
                raise ValueError(f"{name} in {recording.path} cannot be read: {topic.reason}.")
    return chosen


class _Masked:
    """Pairs each frame with the mask that has its stamp, whichever was logged first."""

    def __init__(self, topic: Topic, reader: Reader) -> None:
        self._topic, self._reader = topic, reader
        self._frames: deque[Reading] = deque()
        self.masks: deque[Any] = deque(maxlen=3 * _FRAMES_WAITING)

    def take(self, reading: Reading) -> None:
        self._frames.append(reading)
        if len(self._frames) > _FRAMES_WAITING:
            self._release()

    def _release(self) -> None:
        frame = self._frames.popleft()
        stamp = stamp_of(frame.message)
        mask = next((mask for mask in reversed(self.masks) if stamp_of(mask) == stamp), None)
        try:
            self._reader.take(frame._replace(mask=mask))
        except ValueError as error:
            self._topic.reject(error)

    def finish(self, end: int) -> None:
        while self._frames:
            self._release()
        self._reader.finish(end)


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Messages wait by the thousand and form no cycles. Searching them costs a tenth of a pass."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@contextmanager
def _explaining_absent_fields() -> Iterator[None]:
    """A bag may give a standard name to a definition of its own."""
    try:
        yield
    except AttributeError as error:
        if not (kind := getattr(error.obj, "__msgtype__", None)):
            raise
        raise ValueError(
            f"The bag's definition of {kind} lacks the standard field {error.name!r}. Choose "
            "other topics with --topic, or give this one's --fields."
        ) from error


@_rare_collections()
@_explaining_absent_fields()
def read_topics(
    recording: Recording,
    topics: dict[Channel, Topic],
    choices: Choices,
    reader_for: Callable[[Topic], Reader | None],
    progress: Progress,
) -> None:
    """One pass over the recording."""
    readers: dict[tuple[str, str], Reader | None] = {}
    masked: dict[str, _Masked] = {}
    routes = {}
    names = {channel.topic for channel in recording.channels if channel.type_name == IMAGE}
    for channel, topic in topics.items():
        key = topic.name, topic.type_name
        if key not in readers:
            readers[key] = reader = reader_for(topic)
            if reader and topic.is_image and topic.name + _MASK in names:
                readers[key] = masked[topic.name + _MASK] = _Masked(topic, reader)
        if reader := readers[key]:
            translator = _UNDECODED if topic.reason else recording.translator(channel)
            routes[channel] = topic, reader.take, translator
    helpers = {
        channel: recording.translator(channel).decode
        for channel in recording.channels
        if channel.topic == choices.command_topic or channel.topic in masked
    }
    commands = {
        channel: (recording.codec(channel, StreamSettings()) or FieldsCodec)(StreamSettings())
        for channel in helpers
        if channel.topic == choices.command_topic
    }
    command, end = None, 0
    for part, entries in enumerate(recording.parts(progress)):
        for position, (channel, time, data, _) in enumerate(entries):
            if time > end or not position:
                end = time
            if channel in helpers:
                try:
                    message = helpers[channel](data)
                    if channel in commands:
                        command = commands[channel].read(message)
                    else:
                        masked[channel.topic].masks.append(message)
                except ValueError:
                    pass  # The node, too, goes on without it.
            if channel in routes:
                topic, take, translator = routes[channel]
                try:
                    message = translator.decode(data)
                    take(Reading(channel, part, position, time, data, message, translator, command))
                    topic.accepted += 1
                except ValueError as error:
                    topic.reject(error)
                    if choices.topics and topic.malformed >= _PATIENCE:
                        topic.refuse_if_unreadable()
    for reader in filter(None, readers.values()):
        reader.finish(end)
    for topic in topics.values() if choices.topics else ():
        topic.refuse_if_unreadable()
