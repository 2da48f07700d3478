"""The changes to a recording, kept on disk between finding them and writing the copy.

Topics look ahead by different times. Two passes keep one from holding the others in memory.
"""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from cs_recovery.messages.codec import Mask
from cs_recovery.messages.paths import stamp_of
from cs_recovery.recordings.recording import Channel, Entry, Recording
from cs_recovery.recordings.sqlite import scratch_database
from cs_recovery.recordings.topics import Reading, Topic

_BATCH_BYTES = 1 << 20
_NEVER: Any = (1 << 64, 1 << 64)


@dataclass
class Counts:
    """What was done to one topic."""

    messages: int = 0
    filled_values: int = 0
    missing_values: int = 0
    stand_ins: int = 0
    dropped: int = 0


@lru_cache(maxsize=256)
def _quoted(names: tuple[str, ...]) -> list[str]:
    return list(map(json.dumps, names))


class Edits:
    """Takes each change once, for the copy and for the record of what was filled."""

    def __init__(self, recording: Recording, database: Any, record: TextIO) -> None:
        self._recording, self._database, self._record = recording, database, record
        self._channels: dict[Channel, int] = {}
        self._replaced: list[tuple[Any, ...]] = []
        self._added: list[tuple[Any, ...]] = []
        self._waiting = 0
        self._quote = lru_cache(maxsize=None)(json.dumps)
        database.executescript(
            "CREATE TABLE replaced (part, position, data);"
            "CREATE INDEX by_position ON replaced (part, position);"
            "CREATE TABLE added (part, time, position, channel, data);"
            "CREATE INDEX by_time ON added (part, time, position);"
        )

    def replace(self, topic: Topic, reading: Reading, names: tuple[str, ...], filled: Mask) -> None:
        """Store the reading's message, which has been filled, in place of its entry."""
        data = reading.translator.encode(reading.message, reading.data)
        self._replaced.append((reading.part, reading.position, data))
        self._note(topic, reading.time, reading.message, "filled", names, filled, len(data))

    def add(
        self,
        topic: Topic,
        message: Any,
        time: int,
        before: Reading,
        names: tuple[str, ...],
        filled: Mask,
    ) -> None:
        """Store a stand-in, logged at `time` in the file and on the channel of `before`."""
        data = before.translator.encode(message, None)
        number = self._channels.setdefault(before.channel, len(self._channels))
        self._added.append((before.part, time, before.position, number, data))
        self._note(topic, time, message, "stand-in", names, filled, len(data))

    def drop(self, topic: Topic, reading: Reading) -> None:
        self._replaced.append((reading.part, reading.position, None))
        self._note(topic, reading.time, reading.message, "dropped", (), np.zeros(0, np.bool_), 64)

    def _note(
        self,
        topic: Topic,
        time: int,
        message: Any,
        action: str,
        names: tuple[str, ...],
        filled: Mask,
        size: int,
    ) -> None:
        if topic.is_image:
            what = f'"pixels": "{base64.b64encode(np.packbits(filled).tobytes()).decode()}"'
        elif names:
            what = f'"channels": [{", ".join(compress(_quoted(names), filled.tobytes()))}]'
        else:
            what = f'"channels": {filled.nonzero()[0].tolist()}'
        time_of, stamp = self._recording.time_of, stamp_of(message)
        self._record.write(
            f'{{"topic": {self._quote(topic.name)}, "time": {time_of(time)}, '
            f'"stamp": {time_of(stamp) if stamp else "null"}, "action": "{action}", {what}}}\n'
        )
        self._waiting += size
        if self._waiting > _BATCH_BYTES:
            self._store()

    def _store(self) -> None:
        self._database.executemany("INSERT INTO replaced VALUES (?, ?, ?)", self._replaced)
        self._database.executemany("INSERT INTO added VALUES (?, ?, ?, ?, ?)", self._added)
        self._replaced, self._added, self._waiting = [], [], 0

    def apply(self, part: int, entries: Iterable[Entry]) -> Iterator[Entry]:
        self._store()
        channels, query = list(self._channels), self._database.execute
        replaced = query("SELECT position, data FROM replaced WHERE part = ? ORDER BY 1", [part])
        added = query(
            "SELECT time, position, channel, data FROM added WHERE part = ? ORDER BY 1, 2, rowid",
            [part],
        )
        replacement, addition = next(replaced, _NEVER), next(added, _NEVER)
        for position, entry in enumerate(entries):
            while addition[0] <= entry[1] and addition[:2] <= (entry[1], position):
                yield channels[addition[2]], addition[0], addition[3], None
                addition = next(added, _NEVER)
            if position != replacement[0]:
                yield entry
                continue
            if replacement[1] is not None:
                yield entry[0], entry[1], replacement[1], entry[3]
            replacement = next(replaced, _NEVER)
        while addition is not _NEVER:
            yield channels[addition[2]], addition[0], addition[3], None
            addition = next(added, _NEVER)


@contextmanager
def open_edits(recording: Recording, database: Path, record: Path) -> Iterator[Edits]:
    with closing(scratch_database(database)) as store, record.open("w", encoding="ascii") as file:
        yield Edits(recording, store, file)
