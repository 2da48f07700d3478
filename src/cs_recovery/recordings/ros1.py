"""ROS 1 bag files, format 2.0."""

from __future__ import annotations

import os
import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from cs_recovery.messages.paths import NANOSECONDS
from cs_recovery.recordings.container import (
    CHUNK_BYTES,
    Container,
    Damaged,
    compress,
    decompress,
    read_exactly,
)
from cs_recovery.recordings.recording import Channel, Entry, Progress

MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _BAG_HEADER, _INDEX, _CHUNK, _CHUNK_INFO, _CONNECTION = (bytes([n]) for n in range(2, 8))
_HEADER_BYTES = 4096
_U32, _TIME = struct.Struct("<I"), struct.Struct("<II")
_MESSAGE_RECORD = struct.Struct("<I17sI9sIII")


def _sized(data: bytes) -> bytes:
    return _U32.pack(len(data)) + data


def _header(**fields: bytes) -> bytes:
    return _sized(b"".join(_sized(name.encode() + b"=" + value) for name, value in fields.items()))


def _fields(header: bytes) -> dict[bytes, bytes]:
    fields, end = {}, 0
    while end < len(header):
        start, end = end + 4, end + 4 + _U32.unpack_from(header, end)[0]
        name, _, value = header[start:end].partition(b"=")
        fields[name] = value
    return fields


def _read_record(file: BinaryIO) -> tuple[dict[bytes, bytes], bytes]:
    header = read_exactly(file, *_U32.unpack(read_exactly(file, 4)))
    return _fields(header), read_exactly(file, *_U32.unpack(read_exactly(file, 4)))


def _number(field: bytes) -> int:
    return int.from_bytes(field, "little")


class Ros1Bag(Container):
    CURE = "Copy it again, or run `rosbag reindex` on it."

    def read_channels(self) -> None:
        self._connections = b""
        self._compression = "none"
        with self.path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(len(MAGIC))
            header, _ = _read_record(file)
            if header.get(b"encryptor", b"").removesuffix(b"rosbag/NoEncryptor"):
                raise ValueError(f"{self.shown} is encrypted. Run `rosbag decrypt` on it.")
            self._start, self._end = file.tell(), _number(header[b"index_pos"])
            if not 0 < self._end <= size:
                raise Damaged("it has no index")
            file.seek(self._end)
            for _ in range(_number(header[b"conn_count"]) + _number(header[b"chunk_count"])):
                fields, data = _read_record(file)
                if fields[b"op"] == _CONNECTION:
                    self._declare(fields[b"conn"], fields[b"topic"], data)

    def _declare(self, connection: bytes, topic: bytes, data: bytes) -> None:
        self._connections += _header(op=_CONNECTION, conn=connection, topic=topic) + _sized(data)
        about, number = _fields(data), _number(connection)
        definition = about[b"message_definition"].decode(errors="replace")
        name = about[b"type"].decode()
        self.channels[number] = Channel(number, topic.decode(), name, "ros1", definition)

    def entries(self, progress: Progress) -> Iterator[Entry]:
        with self.reading(), self.path.open("rb") as file:
            file.seek(self._start)
            while (start := file.tell()) < self._end:
                fields, data = _read_record(file)
                progress(file.tell() - start)
                if fields[b"op"] == _CHUNK:
                    self._compression = fields[b"compression"].decode()
                    size = _number(fields[b"size"])
                    yield from self._messages(decompress(self._compression, data, size))

    def _messages(self, records: bytes) -> Iterator[Entry]:
        end = 0
        while end < len(records):
            middle = end + 4 + _U32.unpack_from(records, end)[0]
            fields = _fields(records[end + 4 : middle])
            end = middle + 4 + _U32.unpack_from(records, middle)[0]
            if end > len(records):
                raise Damaged("a record runs past the end of its chunk")
            if fields[b"op"] == _MESSAGE:
                seconds, nanoseconds = _TIME.unpack(fields[b"time"])
                channel = self.channels[_U32.unpack(fields[b"conn"])[0]]
                yield channel, seconds * NANOSECONDS + nanoseconds, records[middle + 4 : end], None

    def write(self, target: Path, entries: Iterable[Entry], recount: Callable[[str], str]) -> None:
        before = _sized(b"op=" + _MESSAGE) + _U32.pack(9) + b"conn="
        between = _U32.pack(13) + b"time="
        records, infos = bytearray(self._connections), []
        index: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
        with target.open("xb") as file:
            file.write(self._bag_header(0, 0))
            for channel, logged, data, _ in entries:
                time = divmod(logged, NANOSECONDS)
                index[channel.number].append((*time, len(records)))
                records += _MESSAGE_RECORD.pack(
                    38, before, channel.number, between, *time, len(data)
                )
                records += data
                if len(records) >= CHUNK_BYTES:
                    infos.append(self._write_chunk(file, bytes(records), index))
                    records.clear()
                    index.clear()
            if index:
                infos.append(self._write_chunk(file, bytes(records), index))
            end = file.tell()
            file.writelines([self._connections, *infos])
            file.seek(0)
            file.write(self._bag_header(end, len(infos)))

    def _bag_header(self, index_position: int, chunks: int) -> bytes:
        header = _header(
            op=_BAG_HEADER,
            index_pos=struct.pack("<Q", index_position),
            conn_count=_U32.pack(len(self.channels)),
            chunk_count=_U32.pack(chunks),
        )
        # As long as roscpp's, which `rosbag reindex` writes over it.
        return MAGIC + header + _sized(b" " * (_HEADER_BYTES + 4 - len(header)))

    def _write_chunk(
        self, file: BinaryIO, records: bytes, index: dict[int, list[tuple[int, int, int]]]
    ) -> bytes:
        """Returns the chunk's record for the index at the end of the file."""
        position, name, version = file.tell(), self._compression, _U32.pack(1)
        file.write(_header(op=_CHUNK, compression=name.encode(), size=_U32.pack(len(records))))
        file.write(_sized(compress(name, records)))
        counts = b""
        for number, places in index.items():
            places.sort()
            connection, count = _U32.pack(number), _U32.pack(len(places))
            counts += connection + count
            file.write(_header(op=_INDEX, ver=version, conn=connection, count=count))
            file.write(_sized(b"".join([struct.pack("<III", *place) for place in places])))
        return _header(
            op=_CHUNK_INFO,
            ver=version,
            chunk_pos=struct.pack("<Q", position),
            start_time=_TIME.pack(*min(places[0][:2] for places in index.values())),
            end_time=_TIME.pack(*max(places[-1][:2] for places in index.values())),
            count=_U32.pack(len(index)),
        ) + _sized(counts)
