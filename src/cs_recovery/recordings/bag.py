"""A bag: one file, or the folder of rosbag2 with its splits and its compression."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from cs_recovery.messages.codec import Codec
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.messages.table import CODECS, codec_for
from cs_recovery.recordings import definitions, mcap, metadata, ros1, sqlite
from cs_recovery.recordings.container import Container, Damaged, compress, decompress, zstd
from cs_recovery.recordings.recording import Channel, Edit, Entry, Progress, Recording, Translator

SUFFIXES = (".mcap", ".db3", ".bag", ".zstd", ".active")
_FORMATS: dict[bytes, type[Container]] = {
    mcap.MAGIC: mcap.Mcap,
    ros1.MAGIC: ros1.Ros1Bag,
    sqlite.MAGIC: sqlite.SqliteBag,
}
_MAGIC_BYTES = max(map(len, _FORMATS))


def is_bag(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in SUFFIXES


def _format_of(path: Path, start: bytes) -> type[Container]:
    for magic, kind in _FORMATS.items():
        if start.startswith(magic):
            return kind
    raise ValueError(
        f"{path} is truncated, or is not a bag. It must be MCAP, SQLite or ROS 1 format 2.0."
    )


def _open_file(path: Path, scratch: Path) -> Container:
    if path.suffix != ".zstd":
        with path.open("rb") as file:
            return _format_of(path, file.read(_MAGIC_BYTES))(path, path)
    plain = scratch / f"unpacked.{path.stem}"
    try:
        with zstd.open(path) as packed, plain.open("wb") as unpacked:
            kind = _format_of(path, packed.read(_MAGIC_BYTES))
            packed.seek(0)
            shutil.copyfileobj(packed, unpacked)
    except (EOFError, zstd.ZstdError) as error:
        raise ValueError(f"{path} is truncated or damaged. Copy it again.") from error
    return kind(plain, path)


class Bag(Recording):
    def __init__(self, path: Path, scratch: Path) -> None:
        """A file that is compressed as a whole is unpacked into the folder `scratch`."""
        self.path, self._scratch = path, scratch
        files, self._packed = metadata.read_metadata(path) if path.is_dir() else ([path], False)
        if absent := [file.name for file in files if not file.is_file()]:
            raise ValueError(f"{path} is incomplete: it lacks {absent[0]}. Copy it again.")
        self._files = [_open_file(file, scratch) for file in files]
        self.size = sum(file.path.stat().st_size for file in self._files)
        self.channels = [channel for file in self._files for channel in file.channels.values()]

    def parts(self, progress: Progress) -> Iterator[Iterator[Entry]]:
        return (file.entries(progress) for file in self._files)

    def translator(self, channel: Channel) -> Translator:
        plain = definitions.translator(channel.type_name, channel.encoding, channel.definition)
        if not self._packed:
            return plain

        def decode(data: bytes) -> Any:
            try:
                return plain.decode(decompress("zstd", data))
            except Damaged as error:
                raise ValueError(str(error)) from error

        return Translator(decode, lambda message, _: compress("zstd", plain.encode(message, None)))

    def codec(self, channel: Channel, settings: StreamSettings) -> type[Codec] | None:
        known = settings.fields or channel.type_name in CODECS
        return codec_for(channel.type_name, settings) if known else None

    def copy(self, target: Path, edit: Edit, progress: Progress) -> None:
        is_folder = self.path.is_dir()
        if is_folder:
            target.mkdir()
        tallies: dict[str, tuple[metadata.Tally, metadata.Tally]] = {}
        recount = partial(metadata.recount, files=tallies)
        for index, file in enumerate(self._files):
            old, new = metadata.Tally(), metadata.Tally()
            tallies[file.shown.name.removesuffix(".zstd")] = old, new
            entries = new.count(edit(index, old.count(file.entries(progress))))
            final = target / file.shown.name if is_folder else target
            plain = final if file.path == file.shown else self._scratch / "repaired.unpacked"
            file.write(plain, entries, recount)
            if plain != final:
                with plain.open("rb") as source, zstd.open(final, "wb") as packed:
                    shutil.copyfileobj(source, packed)
                plain.unlink()
        if is_folder:
            text = (self.path / metadata.NAME).read_bytes().decode()
            (target / metadata.NAME).write_bytes(recount(text).encode())
            for other in self.path.iterdir():
                wanted = other.is_file() and not other.name.endswith(("-wal", "-shm"))
                if wanted and not (target / other.name).exists():
                    shutil.copyfile(other, target / other.name)
