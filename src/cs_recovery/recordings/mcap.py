"""MCAP files, after https://mcap.dev/spec."""

from __future__ import annotations

import os
import struct
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from cs_recovery.recordings.container import (
    CHUNK_BYTES,
    Container,
    Damaged,
    compress,
    decompress,
    read_exactly,
)
from cs_recovery.recordings.recording import Channel, Entry, Progress

MAGIC = b"\x89MCAP0\r\n"
_HEADER, _FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _MESSAGE_INDEX, _CHUNK_INDEX = range(1, 9)
_ATTACHMENT, _ATTACHMENT_INDEX, _STATISTICS, _METADATA, _METADATA_INDEX = range(9, 14)
_SUMMARY_OFFSET, _DATA_END = 14, 15
_PREFIX = struct.Struct("<BQ")
_MESSAGE_FIELDS = struct.Struct("<HIQQ")
_MESSAGE_RECORD = struct.Struct("<BQHIQQ")
_FOOTER_RECORD = struct.Struct("<BQQQI8s")


def _record(opcode: int, body: bytes) -> bytes:
    return _PREFIX.pack(opcode, len(body)) + body


def _sized(data: bytes) -> bytes:
    return struct.pack("<I", len(data)) + data


def _strings(body: bytes, start: int) -> Iterator[bytes]:
    """The length-prefixed fields from `start` on."""
    while start < len(body):
        (size,) = struct.unpack_from("<I", body, start)
        start += 4 + size
        yield body[start - size : start]


def _three_strings(body: bytes, start: int) -> tuple[str, str, bytes]:
    fields = _strings(body, start)
    return next(fields, b"").decode(), next(fields, b"").decode(), next(fields, b"")


def _file_records(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    while True:
        opcode, size = _PREFIX.unpack(read_exactly(file, _PREFIX.size))
        if opcode in (_DATA_END, _FOOTER):
            return
        yield opcode, read_exactly(file, size)


class Mcap(Container):
    CURE = "Copy it again, or run `mcap recover` on it."

    def read_channels(self) -> None:
        self._declarations: dict[tuple[int, int], bytes] = {}
        self._header, self._compression = bytes(8), ""
        #: Where the records lie that are only copied: attachments, metadata and private ones.
        self._others: dict[int, None] = {}
        with self.path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _FOOTER_RECORD.size, 0))
            footer = file.read()
            if len(footer) < _FOOTER_RECORD.size or not footer.endswith(MAGIC):
                raise Damaged("it has no footer")
            if summary := _FOOTER_RECORD.unpack(footer)[2]:
                if summary > file.tell():
                    raise Damaged("its summary lies beyond its end")
                file.seek(summary)
                for opcode, body in _file_records(file):
                    self._declare(opcode, body)
        if not self.channels:  # The summary is optional.
            for _ in self.entries(lambda count: None):
                pass

    def _declare(self, opcode: int, body: bytes) -> None:
        if opcode in (_SCHEMA, _CHANNEL):
            self._declarations.setdefault((opcode, int.from_bytes(body[:2], "little")), body)
        if opcode == _CHANNEL:
            number, schema = struct.unpack_from("<HH", body)
            declared = self._declarations.get((_SCHEMA, schema))
            if number not in self.channels and (declared or not schema):
                topic, encoding, _ = _three_strings(body, 4)
                name, _, text = _three_strings(declared or b"", 2)
                definition = text.decode(errors="replace")
                self.channels[number] = Channel(number, topic, name, encoding, definition)

    def entries(self, progress: Progress) -> Iterator[Entry]:
        with self.reading(), self.path.open("rb") as file:
            file.seek(len(MAGIC))
            for opcode, body in _file_records(file):
                progress(_PREFIX.size + len(body))
                if opcode == _CHUNK:
                    yield from self._messages(self._unpack(body))
                elif opcode in (_SCHEMA, _CHANNEL, _MESSAGE):
                    yield from self._messages(_record(opcode, body))
                elif opcode == _HEADER:
                    self._header = body
                elif opcode != _MESSAGE_INDEX:
                    self._others[file.tell() - len(body) - _PREFIX.size] = None

    def _unpack(self, chunk: bytes) -> bytes:
        size, checksum, length = struct.unpack_from("<QII", chunk, 16)
        self._compression = chunk[32 : 32 + length].decode()
        (packed,) = struct.unpack_from("<Q", chunk, 32 + length)
        records = decompress(self._compression, chunk[40 + length : 40 + length + packed], size)
        if checksum and zlib.crc32(records) != checksum:
            raise Damaged("a chunk fails its checksum")
        return records

    def _messages(self, records: bytes) -> Iterator[Entry]:
        channels, end, size = self.channels, 0, len(records)
        while end < size:
            opcode, length = _PREFIX.unpack_from(records, end)
            start, end = end + 9, end + 9 + length
            if end > size:
                raise Damaged("a record runs past the end of its chunk")
            if opcode == _MESSAGE:
                number, sequence, logged, published = _MESSAGE_FIELDS.unpack_from(records, start)
                yield channels[number], logged, records[start + 22 : end], (sequence, published)
            else:
                self._declare(opcode, records[start:end])

    def write(self, target: Path, entries: Iterable[Entry], recount: Callable[[str], str]) -> None:
        """The file must have been read through once."""
        with target.open("xb") as file, self.path.open("rb") as source:
            writer = _Writer(file, self._header, self._declarations, self._compression)
            writer.add_messages(entries)
            for offset in self._others:
                source.seek(offset)
                with self.reading():
                    opcode, body = next(_file_records(source))
                    body = _recounted(body, recount) if opcode == _METADATA else body
                    writer.add_other(opcode, body)
            writer.finish()


