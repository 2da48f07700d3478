"""Places the things that moved in a scan that was lost whole, part of the way along their path.

A beam's own readings cannot: a leg that crosses it in the lost scan is in neither neighbour.
"""

from __future__ import annotations

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cs_recovery.signals.beams import agree
from cs_recovery.signals.history import Floats

_LEAST_BEAMS = 5
_FASTEST = 2.5  # Metres a second: a walker's foot.
# In a match, a change of width counts as this many times its size in distance.
_WIDTH_WEIGHT = 2.0
_MOST_THINGS = 256


def follow_motion(
    increment: float, times: Floats, ranges: Floats, fills: Floats, filled: NDArray[np.bool_]
) -> None:
    """Change `fills` where `filled`. `ranges` has NaN if lost, and inf for no return."""
    empty = np.isnan(ranges).all(axis=1)
    arrived = np.flatnonzero(~empty)
    for i in np.flatnonzero(np.diff(arrived) > 1):
        first, last = arrived[i : i + 2]
        before, after, seconds = ranges[first], ranges[last], times[last] - times[first]
        pairs = _match(_moved(before, after, increment), _moved(after, before, increment), seconds)
        for row in range(first + 1, last) if len(pairs) else ():
            share = (times[row] - times[first]) / seconds
            _draw(pairs, before, after, share, fills[row], filled[row])


def _match(earlier: Floats, later: Floats, seconds: float) -> NDArray[np.int64]:
    """The beams of each thing then and now, as (pairs, 2, 2). The best matches are made first."""
    distances = np.linalg.norm(earlier[:, None, 2:] - later[None, :, 2:], axis=2)
    pairs = []
    while distances.min(initial=np.inf) < _FASTEST * seconds:
        i, j = np.unravel_index(distances.argmin(), distances.shape)
        distances[i] = distances[:, j] = np.inf
        pairs.append((earlier[i, :2], later[j, :2]))
    return np.array(pairs, np.int64)


@njit(cache=True)
def _moved(scan: Floats, other: Floats, increment: float) -> Floats:
    """The surfaces of `scan` that `other` does not show: first and end beam, x, y and width."""
    things, count, end = np.empty((_MOST_THINGS, 5)), 0, 0
    while end < len(scan) and count < _MOST_THINGS:
        start, total, gone = end, 0.0, 0
        while end < len(scan) and math.isfinite(scan[end]):
            if end > start and not agree(scan[end], scan[end - 1]):
                break
            total += scan[end]
            gone += not (other[end] < scan[end] or agree(other[end], scan[end]))
            end += 1
        if end - start >= _LEAST_BEAMS and gone >= 2:
            distance, angle = total / (end - start), increment * (start + end) / 2
            x, y = distance * math.cos(angle), distance * math.sin(angle)
            things[count] = float(start), float(end), x, y, _WIDTH_WEIGHT * abs(increment) * total
            count += 1
        end = max(end, start + 1)
    return things[:count]


@njit(cache=True)
def _draw(
    pairs: NDArray[np.int64],
    before: Floats,
    after: Floats,
    share: float,
    fills: Floats,
    filled: NDArray[np.bool_],
) -> None:
    for pair in pairs:  # Take each thing from where it was and will be.
        for side, (own, other) in enumerate(((before, after), (after, before))):
            for beam in range(pair[side, 0], pair[side, 1]):
                behind = own[beam] < other[beam] < math.inf and not agree(own[beam], other[beam])
                if behind and filled[beam]:
                    fills[beam] = other[beam]
    for (a, a_end), (b, b_end) in pairs:
        start, end = a + share * (b - a), a_end + share * (b_end - a_end)
        for beam in range(math.floor(start + 0.5 - 1e-6), math.ceil(end - 0.5 + 1e-6)):
            along = min(max((beam + 0.5 - start) / (end - start), 0.0), 1 - 1e-9)
            was, will_be = before[a + int(along * (a_end - a))], after[b + int(along * (b_end - b))]
            fill = was + share * (will_be - was) if agree(was, will_be) else min(was, will_be)
            if filled[beam] and fill < fills[beam] and not agree(fill, fills[beam]):
                fills[beam] = fill
