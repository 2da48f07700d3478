"""Decoding for a matrix whose nonzero columns are independent, which needs no search."""

from __future__ import annotations

import numpy as np

from cs_recovery.sparse import pacing
from cs_recovery.sparse.arrays import Floats
from cs_recovery.sparse.certificate import EXACT, Estimate
from cs_recovery.sparse.matrix import Frame

_REFIT_TIME = 5e-10  # Seconds for each row and pair of columns.
_NO_TIME = 1e-4  # Seconds that any budget allows.


class Inverse:
    def __init__(self, matrix: Floats, frame: Frame) -> None:
        rank, n = frame.matrix.shape
        self._frame, self._matrix = frame, matrix
        self._inverse = frame.matrix.T @ frame.transform * (rank / n)

    def solve(self, y: Floats, deadline: float) -> Estimate:
        """The estimate convinces if rounding of y can account for none of its nonzeros.

        If it then fits, every exact fit needs those columns, so no other is as sparse.
        """
        frame, values = self._frame, self._inverse @ y
        plain = frame.signal(np.arange(len(values)), values)
        # Nearly dependent columns turn the rounding of y into large entries that cancel.
        terms = self._inverse * y
        doubt = EXACT * np.sqrt(np.einsum("ij,ij->i", terms, terms))
        (firm,) = np.nonzero((np.abs(values) > doubt) & (plain != 0))
        if len(firm) == np.count_nonzero(plain):
            return Estimate(plain, True, True)
        if _REFIT_TIME * len(y) * len(firm) ** 2 > max(deadline - pacing.clock(), _NO_TIME):
            return Estimate(plain)
        columns = self._matrix[:, firm] * frame.units[firm]
        refit = np.asarray(np.linalg.lstsq(columns, y, rcond=None)[0], np.float64)
        fits = np.linalg.norm(y - columns @ refit) < EXACT * np.linalg.norm(y)
        if fits and (np.abs(refit - values[firm]) <= doubt[firm]).all():
            return Estimate(frame.signal(firm, refit), True, True)
        return Estimate(plain)
