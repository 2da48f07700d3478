"""A CSV file as a recording of one topic: each row is a message, and each column a channel."""

from __future__ import annotations

import codecs
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from cs_recovery.messages.codec import Codec, Mask
from cs_recovery.messages.paths import set_stamp, stamp_of
from cs_recovery.messages.rotation import Rotation
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.recordings.recording import Channel, Edit, Entry, Progress, Recording, Translator
from cs_recovery.recordings.row_clock import RowClock
from cs_recovery.recordings.table import Table
from cs_recovery.settings import refuse_unknown
from cs_recovery.signals.history import Floats

TOPIC, TYPE_NAME = "table", "CSV"
_SAMPLE_ROWS = 500
_EMPTY_ROWS = "Rows of empty cells were skipped. If they are lost samples, write NaN in them."
_QUATERNION = re.compile(r"(.*(?:^q|[\W_]q|quat|quaternion|orientation|rotation)[\W_]?)w", re.I)


@dataclass
class _Message:
    header: Any
    names: tuple[str, ...]
    values: Floats
    text: str
    #: The time that the text shows, and the channels whose cells are out of date.
    shown: int
    changed: Mask | None = None


class RowCodec(Codec):
    """Columns such as qx, qy, qz and qw are a quaternion."""

    def read(self, message: _Message) -> Floats:
        if not self.names:
            names = self.layout = self.names = message.names
            folded = [name.lower() for name in names]
            stems = (found[1] for name in folded if (found := _QUATERNION.fullmatch(name)))
            self._rotations = [
                Rotation([folded.index(stem + axis) for axis in "xyzw"])
                for stem in stems
                if all(stem + axis in folded for axis in "xyz")
            ]
        values = self._numbers(message.values)
        for rotation in self._rotations:
            rotation.align(numbers := values.tolist())
            values = np.array(numbers)
        return values

    def write(self, message: Any, values: Floats, where: Mask, std: Floats | None = None) -> None:
        numbers = values.tolist()
        for rotation in self._rotations:
            rotation.restore(numbers, where.tolist())
        message.values, message.changed = np.where(where, numbers, message.values), where


class Rows(Recording):
    can_drop = False

    def __init__(
        self, path: Path, time_column: str, period: float, wanted: tuple[str, ...]
    ) -> None:
        self.path, self.size = path, path.stat().st_size
        self.channels = [Channel(0, TOPIC, TYPE_NAME)]
        table = self._table = Table(path)
        sample = list(islice(table.data_rows(), _SAMPLE_ROWS))
        self._clock = RowClock(table, sample, time_column, period)
        self.time_of = self._clock.time_of  # type: ignore[method-assign]
        names = table.names
        columns = [i for i in table.numeric if i != self._clock.column]
        refuse_unknown(wanted, (names[i] for i in columns), f"column of numbers in {path}:")
        self._columns = [
            i
            for i in columns
            # A column with no name and no numbers comes from a separator at the end of each line.
            if (names[i] in wanted or not wanted)
            and (any(table.header[i : i + 1]) or any("".join(r[i : i + 1]) for _, r in sample))
        ]
        if not self._columns:
            raise ValueError(f"{path} has no column of numbers besides its times.")
        self._names = tuple(names[i] for i in self._columns)
        clock = self._clock
        self.notes = [
            f"No column of times was found, so rows are {period or 1:g} s apart. See --time-column."
            if clock.column is None
            else f"Times are from the column {names[clock.column]!r}, read as {clock.unit_name}."
        ]
        text = [n for i, n in enumerate(names) if i not in table.numeric and i != clock.column]
        if text:
            self.notes.append(f"Columns of text: {', '.join(map(repr, text))}.")

    def parts(self, progress: Progress) -> Iterator[Iterator[Entry]]:
        yield self._entries(progress)

    def _entries(self, progress: Progress) -> Iterator[Entry]:
        """The last part of an entry is its text, after that of the other lines above it."""
        table, clock = self._table, self._clock
        self._below, count, time = "", 0, clock.before_first
        empty = False
        for line, row, is_data, text in table.records():
            progress(len(text))
            own_time = clock.read(line, row, count) if is_data else None
            values = table.numbers(line, row, self._columns) if is_data else []
            if own_time is None and all(map(math.isnan, values)):
                self._below += text
                empty |= clock.column is None and count > 0 and bool(row) and not any(row)
                continue
            time = own_time or time + clock.step
            yield self.channels[0], time, (time, text, values), (self._below, text)
            self._below, count = "", count + 1
            if empty and _EMPTY_ROWS not in self.notes:
                self.notes = [*self.notes, _EMPTY_ROWS]

    def translator(self, channel: Channel) -> Translator:
        return Translator(self._decode, self._encode)

    def codec(self, channel: Channel, settings: StreamSettings) -> type[Codec]:
        return RowCodec

    def _decode(self, data: tuple[int, str, list[float]]) -> _Message:
        time, text, values = data
        header = SimpleNamespace(stamp=SimpleNamespace())
        message = _Message(header, self._names, np.array(values), text, time)
        set_stamp(message, time)
        return message

    def _encode(self, message: _Message, original: object) -> bytes:
        table, time = self._table, stamp_of(message)
        assert message.changed is not None
        text, cells = message.text, {}
        if time != message.shown:  # A stand-in has no text of its own.
            text, cells = "", dict.fromkeys(range(table.width), "")
            if self._clock.column is not None:
                cells[self._clock.column] = self._clock.write(time)
        for i in np.flatnonzero(message.changed).tolist():
            number = float(message.values[i])
            cells[self._columns[i]] = "" if math.isnan(number) else table.format(number)
        return _to_bytes(table.edit(text, cells))

    def copy(self, target: Path, edit: Edit, progress: Progress) -> None:
        newline = self._table.newline
        with target.open("xb") as file, self.path.open("rb") as source:
            if source.read(3) == codecs.BOM_UTF8:
                file.write(codecs.BOM_UTF8)
            text = newline
            for _, _, data, original in edit(0, self._entries(progress)):
                above = "" if text.endswith(("\r", "\n")) else newline
                above, text = original or (above, newline)
                if isinstance(data, bytes):
                    ending = text[len(text.rstrip("\r\n")) :]
                    file.write(_to_bytes(above) + data + _to_bytes(ending))
                else:
                    file.write(_to_bytes(above + text))
            file.write(_to_bytes(self._below))


def _to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
