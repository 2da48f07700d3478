"""Matrices and measurements in .npy and CSV files."""

from __future__ import annotations

import io
import math
import os
import stat
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from cs_recovery.sparse.arrays import Floats
from cs_recovery.sparse.matrix import MAX_ENTRIES, checked_matrix, real_array
from cs_recovery.storage import StrPath, atomic_path

MAX_VALUES = 1 << 24
_OTHER_FORMATS = {".npz", ".mat", ".xlsx", ".xls", ".ods", ".h5", ".pt", ".pkl", ".gz"}
_NPY_HEADER_BYTES = 1 << 14
_CSV_BYTES_PER_VALUE = 40
_NUMERALS = bytes(ord("0" if chr(byte) in "0123456789.eE+-" else " ") for byte in range(256))

ReadCsv = Callable[[StrPath], Floats]


def _is_npy(path: StrPath) -> bool:
    suffix = Path(path).suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise ValueError(
            f"{path}: the formats are .npy, as numpy.save writes one dense array, and CSV; "
            f"{suffix} is neither."
        )
    return suffix == ".npy"


def _too_large(path: StrPath, limit: int) -> ValueError:
    return ValueError(f"{path} is too large: the limit is {limit:,} values. Split the problem.")


def _read_npy(path: StrPath, limit: int) -> np.ndarray:
    with Path(path).open("rb") as file:
        start = io.BytesIO(file.read(_NPY_HEADER_BYTES))
        try:
            major, _ = npy.read_magic(start)
            read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
            shape, _, dtype = read_header(start)
            if dtype.kind not in "fiubc" or min(shape, default=0) < 0:
                raise ValueError(f"it holds {dtype} of shape {shape}")
            if math.prod(shape) <= limit:
                file.seek(0)
                return npy.read_array(file)
        except Exception as error:  # The header is a Python literal, and fails in many ways.
            raise ValueError(
                f"{path} is not a .npy file of numbers ({error}). Write it with numpy.save."
            ) from error
    raise _too_large(path, limit)


def _check_csv_size(path: StrPath, limit: int) -> None:
    """Count the numerals, which is a hundred times as fast as reading them."""
    size, numerals = Path(path).stat().st_size, 0
    if size < limit:
        return
    with Path(path).open("rb") as file:
        while chunk := file.read(1 << 20):
            numerals += chunk.translate(_NUMERALS).count(b" 0")
            # A decimal comma makes two of one value.
            if numerals > 2.1 * limit or size > _CSV_BYTES_PER_VALUE * limit:
                raise _too_large(path, limit)


def read_array(path: StrPath, read_csv: ReadCsv, limit: int = MAX_VALUES) -> Floats:
    """The finite numbers of a .npy file, or else of a CSV file, up to `limit` of them."""
    if not stat.S_ISREG(Path(path).stat().st_mode):  # It is read more than once.
        raise ValueError(f"{path} is a folder, a pipe or a device. Give a .npy or CSV file.")
    if _is_npy(path):
        return real_array(_read_npy(path, limit), str(path))
    _check_csv_size(path, limit)
    values = read_csv(path)
    if values.size > limit:
        raise _too_large(path, limit)
    return real_array(values, str(path))


def read_matrix(path: StrPath, read_csv: ReadCsv) -> Floats:
    values = read_array(path, read_csv, MAX_ENTRIES)
    try:
        return checked_matrix(values)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def csv_line(values: Floats) -> str:
    return ",".join(repr(value) if value else "0" for value in values.tolist())


def write_array(path: StrPath, values: Floats) -> None:
    """Write a .npy file, or else CSV with one vector on each line."""
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        if _is_npy(path):
            np.save(file, values)
        else:
            file.writelines(f"{csv_line(row)}\n".encode() for row in np.atleast_2d(values))


def check_array_path(path: Path) -> None:
    """Refuse, before the work is done, a path that `write_array` would."""
    check_writable(path)
    _is_npy(path)


def check_writable(path: Path) -> None:
    """Refuse, before the work is done, a path that could not take its result."""
    in_folder = path.parent.is_dir() and os.access(path.parent, os.W_OK)
    if not in_folder or (path.exists() and not path.is_file()):
        raise ValueError(
            f"Cannot write {path}. Name a file in a folder that exists and is writable."
        )
