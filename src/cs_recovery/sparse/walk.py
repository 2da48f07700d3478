"""The search for an exact fit: a random walk over bases, with a birthday test at each one.

A basis is m columns, and its tableau expresses y and every other column in them. A step is one
simplex pivot, drawn so as to favour a small sum of |x|. Between steps, a probe sets three basis
columns aside. Seen from the other m - 3 and y, each outside column is then a direction in a plane,
and two columns complete an exact fit if their directions coincide. Hashing the directions tests
all n^2 / 2 pairs in O(n), so a basis may lack two columns of the support and still reveal it.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from cs_recovery.sparse.arrays import Floats, Indices, Singles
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
    smaller,
    store,
)

_RANDOM, _STEPS, _LOADED = range(3)  # Entries of `State.counts`.
_TABU, _DIRECTION = range(2)  # Rows of `State.work`.
_RELOAD_STEPS = 4096  # Rounding errors build up in the tableau.
_MIN_PIVOT = 1e-6
_SAME = 1e-5  # Relative differences below this are worth a closer look.
_SEEN_BITS = 16

# The log weight of a step. It falls with the relative growth of x in either norm, times m.
_L1_WEIGHT, _L2_WEIGHT = 0.5, 0.175
_NEGATIVE_COST = 8.0  # How much more a negative entry counts, where x must be nonnegative.
_LENGTH_POWER = 0.8  # Short steps only shuffle small entries, which the probes see through anyway.
_PIVOT_POWER = 0.2  # A basis of smaller volume is likelier to have produced y.
_TABU_COST, _TABU_DECAY = 8.0, 0.7  # For a column that has just left.


class State(NamedTuple):
    matrix: Floats  # (m, n)
    target: Floats  # (m,)
    full: Floats  # (m, at least n + 1): the tableau while a basis is being loaded
    tableau: Floats  # (m, width): the outside columns, padding, and y
    inside: Indices  # (m,): each row's column
    outside: Indices  # (n,): each slot's column; while loading, the columns in order of preference
    counts: Indices
    factors: Floats  # (m,) scratch
    rows: Singles  # (m, 2) scratch
    work: Singles  # (2, width)
    buckets: NDArray[np.uint16]
    ranks: Indices  # (m,): the rows, by rising |x|
    codes: Indices  # (n,): the code of a set of columns is the XOR of theirs
    seen: NDArray[np.uint8]  # The codes of the sets that were probed.
    dice: Singles
    columns: Indices  # (2, m + 2): the cheapest basis so far, and the latest exact fit
    values: Floats  # (2, m + 2): their coefficients; the first row ends with its cost
    nonnegative: bool
    tolerance: float  # The mismatch below which a fit by m - 1 columns is reported.


@inlined
def _exchange(table: Floats, row: int, slot: int, factors: Floats) -> None:
    """Pivot, and leave in `slot` the column that `row` stood for."""
    m, width = table.shape
    inverse = 1.0 / table[row, slot]
    for i in range(m):
        factors[i] = table[i, slot] * inverse
    factors[row] = 1.0 - inverse
    for j in range(0, width, LANES):
        source = load(table, row, j)
        for i in range(m):
            store(table, i, j, load(table, i, j) - factors[i] * source)
    for i in range(m):
        table[i, slot] = -factors[i]
    table[row, slot] = inverse


@kernel
def _load(state: State) -> None:
    """Bring one more column into the basis: the first in `outside` that is independent."""
    full, order, loaded = state.full, state.outside, state.counts[_LOADED]
    m, n = state.matrix.shape
    if loaded == 0:
        for i in range(m):
            state.inside[i], full[i, n] = -1, state.target[i]
            for j in range(n):
                full[i, j] = state.matrix[i, j]
    row, place, strongest = 0, loaded, -1.0
    for candidate in range(loaded, n):
        for i in range(m):
            if state.inside[i] < 0 and abs(full[i, order[candidate]]) > strongest:
                row, place, strongest = i, candidate, abs(full[i, order[candidate]])
        if strongest > 1e-3:
            break
    order[loaded], order[place] = order[place], order[loaded]
    _exchange(full, row, order[loaded], state.factors)
    state.inside[row], state.counts[_LOADED] = order[loaded], loaded + 1
    if loaded + 1 == m:
        for slot in range(n - m):
            order[slot] = order[slot + m]
        for i in range(m):
            state.tableau[i, -1], state.ranks[i] = full[i, n], i
            for slot in range(n - m):
                state.tableau[i, slot] = full[i, order[slot]]


@kernel
def _unload(state: State) -> None:
    m, n = state.matrix.shape
    for slot in range(n - m - 1, -1, -1):
        state.outside[slot + m] = state.outside[slot]
    for i in range(m):
        state.outside[i] = state.inside[i]
    state.counts[_LOADED] = 0


@inlined
def _price(state: State, value: float) -> float:
    """The slope of a coefficient's cost."""
    return 1.0 if value >= 0 else -_NEGATIVE_COST if state.nonnegative else -1.0


