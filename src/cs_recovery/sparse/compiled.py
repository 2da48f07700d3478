"""The numba options and small kernels that the compiled code shares."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from cs_recovery.sparse import lanes
from cs_recovery.sparse.arrays import Indices, Singles
from cs_recovery.sparse.lanes import LANES, Lanes, largest, pick

DICE = 1 << 11

# Without reference counts, a view of a row is free. The price is that no kernel may allocate.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_INTERNAL: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}

kernel: Any = numba.njit(**_INTERNAL)
#: For a kernel so short that passing its arrays would cost as much as its work.
inlined: Any = numba.njit(forceinline=True, **_INTERNAL)


def entry(*uses: str) -> Callable[[Any], Any]:
    """Compile a function that Python calls. `uses` names other modules whose kernels it calls.

    numba's cache watches only the function's own file, so the others go into its name.
    """
    files = [Path(__file__), Path(lanes.__file__)]
    files += [Path(__file__).with_name(f"{module}.py") for module in uses]
    digest = zlib.crc32(b"".join(file.read_bytes() for file in files))

    def compile_cached(function: Any) -> Any:
        function.__qualname__ += f"_{digest:08x}"
        return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)

    return compile_cached


def padded_width(columns: int) -> int:
    return -(-columns // LANES) * LANES


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float64) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no load of lanes straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.full(size + 64, 0, np.uint8)  # Written now, so that first use meets no page faults.
    first = -raw.ctypes.data % 64
    return raw[first : first + size].view(dtype).reshape(shape)


def gumbel_dice(random: np.random.Generator, width: int) -> Singles:
    """One row of noise, to read `width` values from at any offset below `DICE`.

    The largest of some log weights, each plus one such value, is a draw by those weights.
    """
    return random.gumbel(size=(1, DICE + width)).astype(np.float32)


@inlined
def draw(counts: Indices) -> int:
    """31 random bits, from the generator whose state is counts[0]."""
    counts[0] = counts[0] * 6364136223846793005 + 1442695040888963407
    return (counts[0] >> 33) & 0x7FFFFFFF


@inlined
def winner(scores: Lanes, labels: Lanes) -> int:
    """The label of the lane with the highest score."""
    return int(largest(pick(largest(scores), scores, -1.0, labels)))
