"""Fills gaps in recorded signals from the readings on both sides of them.

A fill is the straight line across its gap plus a correction: a weighted sum of the cubic
interpolants, of local averages, and of what related channels did meanwhile. The weights are fitted
on readings hidden in gaps like the real ones, and count only as far as they hold on other readings.
"""

from __future__ import annotations

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cs_recovery.signals.gaussian import Indices
from cs_recovery.signals.history import Floats
from cs_recovery.signals.ranges import HUGE
from cs_recovery.signals.recovery import Recovered
from cs_recovery.signals.whole_numbers import LEAST_WHOLE, is_code

Mask = NDArray[np.bool_]

_OWN, _PARTNERS = 7, 3
_TERMS = _OWN + _PARTNERS
_SUBSETS = 1 << _PARTNERS
# Gaps that span 2, 3-4, 5-8, 9-16 and more rows each have their own weights.
_SPANS = 5
_GROUP = 128  # Partners are sought among this many neighbouring channels.
_LEAST_LESSONS, _BASE_LESSONS = 40, 600
_FOLD_ROWS = 32
_RIDGE = 1.0


def fill_gaps(times: Floats, samples: Floats, max_gap: float = math.inf) -> Recovered:
    """Fill the NaNs of (rows, channels) `samples`, taken at the sorted `times`.

    A value is filled up to `max_gap` seconds after its channel's last reading, or after the first
    row if a reading follows within that time. With a reading on one side only, it takes that one.
    """
    times = np.asarray(times, np.float64)
    values = np.array(samples, np.float64)
    if values.ndim != 2 or times.shape != values.shape[:1] or not np.all(np.diff(times) >= 0):
        raise ValueError("samples must be (rows, channels), with one sorted time for each row.")
    lost = np.isnan(values)
    std = np.where(lost, np.nan, 0.0)
    if len(times) < 2 or not lost.any():
        return Recovered(values, np.zeros_like(lost), std)
    spread = _without_ties(times)
    for first in range(0, values.shape[1], _GROUP):
        group = np.s_[:, first : first + _GROUP]
        if lost[group].any():
            _fill_group(spread, values[group].T, std[group].T)
    filled = lost & _within_reach(times, ~lost, float(max_gap)) & ~np.isnan(values)
    values[lost & ~filled] = std[lost & ~filled] = np.nan
    return Recovered(values, filled, std)


def wrap_period(readings: Floats) -> float:
    """The period of a channel that wraps, in radians, degrees or encoder counts. Otherwise 0."""
    if len(readings) < 4:
        return 0.0
    low, high = float(readings.min()), float(readings.max())
    steps = np.diff(readings)
    sizes = np.abs(steps)
    if not sizes.max() > 0.6 * (high - low):
        return 0.0
    counts = 2.0 ** math.ceil(math.log2(high - low))
    is_count = counts >= 256 and np.array_equal(readings, np.rint(readings))
    for period in (math.tau, 360.0, counts)[: 2 + is_count]:
        slack = 1e-3 * period
        start = -period / 2 if low < -slack else 0.0
        jumps = sizes > period / 2
        if low < start - slack or high > start + period + slack or not 0 < jumps.mean() < 1:
            continue
        across, usual = period - sizes[jumps], np.quantile(sizes[~jumps], 0.9)
        # Noise that fills the range has long steps everywhere, and a switch has no short ones.
        if usual < period / 4 and np.median(across) <= 12 * usual + slack:
            return period
    return 0.0


def _without_ties(times: Floats) -> Floats:
    """Rows that share a stamp are spread evenly up to the next one."""
    distinct, first = np.unique(times, return_index=True)
    if len(distinct) == len(times):
        return times
    rows = np.arange(len(times), dtype=np.float64)
    if len(distinct) == 1:
        return rows
    step = (distinct[-1] - distinct[0]) / first[-1]
    end = distinct[-1] + step * (len(times) - first[-1])
    return np.interp(rows, np.append(first, len(times)), np.append(distinct, end))