@inlined
def _reciprocal(value: float) -> float:
    return 1.0 / (value if abs(value) > 1e-12 else 1e-12)


@inlined
def _step(state: State, cost: float, energy: float) -> None:
    """Raise or lower one outside column until a basis column reaches zero, and exchange them."""
    table, rows, work = state.tableau, state.rows, state.work
    m, n = state.matrix.shape
    bits = draw(state.counts)
    sign = 1.0 if state.nonnegative or bits & DICE else -1.0
    linear, square = _L1_WEIGHT * m / cost, _L2_WEIGHT * m / energy
    for i in range(m):
        x = table[i, -1]
        rows[i, 0] = sign * (linear * _price(state, x) + 2 * square * x)
        rows[i, 1] = sign * _reciprocal(x)
    highest, slots = singles(-1e29), singles(-1.0)
    for j in range(0, n - m, LANES):
        gain, norm, speed, pivot = singles(-linear), singles(1.0), singles(1e-6), singles(0.0)
        for i in range(m):
            value = singles(load(table, i, j))
            gain += rows[i, 0] * value
            norm += value * value
            rate = rows[i, 1] * value
            pivot, speed = pick(rate, speed, value, pivot), larger(rate, speed)
        t, tabu = 1.0 / speed, load(work, _TABU, j)
        store(work, _TABU, j, tabu * _TABU_DECAY + 1e-9)  # Never a slow denormal number.
        score = load(state.dice, 0, j + (bits & (DICE - 1))) - tabu + t * (gain - square * t * norm)
        score += _LENGTH_POWER * rough_log(t) - _PIVOT_POWER * rough_log(abs(pivot))
        score = pick(abs(pivot), _MIN_PIVOT, pick(n - m, count_from(j), score, -1e30), -1e30)
        slots, highest = pick(score, highest, count_from(j), slots), larger(score, highest)
    slot = winner(highest, slots)
    if slot < 0:
        return
    leaving, fastest = 0, 0.0
    for i in range(m):
        rate = rows[i, 1] * table[i, slot] if abs(table[i, slot]) > 0.5 * _MIN_PIVOT else 0.0
        leaving, fastest = i if rate > fastest else leaving, max(rate, fastest)
    _exchange(table, leaving, slot, state.factors)
    state.inside[leaving], state.outside[slot] = state.outside[slot], state.inside[leaving]
    work[_TABU, slot] = _TABU_COST


