"""The two policy/value networks, evaluated on a state of the board."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from cs_recovery.sparse.arrays import Floats, Singles
from cs_recovery.sparse.board import (
    CENTROID,
    COEFFICIENTS,
    CORRELATION,
    ENERGY,
    SPANNED,
    Board,
    add_rows,
    level,
)
from cs_recovery.sparse.compiled import inlined, kernel
from cs_recovery.sparse.lanes import (
    LANES,
    larger,
    load,
    root,
    rough_log,
    singles,
    smaller,
    store,
)

COLUMN_FEATURES = 18
ILLEGAL = -1e30


class Brain(NamedTuple):
    first: Singles
    second: Singles
    head: Singles  # Empty for the paper's network.
    nonnegative: bool
    features: Singles  # (2 or COLUMN_FEATURES, width)
    hidden: Singles  # (2, units, width), or (1, 1, units) for the paper's network
    outputs: Singles  # (1, width + LANES): each column's logit, the stop action's, and the value


@kernel
def _column_features(
    state: Floats, depth: int, m: int, n: int, nonnegative: bool, out: Singles
) -> None:
    """What choosing each column would do, in terms that depend on neither A's size nor scale."""
    spare, count, signs = m - depth, depth + 1, 1.0 if nonnegative else 0.0
    unexplained = max(state[CORRELATION, -1], 1e-16)
    for j in range(0, out.shape[1], LANES):
        energy = larger(load(state, ENERGY, j), SPANNED)
        step = singles(load(state, CORRELATION, j)) / energy
        signed = step if nonnegative else abs(step)
        # Statistics of the coefficients as they would be with this column among them.
        squares, sizes, most = step * step + 1e-12, singles(0.0), abs(step)
        negative, least = singles(0.0), singles(1e9)
        for i in range(COEFFICIENTS, COEFFICIENTS + depth):
            moved = state[i, -1] - step * singles(load(state, i, j))
            squares += moved * moved
            sizes += abs(moved)
            negative -= smaller(moved, 0.0)
            least, most = smaller(abs(moved), least), larger(abs(moved), most)
        inverse_rms = root(count / squares)
        cosine = signed * root(energy * (1 / unexplained))
        surprise = cosine * (0.5 * spare**0.5)
        store(out, 0, j, cosine)
        store(out, 1, j, surprise)
        store(out, 2, j, 0.5 * surprise * abs(surprise) / (1.0 + abs(surprise)))
        store(out, 3, j, 0.2 * rough_log(larger(1.0 - cosine * cosine, 1e-6)))
        store(out, 4, j, signed * inverse_rms)
        store(out, 5, j, 0.7 * rough_log(energy * (m / spare) + 1e-3))
        store(out, 6, j, 0.7 * rough_log(squares + 1e-2))
        store(out, 7, j, signs * root(negative * inverse_rms))
        store(out, 8, j, 0.2 * rough_log(smaller(least * inverse_rms, 1.0) + 1e-6))
        store(out, 9, j, sizes * inverse_rms * (1 / count))
        store(out, 10, j, rough_log(most * inverse_rms + 0.1))
        store(out, 11, j, signs * m / n * load(state, CENTROID, j))
        store(out, 12, j, 0.2 * rough_log(abs(step) * inverse_rms + 1e-4))
        store(out, 13, j, 1 / spare)
        store(out, 14, j, depth / m)
        store(out, 15, j, 0.2 * rough_log(unexplained * m / spare))
        store(out, 16, j, m / n)
        store(out, 17, j, signs * state[CENTROID, -1] / (unexplained * n) ** 0.5)


@kernel
def _column_layer(inputs: Singles, weights: Singles, outputs: Singles) -> None:
    for j in range(0, inputs.shape[1], LANES):
        for unit in range(0, len(weights), 4):
            p, q, r, s = weights[unit], weights[unit + 1], weights[unit + 2], weights[unit + 3]
            a, b, c, d = singles(p[-1]), singles(q[-1]), singles(r[-1]), singles(s[-1])
            for i in range(len(inputs)):
                value = load(inputs, i, j)
                a, b, c, d = a + p[i] * value, b + q[i] * value, c + r[i] * value, d + s[i] * value
            store(outputs, unit, j, larger(a, 0.0))
            store(outputs, unit + 1, j, larger(b, 0.0))
            store(outputs, unit + 2, j, larger(c, 0.0))
            store(outputs, unit + 3, j, larger(d, 0.0))


@inlined
def _column_network(board: Board, brain: Brain, depth: int) -> None:
    state, m = board.tables[level(board, depth)], len(board.matrix)
    _column_features(state, depth, m, board.size, brain.nonnegative, brain.features)
    _column_layer(brain.features, brain.first, brain.hidden[0])
    _column_layer(brain.hidden[0], brain.second, brain.hidden[1])
    for j in range(0, state.shape[1], LANES):
        logits = singles(brain.head[0, -1])
        for unit in range(len(brain.second)):
            logits += brain.head[0, unit] * load(brain.hidden[1], unit, j)
        store(brain.outputs, 0, j, logits)


@inlined
def _paper_network(board: Board, brain: Brain, depth: int) -> None:
    state, n, features = board.tables[level(board, depth)], board.size, brain.features
    hidden, outputs = brain.hidden[0, 0], brain.outputs[0, : n + 2]
    scale = 1.0 / np.sqrt(max(state[CORRELATION, -1], 1e-16))
    for j in range(n):
        features[0, j], features[1, j] = 0, state[CORRELATION, j] * scale
    for i in range(depth):
        features[0, board.chosen[i]] = state[COEFFICIENTS + i, -1]
    for unit in range(len(hidden)):
        hidden[unit] = brain.first[-1, unit]
    add_rows(hidden, features[0, :n], brain.first)
    add_rows(hidden, features[1, :n], brain.first[n:])
    for unit in range(len(hidden)):
        hidden[unit] = max(hidden[unit], f32(0))
    for j in range(n + 2):
        outputs[j] = brain.second[-1, j]
    add_rows(outputs, hidden, brain.second)


@kernel
def evaluate(board: Board, brain: Brain, depth: int) -> int:
    """Fill `brain.features` and `brain.outputs`. Returns the best column, or n if none is left."""
    if len(brain.head):
        _column_network(board, brain, depth)
    else:
        _paper_network(board, brain, depth)
    state, n, outputs = board.tables[level(board, depth)], board.size, brain.outputs[0]
    best, highest = n, f32(ILLEGAL)
    for j in range(n):
        if state[ENERGY, j] <= SPANNED:
            outputs[j] = f32(ILLEGAL)
        elif outputs[j] > highest:
            best, highest = j, outputs[j]
    for extra in range(1, len(brain.head)):  # Stop and value, from the best column's units.
        output = brain.head[extra, -1]
        for unit in range(len(brain.second)):
            output += brain.head[extra, unit] * brain.hidden[1, unit, best]
        outputs[n + extra - 1] = output
    return best