def _fill_group(times: Floats, values: Floats, std: Floats) -> None:
    """Fill (channels, rows) `values` in place."""
    known = np.ascontiguousarray(np.abs(values) < HUGE)
    lines, surprises = np.zeros(values.shape), np.zeros(values.shape)
    knots = [np.flatnonzero(row) for row in known]
    periods = np.zeros(len(values))
    for channel, rows in enumerate(knots):
        if len(rows):
            readings = values[channel, rows]
            if period := wrap_period(readings):
                periods[channel], readings = period, np.unwrap(readings, period=period)
            _draw_lines(times, rows, readings, lines[channel], surprises[channel])
    likeness = np.abs(surprises @ surprises.T)
    np.fill_diagonal(likeness, 0.0)
    for channel, rows in enumerate(knots):
        lost = np.flatnonzero(np.isnan(values[channel]))
        if not len(rows) or not len(lost):
            continue
        partners = np.argsort(-likeness[channel], kind="stable")[:_PARTNERS]
        partners = partners[likeness[channel, partners] > 3 / math.sqrt(len(times))]
        fills, std[channel, lost] = _fill_channel(times, lines, known, channel, partners, lost)
        readings = values[channel, rows]
        low, high = readings.min(), readings.max()
        if len(rows) >= LEAST_WHOLE and np.array_equal(readings, np.rint(readings)):
            sizes = np.abs(np.diff(readings))
            if is_code(len(sizes), np.count_nonzero(sizes), np.count_nonzero(sizes > 1)):
                middles = (times[rows[:-1]] + times[rows[1:]]) / 2
                fills = readings[np.searchsorted(middles, times[lost])]
            fills = np.rint(fills) + 0.0  # The sum turns -0 into 0.
        if period := periods[channel]:
            low = -period / 2 if low < -1e-3 * period else 0.0
            fills, high = (fills - low) % period + low, low + period
        values[channel, lost] = fills.clip(low, high)


@njit(cache=True)
def _within_reach(times: Floats, arrived: Mask, max_gap: float) -> Mask:
    reach = np.zeros(arrived.shape, np.bool_)
    last = np.full(arrived.shape[1], np.nan)
    for row in range(len(times)):
        for channel in range(arrived.shape[1]):
            if not arrived[row, channel]:
                reach[row, channel] = times[row] - last[channel] <= max_gap
                continue
            if math.isnan(last[channel]) and times[row] - times[0] <= max_gap:
                for earlier in range(row):
                    reach[earlier, channel] = True
            last[channel] = times[row]
    return reach


@njit(cache=True, error_model="numpy")
def _draw_lines(times: Floats, rows: Indices, y: Floats, line: Floats, surprise: Floats) -> None:
    """Straight lines through the readings, and how far each lies off that of its neighbours."""
    for row in range(len(line)):
        line[row] = y[0] if row < rows[0] else y[-1]
    total = 0.0
    for k in range(len(rows) - 1):
        start, end = times[rows[k]], times[rows[k + 1]]
        for row in range(rows[k], rows[k + 1]):
            line[row] = y[k] + (y[k + 1] - y[k]) * (times[row] - start) / (end - start)
        if k:
            before = times[rows[k - 1]]
            off = y[k] - y[k - 1] - (y[k + 1] - y[k - 1]) * (start - before) / (end - before)
            # The root keeps one spike from making two channels look related.
            surprise[rows[k]] = math.copysign(math.sqrt(abs(off)), off)
            total += abs(off)
    for row in rows:
        surprise[row] /= math.sqrt(total) if total > 0 else 1.0


@njit(cache=True, error_model="numpy", inline="always")
def _slopes(outer: float, inner: float, width: float, gap: float) -> tuple[float, float]:
    """At one end of a gap, less the gap's own slope: that of PCHIP and that of a parabola."""
    monotone = 0.0
    if outer * inner > 0:
        monotone = 3 * (width + gap) / ((2 * gap + width) / outer + (gap + 2 * width) / inner)
    return monotone - inner, (outer - inner) * gap / (width + gap)