@kernel
def _report(state: State, first: int, second: int, one: float, other: float) -> bool:
    """Give two slots these coefficients, and record the fit. True if it looks exact."""
    table, columns, values = state.tableau, state.columns[1], state.values[1]
    m, total = len(table), abs(one) + abs(other)
    for i in range(m):
        columns[i] = state.inside[i]
        values[i] = table[i, -1] - one * table[i, first] - other * table[i, second]
        total += abs(values[i])
    columns[m], columns[m + 1] = state.outside[first], state.outside[second]
    values[m], values[m + 1] = one, other
    small, tiny, near = 0, 0, _SAME * total / m
    for value in values:
        if state.nonnegative and value < -near:
            return False
        small += abs(value) < near
        tiny += abs(value) < state.tolerance * total / m
    # Three zeros can be a chance collision of rounded keys. A fourth, or more digits, cannot.
    return (small >= 4 or tiny >= 3) and total < 1e4 * m


@inlined
def _key(work: Singles, slot: int) -> np.uint32:
    """A direction, rounded to 16 bits of precision."""
    return f32(work[_DIRECTION, np.uint64(slot)]).view(np.uint32) >> np.uint32(7)


@inlined
def _probe(state: State, a: int, b: int, c: int) -> bool:
    """Look for up to two outside columns that can replace rows a, b and c. |x| is largest at a."""
    table, work = state.tableau, state.work
    m, n = state.matrix.shape
    inverse = _reciprocal(table[a, -1])
    p, q, aligned = table[b, -1] * inverse, table[c, -1] * inverse, singles(0.0)
    for j in range(0, n - m, LANES):
        top = load(table, a, j)
        u, v = singles(load(table, b, j) - p * top), singles(load(table, c, j) - q * top)
        store(work, _DIRECTION, j, u / v)
        margin = _SAME * abs(singles(top)) - smaller(abs(u), abs(v))
        aligned = larger(pick(n - m, count_from(j), margin, 0.0), aligned)
    if largest(aligned) > 0:  # One column may do by itself.
        for j in range(n - m):
            u, v = table[b, j] - p * table[a, j], table[c, j] - q * table[a, j]
            near = min(abs(u), abs(v)) < _SAME * abs(table[a, j])
            if near and _report(state, j, j, table[a, -1] / table[a, j], 0.0):
                return True
    buckets, mask = state.buckets, np.uint32(len(state.buckets) - 1)
    # Four loads, then four stores: alternating them makes each load wait for the store before it.
    for j in range(0, n - m, 4):
        keys = _key(work, j), _key(work, j + 1), _key(work, j + 2), _key(work, j + 3)
        for lane in range(4):
            buckets[keys[lane] & mask] = j + lane
    for j in range(n - m):
        k = np.int64(buckets[_key(work, j) & mask])
        if (_key(work, k) == _key(work, j)) & (k != j) & (k < n - m):
            u, w = table[b, j] - p * table[a, j], table[b, k] - p * table[a, k]
            determinant = w * table[a, j] - u * table[a, k]
            if abs(determinant) > 1e-9 * abs(w * table[a, j]):  # Parallel columns always coincide.
                scale = table[a, -1] / determinant
                if _report(state, j, k, w * scale, -u * scale):
                    return True
    return False


@inlined
def _survey(state: State) -> tuple[float, float]:
    """Rank the rows, keep the basis if it is the cheapest yet, and return its cost and |x|^2."""
    table, ranks, size, cost, energy = state.tableau, state.ranks, state.factors, 0.0, 0.0
    m = len(table)
    for i in range(m):
        x = table[i, -1]
        size[i] = abs(x) + i * 1e-14  # No ties.
        cost += x * _price(state, x)
        energy += x * x
    for i in range(m):
        place = 0
        for other in range(m):
            place += size[other] < size[i]
        ranks[place] = i
    if cost < state.values[0, -1]:
        state.values[0, -1] = cost
        for i in range(len(table)):
            state.columns[0, i], state.values[0, i] = state.inside[i], table[i, -1]
    return cost, energy


