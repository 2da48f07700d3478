"""A CSV file as a recording of one topic: each row is a message, and each column a channel.

Where sensors take turns, each is a source, as if it had a frame id of its own.
"""

from __future__ import annotations

import codecs
import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from cs_recovery.messages.codec import Codec, Mask
from cs_recovery.messages.paths import NANOSECONDS, set_stamp, stamp_of
from cs_recovery.messages.rotation import Rotation
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.messages.stream import MAX_SOURCES
from cs_recovery.recordings.recording import Channel, Edit, Entry, Progress, Recording, Translator
from cs_recovery.recordings.row_clock import RowClock
from cs_recovery.recordings.row_sources import find_source_columns
from cs_recovery.recordings.table import Row, Table
from cs_recovery.settings import refuse_unknown
from cs_recovery.signals import SignalModel
from cs_recovery.signals.history import Floats
from cs_recovery.signals.whole_numbers import WholeNumberRecovery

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

    def recovery(self, previous: Any, channels: int, model: SignalModel | None) -> Any:
        if self.settings.method != "auto":
            return super().recovery(previous, channels, model)
        return WholeNumberRecovery(channels, self.settings.window, model)


class Rows(Recording):
    can_drop = False

    def __init__(
        self,
        path: Path,
        settings: StreamSettings,
        time_column: str = "",
        source_columns: tuple[str, ...] | None = None,
    ) -> None:
        """`source_columns` are found from the first rows, unless they are given."""
        period, wanted = settings.period, settings.fields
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
            and (any(table.header[i : i + 1]) or any(_cell(row, i) for _, row in sample))
        ]
        self._sources_given = source_columns is not None
        if source_columns is None:
            source_columns = self._find_sources(sample, settings.window)
        refuse_unknown(source_columns, names, f"column in {path}:")
        self._source_columns = [names.index(name) for name in source_columns]
        self._columns = [i for i in self._columns if i not in self._source_columns]
        if not self._columns:
            raise ValueError(f"{path} has no column of numbers besides its times.")
        #: The channels of each source, which is known by its cells.
        self._names: dict[tuple[str, ...], tuple[str, ...]] = {}
        clock = self._clock
        self.notes = [
            f"No column of times was found, so rows are {period or 1:g} s apart. See --time-column."
            if clock.column is None
            else f"Times are from the column {names[clock.column]!r}, read as {clock.unit_name}."
        ]
        text = [n for i, n in enumerate(names) if i not in table.numeric and i != clock.column]
        if text:
            self.notes.append(f"Columns of text: {', '.join(map(repr, text))}.")
        if source_columns:
            shown = " and ".join(map(repr, source_columns))
            if clock.column is None:
                raise ValueError(
                    f"{path}: its rows take turns by {shown}, so they need times. Give "
                    "--time-column. If all rows are of one source, add --source-column ''."
                )
            self.notes.append(f"Rows take turns by {shown}: each source is filled on its own.")

    def _find_sources(self, sample: list[tuple[int, Row]], window: int) -> tuple[str, ...]:
        table, clock, names = self._table, self._clock, self._table.names
        timed = ((clock.read(line, row, k), line, row) for k, (line, row) in enumerate(sample))
        rows = [(t - clock.before_first, line, row) for t, line, row in timed if t is not None]
        if not rows:
            return ()
        numbers = np.array([table.numbers(line, row, self._columns) for _, line, row in rows])
        cells = {
            name: [_cell(row, i) for *_, row in rows]
            for i, name in enumerate(names)
            if i != clock.column
        }
        signals = {names[i]: values for i, values in zip(self._columns, numbers.T, strict=True)}
        times = np.array([time for time, *_ in rows]) / NANOSECONDS
        return find_source_columns(self.path, times, window, cells, signals)

    def _source_of(self, line: int, row: Row) -> tuple[str, ...]:
        source = tuple([_cell(row, i) for i in self._source_columns])
        if source not in self._names:
            if len(self._names) == MAX_SOURCES:
                raise ValueError(
                    f"{self.path}, row {line}: over {MAX_SOURCES} sources take turns. Split the "
                    "file, or give each source its own columns."
                )
            twin = next((own for own in self._names if _folded(own) == _folded(source)), None)
            if twin and not self._sources_given:
                raise ValueError(
                    f"{self.path}, row {line}: {'/'.join(source)!r} looks like another spelling of "
                    f"{'/'.join(twin)!r}. Spell them alike, or give --source-column if they differ."
                )
            names = self._table.names
            self._names[source] = tuple("/".join([*source, names[i]]) for i in self._columns)
        return source

    def parts(self, progress: Progress) -> Iterator[Iterator[Entry]]:
        """One for each stretch in which the times rise, so that a stand-in lands in its own."""
        part = last = 0

        def part_of(entry: Entry) -> int:
            nonlocal part, last
            part, last = part + (entry[1] < last), entry[1]
            return part

        return (entries for _, entries in groupby(self._entries(progress), part_of))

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
            if own_time is None and self._source_columns:
                raise ValueError(
                    f"{self.path}, row {line} has no time. Where rows take turns, each needs one."
                )
            time = own_time or time + clock.step
            data = time, text, values, self._source_of(line, row)
            yield self.channels[0], time, data, (self._below, text)
            self._below, count = "", count + 1
            if empty and _EMPTY_ROWS not in self.notes:
                self.notes = [*self.notes, _EMPTY_ROWS]

    def translator(self, channel: Channel) -> Translator:
        return Translator(self._decode, self._encode)

    def codec(self, channel: Channel, settings: StreamSettings) -> type[Codec]:
        return RowCodec

    def _decode(self, data: tuple[int, str, list[float], tuple[str, ...]]) -> _Message:
        time, text, values, source = data
        header = SimpleNamespace(stamp=SimpleNamespace(), frame_id=source)
        message = _Message(header, self._names[source], np.array(values), text, time)
        set_stamp(message, time)
        return message

    def _encode(self, message: _Message, original: object) -> bytes:
        table, time = self._table, stamp_of(message)
        assert message.changed is not None
        text, cells = message.text, {}
        if time != message.shown:  # A stand-in has no text of its own.
            text, cells = "", dict.fromkeys(range(table.width), "")
            cells.update(zip(self._source_columns, message.header.frame_id, strict=True))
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
            parts = (edit(*part) for part in enumerate(self.parts(progress)))
            for _, _, data, original in chain.from_iterable(parts):
                above = "" if text.endswith(("\r", "\n")) else newline
                above, text = original or (above, newline)
                if isinstance(data, bytes):
                    ending = text[len(text.rstrip("\r\n")) :]
                    file.write(_to_bytes(above) + data + _to_bytes(ending))
                else:
                    file.write(_to_bytes(above + text))
            file.write(_to_bytes(self._below))


def _cell(row: Row, column: int) -> str:
    return row[column].strip() if column < len(row) else ""


def _folded(cells: tuple[str, ...]) -> list[str]:
    return [unicodedata.normalize("NFKC", cell).casefold().rstrip(".") for cell in cells]


def _to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