@njit(cache=True, error_model="numpy", inline="always")
def _own_terms(x: Floats, y: Floats, a: int, b: int, t: float, share: float, out: Floats) -> float:
    """The line from reading `a` to reading `b` at time `t`, and the corrections in `out`."""
    gap, last = x[b] - x[a], len(x) - 1
    u, slope = (t - x[a]) / gap, (y[b] - y[a]) / gap
    line = y[a] + u * (y[b] - y[a])
    out[0] = out[1] = out[2] = 0.0
    for end, step, bend in ((a, -1, gap * u * (1 - u) ** 2), (b, 1, -gap * u * u * (1 - u))):
        near, far = end + step, min(max(end + 3 * step, 0), last)
        if 0 <= near <= last:
            width = x[near] - x[end]
            monotone, parabola = _slopes((y[near] - y[end]) / width, slope, abs(width), gap)
            out[0] += bend * monotone
            out[1] += bend * parabola
            width = x[far] - x[end]
            out[2] += bend * ((y[far] - y[end]) / width - slope) * gap / (abs(width) + gap)
    left_x = left_y = right_x = right_y = 0.0
    for count in range(1, 7):
        i, j = max(a + 1 - count, 0), min(b - 1 + count, last)
        left_x, left_y = left_x + x[i] - t, left_y + y[i] - line
        right_x, right_y = right_x + x[j] - t, right_y + y[j] - line
        if count == 2 or count == 6:
            average = (left_y * right_x - right_y * left_x) / (right_x - left_x) / count
            out[3 if count == 2 else 4] = average
    out[5] = (share - u) * (y[b] - y[a])  # A sensor's own clock may be steadier than its stamps.
    out[6] = (0.5 - u) * (y[b] - y[a])
    return line


@njit(cache=True, error_model="numpy")
def _fill_channel(
    times: Floats, lines: Floats, known: Mask, channel: int, partners: Indices, lost: Indices
) -> tuple[Floats, Floats]:
    rows, before = np.empty(len(times), np.int64), np.empty(len(times), np.int64)
    x, y, count = np.empty(len(times)), np.empty(len(times)), 0
    for row in range(len(times)):
        if known[channel, row]:
            rows[count], x[count], y[count] = row, times[row], lines[channel, row]
            count += 1
        before[row] = count - 1
    x, y = x[:count], y[:count]
    # The last term is the error of the line, and the corner after it counts the lessons.
    sums = np.zeros((_SPANS, _SUBSETS, 2, _TERMS + 2, _TERMS + 1))
    weights = np.full((_SPANS, _SUBSETS, _TERMS + 1), np.nan)
    terms, fills, std = np.zeros(_TERMS + 1), np.empty(len(lost)), np.empty(len(lost))
    lessons = min(2 * count, _BASE_LESSONS + 4 * len(lost))
    for step in range(lessons + len(lost)):
        i = step - lessons
        if i >= 0:
            row = lost[i]
            a, b = before[row], before[row] + 1
            if a < 0 or b >= count:
                k = max(a, 0)
                fills[i], std[i] = y[k], abs(y[min(k + 3, count - 1)] - y[max(k - 3, 0)])
                continue
        else:
            k = step * count // lessons
            row, a, b = rows[k], k - 1, k + 1
            real = lost[step * 7919 % len(lost)]
            if step % 2 and 0 <= before[real] < count - 1:  # Hide as much as a real gap does.
                start, end = row - real + rows[before[real]], row - real + rows[before[real] + 1]
                a = before[start] if start >= 0 else -1
                b = before[end - 1] + 1 if end < len(times) else count
            if a < 0 or b >= count:
                continue
        left, right = rows[a], rows[b]
        line = _own_terms(x, y, a, b, times[row], (row - left) / (right - left), terms)
        u, subset, span = (times[row] - x[a]) / (x[b] - x[a]), 0, 0
        for p, other in enumerate(partners):
            across = (1 - u) * lines[other, left] + u * lines[other, right]
            terms[_OWN + p] = lines[other, row] - across
            subset |= known[other, row] << p
        while span < _SPANS - 1 and right - left > 2 << span:
            span += 1
        if i < 0:
            terms[_TERMS] = lines[channel, row] - line
            fold = row // _FOLD_ROWS % 2
            for m in range(_TERMS + 1):
                for n in range(m + 1):
                    sums[span, subset, fold, m, n] += terms[m] * terms[n]
            sums[span, subset, fold, _TERMS + 1, 0] += 1
            continue
        if math.isnan(weights[span, subset, _TERMS]):
            _fit(sums[span], subset, weights[span, subset])
        correction, std[i] = 0.0, weights[span, subset, _TERMS]
        for m in range(_TERMS):
            correction += weights[span, subset, m] * terms[m]
        # A partner's spike must not throw a quiet channel.
        limit = 3 * std[i] + abs(y[b] - y[a]) + 2 * (abs(terms[1]) + abs(terms[3]) + abs(terms[4]))
        fills[i] = line + (min(max(correction, -limit), limit) if math.isfinite(correction) else 0)
    return fills, std


