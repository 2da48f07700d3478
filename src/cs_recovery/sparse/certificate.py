"""Whether an exact fit is the answer: too good to be chance, and the only one as sparse."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from cs_recovery.sparse.arrays import Floats, Indices

EXACT = 1e-5  # The largest relative residual of an exact fit: data may be rounded to 6 digits.
_ROUNDING = 1e-15
_MAX_LOG_CHANCE = math.log(1e-5)
_PROBES = 3
_MAX_PAIRS = 1024  # With more than these to check, a rival is assumed.
_log_gamma = np.vectorize(math.lgamma, [float])  # scipy.special takes 60 ms to import.


class Fit(NamedTuple):
    columns: Indices
    values: Floats
    residual: float  # Relative to y.
    log_chance: float  # Of so close a fit by so few of the columns tried, if y were random.
    convincing: bool


class Estimate(NamedTuple):
    x: Floats
    convincing: bool = False  # It fits the part of y that A spans, and not by chance.
    unique: bool = False  # Nor is any other fit as sparse.


def log_binomials(n: int, most: int) -> Floats:
    """log C(n, k) for k = 0..most."""
    k = np.minimum(np.arange(most + 1), n)
    return math.lgamma(n + 1) - _log_gamma(k + 1) - _log_gamma(n - k + 1)


def grid_step(y: Floats) -> float:
    """The step of a coarse grid that holds every value, relative to |y|; 0 if there is none."""
    sizes = np.abs(y).tolist()
    top, step = max(sizes), 0.0
    for size in sizes:
        while size > 1e-7 * top:
            step, size = size, abs(math.remainder(step, size))
        if 0 < step < 1e-3 * top:
            return 0.0
    return step / math.hypot(*sizes)


class Judge:
    """Judges fits for a matrix with independent rows and columns of about unit length.

    `original` is that matrix as it was given, before its rows were mixed.
    """

    def __init__(self, matrix: Floats, original: Floats, nonnegative: bool) -> None:
        m, n = matrix.shape
        self._touched = original.T != 0
        self._nonnegative = nonnegative
        self._columns = np.ascontiguousarray(matrix.T)
        self._lengths = np.linalg.norm(matrix, axis=0)
        self._usable = self._lengths > 0
        sizes = np.arange(1, m)
        self._spare = m - sizes
        # A random direction lies within r of a subspace with probability r^spare times this.
        self._log_density = (
            math.lgamma(m / 2) - _log_gamma(self._spare / 2 + 1) - _log_gamma(sizes / 2)
        )
        self._log_supports = log_binomials(n, m - 1)[1:]
        self._log_subsets = log_binomials(m - 1, m - 1)[1:]
        self._probes = np.random.default_rng(0).standard_normal((m, _PROBES))

    def _factor(self, columns: Indices, target: Floats) -> tuple[Floats, Floats]:
        return lapack.dgeqrf(np.vstack([self._columns[columns], target]).T, overwrite_a=True)[:2]

    def fit(
        self, target: Floats, columns: Indices, values: Floats, tested: float, grid: float
    ) -> Fit | None:
        """The most telling exact fit by the columns of largest |value|, if there is one.

        `target` has unit length. `tested` counts the supports of m - 1 columns that were tried.
        """
        m = len(target)
        columns = columns[np.argsort(-np.abs(values))[: m - 1]]
        count = len(columns)
        if not count:
            return None
        factors, _ = self._factor(columns, target)
        parts = factors[: count + 1, count]
        residuals = np.sqrt(np.cumsum(parts[:0:-1] ** 2)[::-1])  # By 1, 2, ... count columns.
        if not residuals[-1] < EXACT:
            return None
        # Sums of whole numbers match by chance far more often than sums of real numbers do.
        closeness = np.log(np.maximum(residuals, max(_ROUNDING, grid / 2)))
        closeness[0] = math.log(max(residuals[0], _ROUNDING))
        rivals = np.minimum(self._log_supports, self._log_subsets + math.log(tested))
        chances = self._spare[:count] * closeness + (rivals + self._log_density)[:count]
        size = int(np.where(residuals < EXACT, chances, np.inf).argmin()) + 1
        if np.abs(factors.diagonal()[:size]).min() < 1e-9:
            return None
        values = lapack.dtrtrs(factors[:size, :size], parts[:size])[0]
        if self._nonnegative and values.min() < 0:
            return None
        # Nor may the small entries be a chance fit to what the large ones leave over.
        last = size - 1
        gains = np.log(max(residuals[last], _ROUNDING) / np.maximum(residuals[:last], _ROUNDING))
        completions = np.minimum(self._log_supports[:last][::-1], rivals[last])
        partial = self._spare[last] * gains + completions + self._log_density[last]
        chance = chances[last]
        if grid and size > 2:  # `is_unique` finds every rival of a smaller fit.
            # Rows that the columns do not reach are matched for free, as in a sparse 0/1 matrix.
            free = m - np.count_nonzero(self._touched[columns[:size]].any(axis=0))
            chance -= max(free, 0) * closeness[last]
        convincing = bool(partial.max(initial=chance) < _MAX_LOG_CHANCE)
        return Fit(columns[:size], values, residuals[last], chances[last], convincing)

    def is_unique(self, target: Floats, fit: Fit) -> bool:
        """False if one or two other columns could stand in for as many of the fit's own.

        For amplitudes in general position, the first test alone rules out every rival: a column of
        any other sparse solution would have to lie in the span of this one's.
        """
        size = len(fit.columns)
        factors, reflectors = self._factor(fit.columns, target)
        probes = self._probes.copy()
        probes[:size] = 0  # Random directions at right angles to the fit's columns.
        probes = lapack.dormqr("L", "N", factors[:, :size], reflectors[:size], probes, 64)[0]
        outside = self._usable.copy()
        outside[fit.columns] = False
        others = outside.nonzero()[0]
        shadows = (self._columns @ probes)[others]
        slack = 1e-9 + 10 * fit.residual / max(np.abs(fit.values).min(), _ROUNDING)
        if (np.abs(shadows).max(axis=1) < slack * self._lengths[others]).any():
            return False
        if size < 2 or len(target) - size < 2:
            return True
        return not self._has_rival_pair(fit, others, shadows)

    def _has_rival_pair(self, fit: Fit, others: Indices, shadows: Floats) -> bool:
        """Whether two other columns cancel outside the span, and remove two of the fit's inside."""
        angles = (np.arctan2(shadows[:, 0], shadows[:, 1]) + 1) % np.pi  # No seam on an axis.
        order = angles.argsort()
        parallel = np.diff(angles[order]) < 1e-10
        if not parallel.any():
            return False
        runs = np.flatnonzero(np.diff(parallel, prepend=False, append=False)).reshape(-1, 2)
        groups = (order[start : end + 1] for start, end in runs)
        every_pair = (pair for group in groups for pair in itertools.combinations(group, 2))
        first, second = np.array(list(itertools.islice(every_pair, _MAX_PAIRS))).T
        ratios = (shadows[first] * shadows[second]).sum(1) / np.square(shadows[second]).sum(1)
        blends = self._columns[others[first]].T - ratios * self._columns[others[second]].T
        changes = np.linalg.lstsq(self._columns[fit.columns].T, blends, rcond=None)[0]
        rates = np.sort(changes / fit.values[:, None], axis=0)
        sizes = np.abs(rates[1:])
        ties = (np.diff(rates, axis=0) < EXACT * sizes) & (sizes > 1e-7)
        return len(first) == _MAX_PAIRS or bool(ties.any())
