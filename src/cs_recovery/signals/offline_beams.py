"""Improves the live fills of a recorded laser scan with the scans that came after it.

The readings around a lost beam, in angle and in time, vote for their surfaces. A reading counts
for more the better its surroundings match those of the lost beam, which follows a turning robot.
"""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cs_recovery.signals.beams import Beams, agree
from cs_recovery.signals.history import Floats
from cs_recovery.signals.offline_motion import follow_motion

#: How many scans before and after are searched for a beam's own readings.
REACH = 24
_SIDE, _PATCH = 3, 4
_MARGIN = _SIDE + _PATCH
_NOISE = 0.01  # Metres.
# The nearest surface with this share of the votes is taken, so a draw goes to the nearer.
_ENOUGH = 0.48
_SHARPNESS, _STEADY_BONUS, _DIAGONAL_SHARE = 5.0, 5.0, 0.4
_NO_RETURN = 1e6
# A beam flickers if this share of its readings go back to the surface before the last.
_FLICKER, _LEAST_RETURNS = 0.2, 4


def refine(
    beams: Beams,
    times: Floats,
    scans: Floats,
    fills: Floats,
    filled: NDArray[np.bool_],
    max_gap: float,
) -> None:
    """Change `fills` where `filled`. These and `scans`, with NaN if lost, are (scans, beams)."""
    ranges = np.maximum(scans, beams.nearest)
    ranges[scans > (beams.farthest or math.inf)] = math.inf
    outages = np.flatnonzero(np.diff(times) > max_gap) + 1
    for start, end in pairwise([0, *outages, len(times)]):
        padded = np.full((end - start + 2 * (REACH + 1), beams.size + 2 * _MARGIN), np.nan)
        rows = slice(start, end)
        np.minimum(ranges[rows], _NO_RETURN, out=padded[REACH + 1 : -REACH - 1, _MARGIN:-_MARGIN])
        _refine(padded, fills[rows], filled[rows])
        follow_motion(beams.increment, times[rows], ranges[rows], fills[rows], filled[rows])


@njit(cache=True)
def _across(
    ranges: Floats, scan: int, beam: int, down: int, along: int
) -> tuple[int, int, float, float]:
    """The steps to the nearest reading each way; if the two agree, their line and its weight."""
    back, ahead, reach = 1, 1, REACH if down else _SIDE
    while back < reach and math.isnan(ranges[scan - back * down, beam - back * along]):
        back += 1
    while ahead < reach and math.isnan(ranges[scan + ahead * down, beam + ahead * along]):
        ahead += 1
    a = ranges[scan - back * down, beam - back * along]
    b = ranges[scan + ahead * down, beam + ahead * along]
    line = a + (b - a) * back / (back + ahead) if agree(a, b) else math.nan
    return back, ahead, line, (1 if down else 1 / (back * ahead)) / (abs(a - b) + _NOISE) ** 2


@njit(cache=True, error_model="numpy", inline="always")
def _vote(ranges: Floats, scan: int, beam: int, down: int, along: int) -> float:
    differing, compared = 0.5, 1.0
    for row in range(scan - 1, scan + 2):
        reach = _PATCH if row == scan else 1
        for column in range(beam - reach, beam + reach + 1):
            own, other = ranges[row, column], ranges[row + down, column + along]
            if not math.isnan(own + other):
                weight = 1 / (abs(column - beam) + abs(row - scan))
                differing += weight * min(abs(own - other) / (0.05 + 0.1 * min(own, other)), 1.0)
                compared += weight
    distance = abs(down) * min(abs(down), _SIDE) + 2 * along * along
    share = _DIAGONAL_SHARE if down and along else 1.0
    return share * math.exp(-_SHARPNESS * differing / compared) / distance


@njit(cache=True, error_model="numpy")
def _poll(
    ranges: Floats,
    scan: int,
    beam: int,
    back: int,
    ahead: int,
    in_time: float,
    readings: Floats,
    votes: Floats,
) -> int:
    """Put the readings around a beam in `readings`, with their `votes`, and count them."""
    count = 0
    for step in range(-_SIDE, _SIDE + 1):
        # The outermost steps reach on to the beam's own nearest readings.
        down = min(step, -back) if step == -_SIDE else step
        down = max(step, ahead) if step == _SIDE else down
        for along in range(abs(step) - _SIDE, _SIDE - abs(step) + 1):
            reading = ranges[scan + down, beam + along]
            if reading < _NO_RETURN:
                bonus = _STEADY_BONUS if not along and agree(reading, in_time) else 1.0
                readings[count] = reading
                votes[count] = bonus * _vote(ranges, scan, beam, down, along)
                count += 1
    return count


@njit(cache=True)
def _flickering(ranges: Floats, scan: int, beam: int, readings: Floats) -> int:
    """If the beam goes to and fro, put its readings in `readings` and count them. Otherwise 0."""
    count, returns, last, former = 0, 0, math.nan, math.nan
    for reading in ranges[scan - REACH : scan + REACH + 1, beam]:
        if reading < _NO_RETURN:
            readings[count] = reading
            count += 1
            if not agree(reading, last):
                returns += agree(reading, former)
                former = last
            last = reading
    return count if returns >= max(_FLICKER * count, _LEAST_RETURNS) else 0


@njit(cache=True, error_model="numpy")
def _refine(ranges: Floats, fills: Floats, filled: NDArray[np.bool_]) -> None:
    readings, votes = np.empty(2 * REACH + 1), np.empty(2 * REACH + 1)
    for row, column in np.ndindex(filled.shape):
        if not filled[row, column]:
            continue
        scan, beam = row + REACH + 1, column + _MARGIN
        back, ahead, in_time, time_weight = _across(ranges, scan, beam, 1, 0)
        left, right, in_angle, angle_weight = _across(ranges, scan, beam, 0, 1)
        if agree(in_time, in_angle):
            fill = (in_time * time_weight + in_angle * angle_weight) / (time_weight + angle_weight)
        else:
            alone = left + right == 2 * _SIDE
            if count := _flickering(ranges, scan, beam, readings) if alone else 0:
                votes[:count] = 1.0  # Its last reading says no more than any other.
            else:
                count = _poll(ranges, scan, beam, back, ahead, in_time, readings, votes)
            fill = _elect(readings[:count], votes[:count])
            # What lies just before and after, or on both sides, is never looked past.
            for steady, span in ((in_angle, left + right), (in_time, back + ahead)):
                if (steady < fill and span <= 4) or agree(steady, fill):
                    fill = steady
        if fill < _NO_RETURN / 2:
            fills[row, column] = fill


@njit(cache=True, error_model="numpy")
def _elect(readings: Floats, votes: Floats) -> float:
    """The nearest reading that, with those nearer still, has enough votes; its noise averaged."""
    needed, chosen = _ENOUGH * votes.sum(), math.inf
    for reading in readings:
        nearer = 0.0
        for j in range(len(readings)):
            nearer += votes[j] * (readings[j] <= reading)
        if nearer >= needed:
            chosen = min(chosen, reading)
    total = weight = 0.0
    for j in range(len(readings)):
        if agree(readings[j], chosen):
            total, weight = total + votes[j] * readings[j], weight + votes[j]
    return total / weight
