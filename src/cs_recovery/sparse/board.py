"""The state of the decision process: least squares on the columns chosen so far.

A state is a table with a column for each column of A, and a last one for y. With P the projection
away from the chosen columns, its rows are a'Py, a'Pa, a'P(sum of all columns), and then each chosen
column's least-squares coefficient. Choosing a column is one elimination step on that table.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cs_recovery.sparse.arrays import Floats, Indices, Singles
from cs_recovery.sparse.compiled import inlined, kernel
from cs_recovery.sparse.lanes import LANES, load, store

CORRELATION, ENERGY, CENTROID, COEFFICIENTS = 0, 1, 2, 3
SPANNED = 1e-9  # A column with less energy than this adds nothing to the chosen ones.


class Board(NamedTuple):
    matrix: Floats  # (m, width): A, padded with zero columns
    gram: Floats  # (width, width), or (0, width) where it would be too large
    tables: Floats  # (levels, 3 + m, width): a state for each depth, or one for all
    chosen: Indices  # (m,)
    overlaps: Floats  # (m,) scratch
    size: int  # n


@kernel
def add_rows(total: Floats | Singles, weights: Floats | Singles, rows: Floats | Singles) -> None:
    """total += weights @ rows, four rows to a pass, because the stores are what costs."""
    whole = len(weights) & ~3
    for i in range(0, whole, 4):
        a, b, c, d = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        if a != 0 or b != 0 or c != 0 or d != 0:
            p, q, r, s = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
            for j in range(len(total)):
                total[j] += a * p[j] + b * q[j] + c * r[j] + d * s[j]
    for i in range(whole, len(weights)):
        a, p = weights[i], rows[i]
        for j in range(len(total)):
            total[j] += a * p[j]


@inlined
def level(board: Board, depth: int) -> int:
    return min(depth, len(board.tables) - 1)


@kernel
def choose(board: Board, depth: int, column: int) -> None:
    """Make the state at `depth + 1` from the one at `depth`."""
    old, new = board.tables[level(board, depth)], board.tables[level(board, depth + 1)]
    last, width = COEFFICIENTS + depth, board.matrix.shape[1]
    row = new[last]
    if len(board.gram):
        for j in range(0, width, LANES):
            store(new, last, j, load(board.gram, column, j))
    else:
        row[:] = 0.0
        for i in range(len(board.matrix)):
            board.overlaps[i] = board.matrix[i, column]
        add_rows(row, board.overlaps, board.matrix)
    for i in range(depth):
        board.overlaps[i] = -row[board.chosen[i]]
    add_rows(row, board.overlaps[:depth], old[COEFFICIENTS:])
    row[width - 1] = old[CORRELATION, column]
    inverse = 1.0 / old[ENERGY, column]
    for j in range(0, width, LANES):
        overlap = load(new, last, j)
        store(new, ENERGY, j, load(old, ENERGY, j) - overlap * overlap * inverse)
        store(new, last, j, overlap * inverse)
    new[ENERGY, column] = 0.0
    for i in range(last):
        if i != ENERGY:
            factor = old[i, column]
            for j in range(0, width, LANES):
                store(new, i, j, load(old, i, j) - factor * load(new, last, j))
    board.chosen[depth] = column


@kernel
def greedy_column(board: Board, depth: int, orthogonal: bool, nonnegative: bool) -> int:
    """The best column by a rule that learns nothing, or n if there is none.

    The rule is OMP's, or else orthogonal least squares, which takes the sign of x into account.
    """
    state, best, highest = board.tables[level(board, depth)], board.size, -np.inf
    for j in range(board.size):
        score = abs(state[CORRELATION, j])
        if orthogonal:
            score *= (state[CORRELATION, j] if nonnegative else score) / state[ENERGY, j]
        if score > highest and state[ENERGY, j] > SPANNED:
            best, highest = j, score
    return best
