"""Improves the live fills of a recorded laser scan with the scans that came after it.

The readings around a lost beam, in angle and in time, vote for their surfaces. A reading counts
for more the better its surroundings match those of the lost beam, which follows a turning robot.
"""

from __future__ import annotations

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cs_recovery.signals.beams import Beams
from cs_recovery.signals.history import Floats

#: How many scans before and after are looked at.
REACH = 3
_SIDE, _PATCH = 3, 4
_MARGIN = _SIDE + _PATCH
# Readings that differ by less than this, in metres and per metre, may be averaged.
_NOISE, _NOISE_PER_METRE = 0.03, 0.02
# The nearest surface with this share of the votes is taken.
_ENOUGH = 0.4
_SHARPNESS = 5.0
_NO_RETURN = 1e6


def refine(beams: Beams, scans: Floats, fills: Floats, filled: NDArray[np.bool_]) -> None:
    """Change `fills` where `filled`. All three are (scans, beams), with NaN in `scans` if lost."""
    ranges = np.where(scans > (beams.farthest or math.inf), _NO_RETURN, scans)
    ranges = ranges.clip(beams.nearest, _NO_RETURN)
    padded = np.pad(ranges, ((REACH + 1,) * 2, (_MARGIN,) * 2), constant_values=np.nan)
    _refine(padded, fills, *np.nonzero(filled))


@njit(cache=True, inline="always")
def _close(a: float, b: float) -> bool:
    return abs(a - b) <= _NOISE + _NOISE_PER_METRE * min(a, b)


@njit(cache=True, inline="always")
def _across(ranges: Floats, scan: int, beam: int, down: int, along: int) -> tuple[float, float]:
    """The line between the nearest readings on both sides if they agree, and its weight."""
    back = ahead = 1
    while back < REACH and math.isnan(ranges[scan - back * down, beam - back * along]):
        back += 1
    while ahead < REACH and math.isnan(ranges[scan + ahead * down, beam + ahead * along]):
        ahead += 1
    a = ranges[scan - back * down, beam - back * along]
    b = ranges[scan + ahead * down, beam + ahead * along]
    if not _close(a, b):
        return math.nan, 0.0
    doubt = back * ahead * (abs(a - b) + _NOISE / 3) ** 2
    return a + (b - a) * back / (back + ahead), 1 / doubt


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
    return math.exp(-_SHARPNESS * differing / compared) / (down * down + along * along)


@njit(cache=True, error_model="numpy")
def _refine(ranges: Floats, fills: Floats, scans: NDArray, beams: NDArray) -> None:
    size = (2 * REACH + 1) * (2 * _SIDE + 1)
    readings, votes = np.empty(size), np.empty(size)
    for i in range(len(scans)):
        scan, beam = scans[i] + REACH + 1, beams[i] + _MARGIN
        in_time, time_weight = _across(ranges, scan, beam, 1, 0)
        in_angle, angle_weight = _across(ranges, scan, beam, 0, 1)
        if _close(in_time, in_angle):
            fill = (in_time * time_weight + in_angle * angle_weight) / (time_weight + angle_weight)
        else:
            count = 0
            for down in range(-REACH, REACH + 1):
                for along in range(-_SIDE, _SIDE + 1):
                    reading = ranges[scan + down, beam + along]
                    if reading < _NO_RETURN and abs(down) + abs(along) <= _SIDE:
                        readings[count] = reading
                        votes[count] = _vote(ranges, scan, beam, down, along)
                        count += 1
            fill = _elect(readings[:count], votes[:count])
            # What was there both before and after, or on both sides, is not looked past.
            for steady in (in_time, in_angle):
                if steady < fill or _close(steady, fill):
                    fill = steady
        if fill < _NO_RETURN / 2:
            fills[scans[i], beams[i]] = fill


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
