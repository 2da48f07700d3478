"""Signals, peers and the measuring loop of the sparse benchmark."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from time import perf_counter, thread_time
from typing import Any

import numpy as np
from scipy.optimize import linprog
from sklearn.linear_model import orthogonal_mp

from cs_recovery.sparse import SparseDecoder
from cs_recovery.sparse.arrays import Floats
from cs_recovery.sparse.selfplay import draw_signal, is_recovered

SEED = 52_000  # No training or tuning draws from this.
MATRICES = 10

Solver = Callable[[Floats, int, float], Any]  # From y, the sparsity and the noise level.
Method = Callable[[Floats], Solver]  # Sets up for a matrix, which is not timed.


def unseen_matrices(shape: tuple[int, int], count: int = MATRICES) -> list[Floats]:
    return [np.random.default_rng((SEED, i, *shape)).standard_normal(shape) for i in range(count)]


def omp(matrix: Floats) -> Solver:
    norms = np.linalg.norm(matrix, axis=0)
    unit = np.asfortranarray(matrix / norms)
    warnings.filterwarnings("ignore", "Orthogonal matching pursuit ended prematurely")
    return lambda y, k, _: orthogonal_mp(unit, y, n_nonzero_coefs=k) / norms


def basis_pursuit(nonnegative: bool) -> Method:
    def set_up(matrix: Floats) -> Solver:
        n = matrix.shape[1]
        columns = matrix if nonnegative else np.hstack([matrix, -matrix])
        costs = np.ones(columns.shape[1])

        def solve(y: Floats, *_: float) -> Floats:
            x = linprog(costs, A_eq=columns, b_eq=y, method="highs").x
            return np.zeros(n) if x is None else x if nonnegative else x[:n] - x[n:]

        return solve

    return set_up


def play(told_sparsity: bool, simulations: int = 0, depth: int = 0, **options: Any) -> Method:
    def set_up(matrix: Floats) -> Solver:
        decoder = SparseDecoder(matrix, **options)
        return lambda y, k, _: decoder.play(y, k if told_sparsity else None, simulations, depth)

    return set_up


def decode(budget: float, **options: Any) -> Method:
    def set_up(matrix: Floats) -> Solver:
        decoder = SparseDecoder(matrix, **options)
        return lambda y, _, noise: decoder.decode(y, budget, noise)

    return set_up


@dataclass
class Outcome:
    """Each array is (sparsities, signals)."""

    recovered: np.ndarray
    certified: np.ndarray
    seconds: np.ndarray
    processor_seconds: np.ndarray  # Without the time that other processes took.

    @property
    def percent(self) -> float:
        return 100 * self.recovered.mean()


def measure(
    method: Method,
    matrices: Sequence[Floats],
    signals: int,
    *,
    nonnegative: bool = True,
    decibels: float | None = None,
    sparsities: Iterable[int] | None = None,
) -> Outcome:
    """Every method meets the same signals: `signals` for each sparsity, over all the matrices."""
    (m, n), each = matrices[0].shape, max(signals // len(matrices), 1)
    sparsities = list(sparsities or range(1, m))
    results = np.zeros((4, len(sparsities), len(matrices), each))
    for index, matrix in enumerate(matrices):
        solve = method(matrix)
        for row, k in enumerate(sparsities):
            random = np.random.default_rng((SEED, index, m, n, k))
            for trial in range(each):
                x = draw_signal(random, n, k, nonnegative)
                y, noise = matrix @ x, 0.0
                if decibels is not None:
                    noise = float(np.sqrt(np.mean(y**2)) * 10 ** (-decibels / 20))
                    y += noise * random.standard_normal(m)
                used, started = thread_time(), perf_counter()
                result = solve(y, k, noise)
                seconds, used = perf_counter() - started, thread_time() - used
                estimate = getattr(result, "x", result)
                close = np.linalg.norm(estimate - x) < 0.05 * np.linalg.norm(x)
                recovered = close if noise else is_recovered(estimate, x)
                certified = getattr(result, "certified", False)
                results[:, row, index, trial] = recovered, certified, seconds, used
    recovered, certified, *times = results.reshape(4, len(sparsities), -1)
    return Outcome(recovered > 0, certified > 0, *times)


def print_table(title: str, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
