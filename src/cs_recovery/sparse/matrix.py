"""Checking a measurement matrix, and bringing it to a well-scaled form."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cs_recovery.sparse.arrays import Floats, Indices

MAX_ROWS = 2048
MAX_COLUMNS = 65536
MAX_ENTRIES = 1 << 22

_ENTRIES_SAMPLED = 1 << 16
_NEGLIGIBLE = 1e-10
_MAX_GAIN = 6.0  # Of the relative error in y. Six digits must still count as exact.
_LEAVE_OUT = "If a measurement is missing, leave out its row of both A and y."
_CURES = {
    "c": " Stack the real and imaginary parts as rows.",
    "O": " Give a dense array; a SciPy sparse matrix has toarray().",
}


def unconverted(values: ArrayLike, name: str) -> NDArray[Any]:
    """`values` as an array of real numbers, not yet converted, since it may be huge."""
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries. {_LEAVE_OUT}")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"The rows of {name} differ in length.") from error
    if array.dtype.kind not in "fiub":
        cure = _CURES.get(array.dtype.kind, "")
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}.{cure}")
    return array


def real_array(values: ArrayLike, name: str) -> Floats:
    """`values` as finite float64, or an error that says what is wrong with `name`."""
    array = unconverted(values, name)
    if array.dtype != np.float64:
        with np.errstate(over="ignore", invalid="ignore"):
            array = array.astype(np.float64)
    finite = np.isfinite(array)
    if not finite.all():
        index = [int(i) for i in np.unravel_index(finite.argmin(), finite.shape)]
        raise ValueError(f"{name} has NaN or infinity at index {index}. {_LEAVE_OUT}")
    return np.asarray(array, order="C")


def checked_matrix(values: ArrayLike) -> Floats:
    matrix = unconverted(values, "A")
    if matrix.ndim != 2 or matrix.size == 0:
        raise ValueError(f"A has shape {matrix.shape}; it must be (measurements, unknowns).")
    m, n = matrix.shape
    if m > MAX_ROWS or n > MAX_COLUMNS or m * n > MAX_ENTRIES:
        raise ValueError(
            f"A is {m}x{n}; the limits are {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and "
            f"{MAX_ENTRIES:,} entries. Split the problem into blocks."
        )
    matrix = real_array(matrix, "A")
    if not matrix.any():
        raise ValueError("A is all zeros, so y says nothing about x.")
    return matrix.copy()


def has_pattern(matrix: Floats) -> bool:
    """Whether the sizes of entries repeat, as in a Fourier, Toeplitz or binary matrix."""
    sizes = np.abs(matrix[:: 1 + matrix.size // _ENTRIES_SAMPLED])
    return len(np.unique((sizes / (sizes.max() or 1.0)).astype(np.float32))) < 0.75 * sizes.size


def column_norms(matrix: Floats) -> Floats:
    """Euclidean norms, safe from overflow, and 1 for a zero column."""
    norms = np.hypot.reduce(matrix, axis=0, initial=0.0)
    return np.where(norms > 0, norms, 1.0)


@dataclass(frozen=True, eq=False)
class Frame:
    """The problem in other coordinates: `matrix @ z = transform @ y`, with `x = z * units`."""

    matrix: Floats
    transform: Floats
    units: Floats

    def signal(self, columns: Indices, values: Floats) -> Floats:
        """The x whose z has these entries. What is only rounding error becomes zero."""
        x, sizes = np.zeros(len(self.units)), np.abs(values)
        x[columns] = values * (sizes > _NEGLIGIBLE * sizes.max(initial=0.0))
        x *= self.units
        return x


def unit_frame(matrix: Floats) -> Frame:
    """Columns of unit length, as OMP's rule assumes, and y as if A's entries were of size 1."""
    norms = column_norms(matrix)
    size = np.hypot.reduce(norms) / np.sqrt(matrix.size)
    return Frame(matrix / norms, np.eye(len(matrix)) / size, size / norms)


def white_frame(matrix: Floats) -> Frame:
    """Orthogonal rows, as many as A's rank, scaled so that the mean squared column norm is 1."""
    try:
        with np.errstate(over="raise", invalid="raise"):
            return _whitened(matrix)
    except FloatingPointError as error:
        raise ValueError(
            "A row or column of A is too large or too small for floating point. Rescale it."
        ) from error


def _whitened(matrix: Floats) -> Frame:
    norms = column_norms(matrix)
    # Entries of x are taken to be of one size, unless their columns plainly have other units.
    units = np.clip(norms / np.median(norms[matrix.any(axis=0)]), 0.25, 4.0) / norms
    scaled = matrix * units
    row_norms = np.hypot.reduce(scaled, axis=1, initial=0.0)
    # A row such as sin(pi j) is rounding error. Scaled up, it would pass for a measurement.
    row_norms[row_norms <= _NEGLIGIBLE * np.median(row_norms[row_norms > 0])] = np.inf
    left, singular, _ = np.linalg.svd(scaled / row_norms[:, None], full_matrices=False)
    rank = int((singular > singular[0] * _NEGLIGIBLE).sum())
    return _frame(scaled, (left[:, :rank] / singular[:rank]).T / row_norms, units)


def _frame(scaled: Floats, whitener: Floats, units: Floats) -> Frame:
    transform = np.ascontiguousarray(whitener * np.sqrt(len(units) / len(whitener)))
    return Frame(transform @ scaled, transform, units)


def coarse_frame(matrix: Floats, white: Frame) -> Frame | None:
    """`white` without the directions in which it magnifies the rounding of y, if it has any."""
    scaled = matrix * white.units
    most = _MAX_GAIN * np.sqrt(len(white.matrix) * len(white.units))
    if np.hypot.reduce(white.transform, axis=None) < most / np.linalg.norm(scaled):
        return None
    left, singular, _ = np.linalg.svd(scaled, full_matrices=False)
    squares = np.maximum(singular, singular[0] * _NEGLIGIBLE) ** 2
    gains = np.sqrt(np.cumsum(squares) * np.cumsum(1 / squares)) / np.arange(1, len(squares) + 1)
    rank = int((gains < _MAX_GAIN).sum())
    if not 1 < rank < len(white.matrix):
        return None
    return _frame(scaled, (left[:, :rank] / singular[:rank]).T, white.units)
