"""The project's own files: plain arrays and a JSON header in one .npz, written atomically."""

from __future__ import annotations

import json
import os
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

StrPath = str | os.PathLike[str]

MAX_UNPACKED_BYTES = 1 << 30
_HEADER = "header"
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds."""
    target = Path(path)
    scratch = target.with_name(f".{uuid.uuid4().hex}.{target.name}")
    try:
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def open_zip(path: StrPath) -> zipfile.ZipFile:
    """Open an archive, refusing one that unpacks to more than `MAX_UNPACKED_BYTES`."""
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
        raise ValueError(f"{path} is not a zip or .npz file, or it is truncated.") from error
    # zipfile can bound the output of no other method.
    if any(member.compress_type not in _METHODS for member in archive.infolist()):
        archive.close()
        raise ValueError(f"{path} is compressed in an unusual way. Pack it with deflate.")
    size = sum(member.file_size for member in archive.infolist())
    if size > MAX_UNPACKED_BYTES:
        archive.close()
        raise ValueError(
            f"{path} unpacks to {size >> 20} MiB; the limit is {MAX_UNPACKED_BYTES >> 20} MiB."
        )
    return archive


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """`ZipFile.read` would unpack up to 2 GiB before it saw that the stated size is false."""
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)


def save_arrays(
    path: StrPath,
    kind: str,
    version: int,
    header: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
) -> None:
    """Write `arrays` and the JSON `header`, labelled with the file's kind and format version."""
    text = json.dumps({**header, "kind": kind, "version": version})
    members: dict[str, Any] = {**arrays, _HEADER: np.array(text)}
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, **members)


def load_arrays(
    path: StrPath, kind: str, version: int
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Read a file of `kind` whose format version is at most `version`. Runs no code from it."""
    open_zip(path).close()
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
        if not all(isinstance(array, np.ndarray) for array in arrays.values()):
            raise TypeError("a part is not an array")
        header = json.loads(str(arrays.pop(_HEADER)))
        found_kind, found_version = header["kind"], int(header["version"])
    except Exception as error:  # NumPy, zipfile and json each fail in several ways.
        raise ValueError(f"{path} is not a {kind} file, or it is damaged ({error}).") from error
    if found_kind != kind:
        raise ValueError(f"{path} holds a {found_kind}, not a {kind}.")
    if found_version > version:
        raise ValueError(
            f"{path} has format version {found_version} and this release reads up to {version}. "
            "Upgrade cs_recovery."
        )
    return header, arrays
