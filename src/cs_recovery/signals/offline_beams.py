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

from cs_recovery.signals.beams import Beams
from cs_recovery.signals.history import Floats

#: How many scans before and after are searched for a beam's own readings.
REACH = 24
_SIDE, _PATCH = 3, 4
_MARGIN = _SIDE + _PATCH
# Readings that differ by less than this, in metres and per metre, may be averaged.
_NOISE, _NOISE_PER_METRE = 0.03, 0.02
# The nearest surface with this share of the votes is taken, so a draw goes to the nearer.
_ENOUGH = 0.48
_SHARPNESS, _STEADY_BONUS, _DIAGONAL_SHARE = 5.0, 5.0, 0.4
_NO_RETURN = 1e6


def refine(
    beams: Beams,
    times: Floats,
    scans: Floats,
    fills: Floats,
    filled: NDArray[np.bool_],
    max_gap: float,
) -> None:
    """Change `fills` where `filled`. These and `scans`, with NaN if lost, are (scans, beams)."""
    ranges = np.where(scans > (beams.farthest or math.inf), _NO_RETURN, scans)
    ranges = ranges.clip(beams.nearest, _NO_RETURN)
    outages = np.flatnonzero(np.diff(times) > max_gap) + 1
    for start, end in pairwise([0, *outages, len(times)]):
        padded = np.full((end - start + 2 * (REACH + 1), beams.size + 2 * _MARGIN), np.nan)
        padded[REACH + 1 : -REACH - 1, _MARGIN:-_MARGIN] = ranges[start:end]
        _refine(padded, fills[start:end], filled[start:end])


@njit(cache=True, inline="always")
def _close(a: float, b: float) -> bool:
    return abs(a - b) <= _NOISE + _NOISE_PER_METRE * min(a, b)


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
    line = a + (b - a) * back / (back + ahead) if _close(a, b) else math.nan
    return back, ahead, line, (1 if down else 1 / (back * ahead)) / (abs(a - b) + _NOISE / 3) ** 2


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
def _refine(ranges: Floats, fills: Floats, filled: NDArray[np.bool_]) -> None:
    readings, votes = np.empty((2 * _SIDE + 1) ** 2), np.empty((2 * _SIDE + 1) ** 2)
    for row, column in np.ndindex(filled.shape):
        if not filled[row, column]:
            continue
        scan, beam = row + REACH + 1, column + _MARGIN
        back, ahead, in_time, time_weight = _across(ranges, scan, beam, 1, 0)
        left, right, in_angle, angle_weight = _across(ranges, scan, beam, 0, 1)
        if _close(in_time, in_angle):
            fill = (in_time * time_weight + in_angle * angle_weight) / (time_weight + angle_weight)
        else:
            count = 0
            for step in range(-_SIDE, _SIDE + 1):
                # The outermost steps reach on to the beam's own nearest readings.
                down = min(step, -back) if step == -_SIDE else step
                down = max(step, ahead) if step == _SIDE else down
                for along in range(abs(step) - _SIDE, _SIDE - abs(step) + 1):
                    reading = ranges[scan + down, beam + along]
                    if reading < _NO_RETURN:
                        bonus = _STEADY_BONUS if not along and _close(reading, in_time) else 1.0
                        readings[count] = reading
                        votes[count] = bonus * _vote(ranges, scan, beam, down, along)
                        count += 1
            fill = _elect(readings[:count], votes[:count])
            # What lies just before and after, or on both sides, is never looked past.
            for steady, span in ((in_angle, left + right), (in_time, back + ahead)):
                if (steady < fill and span <= 4) or _close(steady, fill):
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
        if _close(readings[j], chosen):
            total, weight = total + votes[j] * readings[j], weight + votes[j]
    return total / weight
