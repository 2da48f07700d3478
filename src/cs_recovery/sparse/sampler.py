"""The search under noise: a random walk over supports, which keeps the most probable ones.

With a Gaussian prior on each nonzero, a support's posterior weight is known exactly. The table is
the swept form of that ridge problem on the current support. One pass over it scores every way to
add, drop or swap a column, and a step draws one of them.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cs_recovery.sparse.arrays import Floats, Indices, Singles
from cs_recovery.sparse.certificate import log_binomials
from cs_recovery.sparse.compiled import (
    DICE,
    aligned_zeros,
    draw,
    entry,
    gumbel_dice,
    inlined,
    kernel,
    padded_width,
    winner,
)
from cs_recovery.sparse.lanes import (
    LANES,
    count_from,
    larger,
    largest,
    load,
    pick,
    rough_log,
    singles,
    store,
)

# Rows of the table. Member i of the support has row _MEMBERS + i: each column's coefficient on it.
_CORRELATION, _ENERGY, _OVERLAP, _MEMBERS = range(4)
_RANDOM, _STEPS, _SIZE, _LOADED = range(4)  # Entries of `State.counts`.
_CURRENT, _BEST = range(2)  # Entries of `State.scores`.
_RELOAD_STEPS = 1024  # Rounding errors build up in the table.
_BARRED = 1e30
_LEADERS = 24
_HOPELESS = 12.0  # A log weight this far below the best is not worth correcting.

_MEAN = 1.2  # Of a nonnegative nonzero, in standard deviations.
_SIZE_COST = 2.0  # For each member, or the walk would linger among supports that fit anything.
_REACH = 5.0  # Estimates this many noise errors apart count as versions of one answer.
_HEAT = 1.5
_TABU_COST, _TABU_DECAY = 100.0, 0.8  # For a column that has just left.
_KICK_EVERY, _KICK = 40, 3  # The last of these steps each drop a random member.


class State(NamedTuple):
    matrix: Floats  # (m, width), scaled so that the noise and each nonzero have variance 1
    opening: Floats  # (2, width): the first two rows of the table for the empty support
    table: Floats  # (3 + capacity, width)
    members: Indices  # (capacity,)
    means: Floats  # (capacity,): the members' coefficients
    variances: Floats  # (capacity,)
    scratch: Floats  # (m,)
    priors: Floats  # (capacity + 2,): the walk's log prior of a support, by its size
    barred: Singles  # (1, width): what a column's score loses; all of it for members and padding
    counts: Indices
    scores: Floats
    leaders: Floats  # (_LEADERS, n): the coefficients on the most probable supports
    ratings: Floats  # (_LEADERS,): their log weights
    dice: Singles
    nonnegative: bool


@kernel
def _sweep(state: State, column: int, pivot: float, correlation: float) -> None:
    """Eliminate the row _OVERLAP, which belongs to `column`. A negative pivot undoes that."""
    table, size, inverse = state.table, state.counts[_SIZE], 1.0 / pivot
    factors = state.scratch
    for i in range(size):
        factors[i] = table[_MEMBERS + i, column] * inverse
        state.means[i] -= factors[i] * correlation
        state.variances[i] += factors[i] * factors[i] * pivot
    for j in range(0, table.shape[1], LANES):
        overlap = load(table, _OVERLAP, j)
        store(
            table, _CORRELATION, j, load(table, _CORRELATION, j) - overlap * (correlation * inverse)
        )
        store(table, _ENERGY, j, load(table, _ENERGY, j) - overlap * overlap * inverse)
        for i in range(size):
            store(table, _MEMBERS + i, j, load(table, _MEMBERS + i, j) - factors[i] * overlap)
    for i in range(size):
        table[_MEMBERS + i, column] = factors[i]
    state.scores[_CURRENT] += 0.5 * (correlation * correlation * inverse - math.log(abs(pivot)))


@inlined
def _add(state: State, column: int) -> None:
    table, matrix, size = state.table, state.matrix, state.counts[_SIZE]
    for i in range(len(matrix)):
        state.scratch[i] = matrix[i, column]
    for member in range(size):
        coefficient, other = table[_MEMBERS + member, column], state.members[member]
        for i in range(len(matrix)):
            state.scratch[i] -= coefficient * matrix[i, other]
    pivot, correlation = max(table[_ENERGY, column], 1.0), table[_CORRELATION, column]
    for j in range(0, table.shape[1], LANES):
        overlap = state.scratch[0] * load(matrix, 0, j)
        for i in range(1, len(matrix)):
            overlap += state.scratch[i] * load(matrix, i, j)
        store(table, _OVERLAP, j, overlap)
        store(table, _MEMBERS + size, j, overlap * (1.0 / pivot))
    # A member's column holds minus its covariances, so there the new row is its coefficient.
    for member in range(size):
        other, coefficient = state.members[member], table[_MEMBERS + member, column]
        table[_OVERLAP, other], table[_MEMBERS + size, other] = coefficient, coefficient / pivot
    _sweep(state, column, pivot, correlation)
    table[_MEMBERS + size, column] = -1.0 / pivot
    state.members[size], state.barred[0, column] = column, _BARRED
    state.means[size], state.variances[size] = correlation / pivot, 1.0 / pivot
    state.counts[_SIZE] = size + 1


@inlined
def _drop(state: State, member: int) -> None:
    table, last = state.table, state.counts[_SIZE] - 1
    column, mean, variance = state.members[member], state.means[member], state.variances[member]
    for j in range(0, table.shape[1], LANES):
        store(table, _OVERLAP, j, load(table, _MEMBERS + member, j))
        store(table, _MEMBERS + member, j, load(table, _MEMBERS + last, j))
    state.members[member], state.counts[_SIZE] = state.members[last], last
    state.means[member], state.variances[member] = state.means[last], state.variances[last]
    _sweep(state, column, -variance, mean)
    for i in range(last):
        table[_MEMBERS + i, column] *= -1.0
    table[_CORRELATION, column], table[_ENERGY, column] = mean / variance, 1.0 / variance
    state.barred[0, column] = _TABU_COST


@inlined
def _prior_correction(state: State) -> float:
    """Swaps the walk's prior, whose scale is a guess, for one that suits every scale."""
    size, means, variances = state.counts[_SIZE], state.means, state.variances
    correction, top, energy = 0.5 * size * math.log(2 * math.pi), 0.0, 0.0
    for i in range(size):
        correction += 0.5 * (means[i] - _MEAN * state.nonnegative) ** 2
        square = means[i] ** 2 + variances[i]
        top, energy = max(top, square), energy + square
        deviations = means[i] / math.sqrt(2 * variances[i])
        if state.nonnegative and deviations < 2:  # The chance that it is positive.
            correction += math.log(0.5 * math.erfc(-max(deviations, -20.0)))
    if state.nonnegative:  # Uniform from zero to an unknown bound, or else Gaussian.
        return correction - 0.5 * size * math.log(top) - math.log(size)
    return correction - 0.5 * size * math.log(math.pi * energy) + math.lgamma(size / 2)