@inlined
def _inspect(state: State) -> bool:
    """Probe the three smallest rows whose removal leaves a set that has not been probed yet."""
    ranks, codes, inside, whole = state.ranks, state.codes, state.inside, 0
    slot = np.int64(0)  # Any will do. A literal would make numba compile `_report` again.
    if abs(state.tableau[ranks[0], -1]) < _SAME and _report(state, slot, slot, 0.0, 0.0):
        return True
    for column in inside:
        whole ^= codes[column]
    for a in range(2, len(ranks)):
        for b in range(1, a):
            part = whole ^ codes[inside[ranks[a]]] ^ codes[inside[ranks[b]]]
            for c in range(b):
                code = part ^ codes[inside[ranks[c]]]
                if state.seen[code >> 8] != code & 255 | 1:
                    state.seen[code >> 8] = code & 255 | 1
                    return _probe(state, ranks[a], ranks[b], ranks[c])
    return False


@entry()
def _advance(state: State, steps: int) -> bool:
    counts, m = state.counts, len(state.inside)
    for _ in range(steps):
        if counts[_LOADED] < m:
            _load(state)
            continue
        cost, energy = _survey(state)
        found = _inspect(state)
        _step(state, cost, energy)
        counts[_STEPS] += 1
        if counts[_STEPS] % _RELOAD_STEPS == 0:
            _unload(state)
        if found:
            return True
    return False


class Walk:
    """Searches the bases of `matrix`, which must be wide and have independent rows."""

    def __init__(self, matrix: Floats, nonnegative: bool, seed: int) -> None:
        m, n = matrix.shape
        width, random = padded_width(n - m + 1), np.random.default_rng(seed)
        self._first_draw = random.integers(1 << 62)
        self._state = State(
            matrix=matrix,
            target=np.zeros(m),
            full=aligned_zeros((m, padded_width(n + 1))),
            tableau=aligned_zeros((m, width)),
            inside=np.zeros(m, np.int64),
            outside=np.zeros(n, np.int64),
            counts=np.zeros(3, np.int64),
            factors=np.zeros(m),
            rows=np.zeros((m, 2), np.float32),
            work=aligned_zeros((2, width), np.float32),
            buckets=np.zeros(32 << (n - m).bit_length(), np.uint16),
            ranks=np.zeros(m, np.int64),
            codes=random.integers(0, 1 << (_SEEN_BITS + 8), (n,)),
            seen=np.zeros(1 << _SEEN_BITS, np.uint8),
            dice=gumbel_dice(random, width),
            columns=np.zeros((2, m + 2), np.int64),
            values=np.zeros((2, m + 2)),
            nonnegative=nonnegative,
            tolerance=max(1e-10, _SAME / max(1, min(math.comb(n, m - 1), 10**12) / 1e5)),
        )
        self.advance(0)  # Loads the compiled code.

    def start(self, target: Floats, first_columns: Indices) -> None:
        state = self._state
        others = np.ones(len(state.outside), bool)
        others[first_columns] = False
        np.concatenate([first_columns, others.nonzero()[0]], out=state.outside)
        state.target[:] = target
        state.counts[:] = 0
        state.seen[:] = state.work[:] = 0
        state.counts[_RANDOM] = self._first_draw
        state.values[0, -1] = np.inf

    def advance(self, steps: int) -> bool:
        """Take up to `steps` steps. True if it stopped early, because there is a new `fit`."""
        return _advance(self._state, steps)

    @property
    def fit(self) -> tuple[Indices, Floats]:
        """Columns and coefficients, of which enough are nearly zero to suggest an exact fit."""
        columns, values = self._state.columns[1], self._state.values[1]
        return columns[values != 0], values[values != 0]

    @property
    def cheapest(self) -> tuple[Indices, Floats] | None:
        """The basis with the least sum of |x| so far, and its coefficients."""
        columns, values = self._state.columns[0], self._state.values[0]
        return (columns[:-2], values[:-2]) if values[-1] < np.inf else None

    @property
    def steps(self) -> int:
        return int(self._state.counts[_STEPS])

    @property
    def supports_tested(self) -> float:
        return self.steps * self._state.tableau.shape[1] ** 2 / 2