@njit(cache=True, error_model="numpy")
def _fit(sums: Floats, subset: int, weights: Floats) -> None:
    """Weights for when the partners in `subset` are at hand, and last the error to expect."""
    folds, lessons = np.zeros((3, _TERMS + 1, _TERMS + 1)), 0.0
    used = [m for m in range(_TERMS + 1) if not _OWN <= m < _TERMS or subset >> (m - _OWN) & 1]
    for present in range(_SUBSETS):
        if present & subset == subset:
            for fold in range(2):
                lessons += sums[present, fold, _TERMS + 1, 0]
                for m in used:
                    for n in used:
                        folds[fold, m, n] += sums[present, fold, max(m, n), min(m, n)]
                        folds[2, m, n] += sums[present, fold, max(m, n), min(m, n)]
    # The fallback lies between the line and PCHIP. With -1 last, a product with it is an error.
    safe = np.zeros(_TERMS + 1)
    blend = folds[2, 0, _TERMS] / folds[2, 0, 0]
    safe[0], safe[_TERMS] = min(max(blend, 0.0), 1.0) if math.isfinite(blend) else 0.5, -1.0
    gain = size = 0.0
    for fold in range(2):
        change = _improve(folds[fold], safe, lessons / 2)
        gain -= _product(change, folds[1 - fold], safe)
        size += _product(change, folds[1 - fold], change)
    trust = min(gain / size, 1.0) if gain > 0 and size > 0 and lessons >= _LEAST_LESSONS else 0.0
    change = _improve(folds[2], safe, lessons)
    for m in range(_TERMS + 1):
        weights[m] = safe[m] + trust * change[m] if trust else safe[m]
    variance = _product(weights, folds[2], weights) / lessons
    weights[_TERMS] = math.sqrt(variance) if variance > 0 else 0.0


@njit(cache=True)
def _product(left: Floats, matrix: Floats, right: Floats) -> float:
    total = 0.0
    for m in range(len(left)):
        for n in range(len(right)):
            total += left[m] * matrix[m, n] * right[n]
    return total


@njit(cache=True, error_model="numpy")
def _improve(moments: Floats, weights: Floats, lessons: float) -> Floats:
    """The ridge step from `weights`, by elimination."""
    system, change = moments.copy(), np.zeros(_TERMS + 1)
    for m in range(_TERMS):
        system[m, _TERMS] -= moments[m, 0] * weights[0]
        system[m, m] = moments[m, m] * (1 + _RIDGE / (lessons + 1)) + 1e-300
    for m in range(_TERMS):
        for other in range(_TERMS):
            if other != m:
                factor = system[other, m] / system[m, m]
                for n in range(m, _TERMS + 1):
                    system[other, n] -= factor * system[m, n]
    for m in range(_TERMS):
        change[m] = system[m, _TERMS] / system[m, m]
    return change
