"""Matrices and measurements in .npy and CSV files."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np

from cs_recovery.sparse.compiled import Floats
from cs_recovery.sparse.matrix import real_array
from cs_recovery.storage import StrPath, atomic_path

MAX_VALUES = 1 << 26


def _is_npy(path: StrPath) -> bool:
    return Path(path).suffix.lower() == ".npy"


def read_array(path: StrPath, read_csv: Callable[[StrPath], Floats]) -> Floats:
    """The finite numbers of a .npy file, or else of a CSV file."""
    if not _is_npy(path):
        return real_array(read_csv(path), str(path))
    try:
        values = np.lib.format.open_memmap(path, "r")  # Mapped, so that its size can be checked.
    except (ValueError, EOFError) as error:
        raise ValueError(
            f"{path} is not a .npy file of numbers ({error}). Write it with numpy.save."
        ) from error
    if values.size > MAX_VALUES:
        raise ValueError(f"{path} has {values.size:,} values; the limit is {MAX_VALUES:,}.")
    return real_array(np.array(values), str(path))


def csv_line(values: Floats) -> str:
    return ",".join(repr(value) if value else "0" for value in values.tolist())


def write_array(path: StrPath, values: Floats) -> None:
    """Write a .npy file, or else CSV with one vector on each line."""
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        if _is_npy(path):
            np.save(file, values)
        else:
            file.writelines(f"{csv_line(row)}\n".encode() for row in np.atleast_2d(values))


def check_writable(path: Path) -> None:
    """Refuse, before the work is done, a path that could not take its result."""
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"Cannot write {path}. Name a file in a folder that exists.")
