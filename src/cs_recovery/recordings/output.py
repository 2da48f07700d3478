"""Outputs appear whole or not at all, and replace nothing unless that was asked for."""

from __future__ import annotations

import glob
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cs_recovery.recordings import metadata

_SUFFIX = ".partial"


def check_target(
    target: Path, inputs: Iterable[Path], overwrite: bool, is_bag: bool = True
) -> None:
    """Only with `is_bag` may a bag's folder be replaced."""
    there = target.resolve()
    for source in inputs:
        here = source.resolve()
        same = there.exists() and here.exists() and there.samefile(here)
        if same or there.is_relative_to(here) or here.is_relative_to(there):
            raise ValueError(f"Writing {target} would change the input {source}. Use another name.")
    if not os.path.lexists(target):
        return
    if not (target.is_file() or (is_bag and (target / metadata.NAME).is_file())):
        raise ValueError(
            f"{target} exists, and is not a file that can be replaced. Use another name."
        )
    if not overwrite:
        raise ValueError(f"{target} exists. Use another name, or add --overwrite.")


@contextmanager
def workspace(target: Path) -> Iterator[Path]:
    """A hidden folder beside `target`. One that a killed run left there is removed."""
    prefix = f".{target.name[:100]}."
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        for stale in target.parent.glob(f"{glob.escape(prefix)}{'?' * 8}{_SUFFIX}"):
            shutil.rmtree(stale, ignore_errors=True)
        with tempfile.TemporaryDirectory(_SUFFIX, prefix, target.parent) as folder:
            yield Path(folder)
    except (OSError, sqlite3.Error) as error:
        raise OSError(
            f"{target} was not written: {error}. Check the free space and the permissions."
        ) from error


def publish(finished: dict[Path, Path]) -> None:
    """Move each file or bag folder from the workspace to its target, once all are on the disk."""
    for path in finished:
        for file in path.iterdir() if path.is_dir() else [path]:
            with file.open("r+b") as written:
                os.fsync(written.fileno())
    for path, target in finished.items():
        if os.path.lexists(target) and (target.is_dir() or path.is_dir()):
            target.rename(path.with_name(f"{path.name}.replaced"))
        path.replace(target)
