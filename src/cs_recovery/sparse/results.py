"""What `SparseDecoder.decode` returns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cs_recovery.sparse.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class Decoded:
    x: Floats  # (n,)
    support: Indices  # The indices of x's nonzeros, in order.
    residual: float  # |y - Ax|
    certified: bool  # The fit is exact, too sparse to be chance, and no other is as sparse.


class DecodedBatch(list[Decoded]):
    """One result for each row of y. The attributes gather those of the results."""

    @property
    def x(self) -> Floats:
        return np.array([result.x for result in self])

    @property
    def support(self) -> list[Indices]:
        return [result.support for result in self]

    @property
    def residual(self) -> Floats:
        return np.array([result.residual for result in self])

    @property
    def certified(self) -> NDArray[np.bool_]:
        return np.array([result.certified for result in self])