@inlined
def _record(state: State) -> None:
    """Keep the current support if it is new, and more probable than one of the leaders."""
    size, scores, ratings = state.counts[_SIZE], state.scores, state.ratings
    score = scores[_CURRENT] + state.priors[size] + _SIZE_COST * size
    scores[_BEST] = max(score, scores[_BEST])
    if score < scores[_BEST] - _HOPELESS:
        return
    if size:
        score += _prior_correction(state)
    last = 0
    for leader in range(_LEADERS):
        if abs(ratings[leader] - score) < 1e-5:
            return
        last = leader if ratings[leader] < ratings[last] else last
    if score > ratings[last]:
        ratings[last] = score
        for j in range(state.leaders.shape[1]):
            state.leaders[last, j] = 0.0
        for i in range(size):
            state.leaders[last, state.members[i]] = state.means[i]


@inlined
def _choose_move(state: State) -> tuple[int, int]:
    """The member to drop and the column to add. Either may be -1, for none."""
    table, size, priors = state.table, state.counts[_SIZE], state.priors
    best, leaving, entering = -0.1 * _BARRED, -1, -1
    for member in range(size + 1):  # The last pass drops nothing.
        offset = draw(state.counts) % DICE
        gain, inverse, shift = priors[size + 1] - priors[size], 0.0, 0.0
        if member < size:
            inverse = 1.0 / state.variances[member]
            shift = state.means[member] * inverse
            gain = 0.5 * (largest(rough_log(inverse)) - shift * state.means[member])
            if member == size - 1:  # It has just entered.
                gain -= _TABU_COST
            if state.nonnegative and shift < 0:  # Its fit is worth nothing.
                gain += 0.5 * shift * state.means[member]
            alone = (
                gain + priors[size - 1] - priors[size] + _HEAT * state.dice[0, offset ^ DICE // 2]
            )
            if alone > best:
                best, leaving, entering = alone, member, -1
        row = _MEMBERS + member if member < size else _ENERGY
        highest, columns = singles(-_BARRED), singles(0.0)
        for j in range(0, table.shape[1], LANES):
            overlap = singles(load(table, row, j))
            correlation = singles(load(table, _CORRELATION, j)) + overlap * shift
            energy = larger(singles(load(table, _ENERGY, j)) + overlap * overlap * inverse, 1.0)
            square = correlation * (abs(correlation) if state.nonnegative else correlation)
            score = 0.5 * (square / energy - rough_log(energy)) - load(state.barred, 0, j)
            score += _HEAT * load(state.dice, 0, offset + j)
            columns, highest = pick(score, highest, count_from(j), columns), larger(score, highest)
        if gain + largest(highest) > best and (member < size or size < len(state.members)):
            best, entering = gain + largest(highest), winner(highest, columns)
            leaving = member if member < size else -1
    return leaving, entering


@entry()
def _advance(state: State, steps: int) -> None:
    counts, table = state.counts, state.table
    for _ in range(steps):
        leaving = entering = -1
        if counts[_STEPS] % _RELOAD_STEPS == 0 and counts[_SIZE] >= counts[_LOADED]:
            counts[_LOADED] = counts[_SIZE]
            counts[_SIZE] = state.scores[_CURRENT] = 0
            for j in range(0, table.shape[1], LANES):
                store(table, _CORRELATION, j, load(state.opening, _CORRELATION, j))
                store(table, _ENERGY, j, load(state.opening, _ENERGY, j))
        if counts[_SIZE] < counts[_LOADED]:
            entering = state.members[counts[_SIZE]]
        else:
            counts[_LOADED] = 0
            _record(state)
            if counts[_STEPS] % _KICK_EVERY >= _KICK_EVERY - _KICK and counts[_SIZE]:
                leaving = draw(counts) % counts[_SIZE]
            else:
                leaving, entering = _choose_move(state)
            for j in range(0, table.shape[1], LANES):
                barred = load(state.barred, 0, j)
                store(state.barred, 0, j, pick(barred, 1e9, barred, barred * _TABU_DECAY + 1e-9))
        if leaving >= 0:
            _drop(state, leaving)
        if entering >= 0:
            _add(state, entering)
        counts[_STEPS] += counts[_SIZE] >= counts[_LOADED]


class Sampler:
    """Searches supports of up to `capacity` columns. The columns should be of similar length."""

    def __init__(self, matrix: Floats, capacity: int, nonnegative: bool, seed: int) -> None:
        m, n = matrix.shape
        width, random = padded_width(n), np.random.default_rng(seed)
        self._matrix, self._energies = matrix, np.square(matrix).sum(axis=0)
        self._first_draw = random.integers(1 << 62)
        self._mean, self._spread, self._reach = _MEAN * nonnegative, 1.0, 1.0
        cost = _SIZE_COST + 0.5 * self._mean**2
        priors = -cost * np.arange(capacity + 2) - log_binomials(n, capacity + 1)
        priors[-1] = -_BARRED
        self._state = State(
            matrix=aligned_zeros((m, width)),
            opening=aligned_zeros((2, width)),
            table=aligned_zeros((_MEMBERS + capacity, width)),
            members=np.zeros(capacity, np.int64),
            means=np.zeros(capacity),
            variances=np.zeros(capacity),
            scratch=np.zeros(m),
            priors=priors,
            barred=aligned_zeros((1, width), np.float32),
            counts=np.zeros(4, np.int64),
            scores=np.zeros(2),
            leaders=np.zeros((_LEADERS, n)),
            ratings=np.zeros(_LEADERS),
            dice=gumbel_dice(random, width),
            nonnegative=nonnegative,
        )
        self.advance(0)  # Loads the compiled code.

    def start(self, y: Floats, noise: float, first_columns: Indices) -> None:
        state, n, size = self._state, len(self._energies), len(first_columns)
        # The prior's scale comes from y, as if most of the first columns were true ones.
        power = max(y @ y, noise**2 * len(y)) / (self._energies.mean() * max(0.75 * size, 1))
        self._spread = math.sqrt(power / (1 + self._mean**2))
        gain = self._spread / noise
        self._reach = _REACH * noise * math.sqrt(len(y) / self._energies.mean())
        np.multiply(self._matrix, gain, out=state.matrix[:, :n])
        state.opening[_CORRELATION] = (y / noise) @ state.matrix + self._mean
        state.opening[_ENERGY, :n] = self._energies * gain**2 + 1
        state.barred[0, :n], state.barred[0, n:] = 0, _BARRED
        state.members[:size] = first_columns
        state.counts[:] = self._first_draw, 0, size, 0
        state.scores[:] = 0, -np.inf
        state.ratings[:] = -np.inf

    def advance(self, steps: int) -> None:
        _advance(self._state, steps)

    @property
    def estimate(self) -> Floats | None:
        """The mean of the heaviest cluster of leaders. A mean over all would match none of them."""
        ratings = self._state.ratings
        known = ratings > -np.inf
        if not known.any():
            return None
        leaders, weights = self._state.leaders[known], np.exp(ratings[known] - ratings.max())
        products = leaders @ leaders.T
        closeness = 2 * products - products.diagonal() - products.diagonal()[:, None]
        clusters = np.exp(closeness * (0.5 * (self._spread / self._reach) ** 2)) * weights
        weights = clusters[clusters.sum(axis=1).argmax()]
        weights /= weights.sum()
        return (weights @ leaders) * (weights @ (leaders != 0) > 0.3) * self._spread