def _recounted(metadata: bytes, recount: Callable[[str], str]) -> bytes:
    name = _sized(b"rosbag2")
    if not metadata.startswith(name):
        return metadata
    fields = list(_strings(next(_strings(metadata, len(name)), b""), 0))
    for i in range(1, len(fields), 2):
        if fields[i - 1] == b"serialized_metadata":
            fields[i] = recount(fields[i].decode()).encode()
    return name + _sized(b"".join(map(_sized, fields)))


class _Writer:
    def __init__(
        self,
        file: BinaryIO,
        header: bytes,
        declarations: dict[tuple[int, int], bytes],
        compression: str,
    ) -> None:
        self._file, self._compression = file, compression
        self._summary: dict[int, list[bytes]] = defaultdict(list)
        self._counts: Counter[int] = Counter()
        self._times: list[int] = []
        for (opcode, _), body in sorted(declarations.items()):
            self._summary[opcode].append(_record(opcode, body))
        file.write(MAGIC + _record(_HEADER, header))
        file.writelines(self._summary[_SCHEMA] + self._summary[_CHANNEL])

    def add_messages(self, entries: Iterable[Entry]) -> None:
        records = bytearray()
        index: dict[int, list[int]] = defaultdict(list)
        for channel, logged, data, extra in entries:
            index[channel.number] += logged, len(records)
            sequence, published = extra or (0, logged)
            records += _MESSAGE_RECORD.pack(
                _MESSAGE, 22 + len(data), channel.number, sequence, logged, published
            )
            records += data
            if len(records) >= CHUNK_BYTES:
                self._add_chunk(bytes(records), index)
                records.clear()
                index.clear()
        if records:
            self._add_chunk(bytes(records), index)

    def _add_chunk(self, records: bytes, index: dict[int, list[int]]) -> None:
        file, name = self._file, _sized(self._compression.encode())
        times = [time for pairs in index.values() for time in pairs[::2]]
        span = min(times), max(times)
        self._times = [min((*span, *self._times)), max((*span, *self._times))]
        packed, start = compress(self._compression, records), file.tell()
        fields = struct.pack("<QQQI", *span, len(records), zlib.crc32(records))
        file.write(_record(_CHUNK, fields + name + struct.pack("<Q", len(packed)) + packed))
        end, offsets = file.tell(), b""
        for number, pairs in index.items():
            self._counts[number] += len(pairs) // 2
            offsets += struct.pack("<HQ", number, file.tell())
            body = struct.pack(f"<HI{len(pairs)}Q", number, 8 * len(pairs), *pairs)
            file.write(_record(_MESSAGE_INDEX, body))
        self._index(
            _CHUNK_INDEX,
            struct.pack("<QQQQ", *span, start, end - start),
            _sized(offsets),
            struct.pack("<Q", file.tell() - end),
            name,
            struct.pack("<QQ", len(packed), len(records)),
        )

    def _index(self, opcode: int, *fields: bytes) -> None:
        self._summary[opcode].append(_record(opcode, b"".join(fields)))

    def add_other(self, opcode: int, body: bytes) -> None:
        place = struct.pack("<QQ", self._file.tell(), _PREFIX.size + len(body))
        self._file.write(_record(opcode, body))
        if opcode == _METADATA:
            self._index(_METADATA_INDEX, place, _sized(next(_strings(body, 0), b"")))
        elif opcode == _ATTACHMENT:
            fields = _strings(body, 16)
            names = _sized(next(fields, b"")) + _sized(next(fields, b""))
            size = body[16 + len(names) : 24 + len(names)]
            self._index(_ATTACHMENT_INDEX, place, body[:16], size, names)

    def finish(self) -> None:
        self._file.write(_record(_DATA_END, bytes(4)))  # A checksum of 0 means none.
        counted = (_SCHEMA, _CHANNEL, _ATTACHMENT_INDEX, _METADATA_INDEX, _CHUNK_INDEX)
        sizes = [len(self._summary[opcode]) for opcode in counted]
        self._index(
            _STATISTICS,
            struct.pack("<QHIIIIQQ", self._counts.total(), *sizes, *(self._times or (0, 0))),
            _sized(b"".join(struct.pack("<HQ", *item) for item in sorted(self._counts.items()))),
        )
        start, summary, offsets = self._file.tell(), b"", b""
        for opcode, records in sorted(self._summary.items()):
            if group := b"".join(records):
                place = struct.pack("<BQQ", opcode, start + len(summary), len(group))
                summary, offsets = summary + group, offsets + _record(_SUMMARY_OFFSET, place)
        summary += offsets + struct.pack("<BQQQ", _FOOTER, 20, start, start + len(summary))
        self._file.write(summary + struct.pack("<I", zlib.crc32(summary)) + MAGIC)
