"""Recovery of range beams. A fill takes a real surface, and the nearer one when in doubt."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cs_recovery.signals.history import Floats
from cs_recovery.signals.recovery import MAX_CHANNELS, Recovered

# A hole wider than both of these could hide a whole obstacle, and stays a hole.
MAX_HOLE_BEAMS = 16
MAX_HOLE_ANGLE = math.radians(10)
# The noise and slope of one surface, in metres and per metre.
_SURFACE, _SURFACE_PER_METRE = 0.03, 0.02
_CHECK_EVERY = 7
# For each beam: its last output; its last reading, the time of that and of the one before; the
# range at which its readings came to rest, since when, and where they rested before; the share
# of recent ones that went back there; and the variance of their changes.
_BELIEF, _LAST, _SEEN, _SEEN_BEFORE, _RESTING, _SINCE, _FORMER, _RETURNS, _VARIANCE = range(9)
# A beam that keeps going to and fro grazes an edge or a mesh: nothing is moving there. The
# share is of about this many readings, and takes three returns.
_FLICKER, _FLICKER_MEMORY = 0.06, 40


class Beams(NamedTuple):
    size: int
    first_angle: float
    increment: float
    nearest: float
    farthest: float


class RangeRecovery:
    """Works like `SignalRecovery`. It takes over the history of `previous`, angle by angle."""

    def __init__(self, beams: Beams, previous: RangeRecovery | None = None) -> None:
        if beams.size > MAX_CHANNELS:
            raise ValueError(f"The scan has {beams.size:,} beams; the limit is {MAX_CHANNELS:,}.")
        self.beams = beams
        self.max_gap = math.inf
        self._widest = max(MAX_HOLE_BEAMS, MAX_HOLE_ANGLE / (abs(beams.increment) or math.inf))
        self._limits = float(beams.nearest), float(beams.farthest or math.inf)
        self._state = np.empty((_VARIANCE + 1, beams.size))
        self._errors = np.zeros(2)
        self._scans = 0
        self._time = -math.inf
        self.reset()
        if previous is not None:
            self._take_over(previous)

    def _take_over(self, previous: RangeRecovery) -> None:
        old, new = previous.beams, self.beams
        angles = new.first_angle + new.increment * np.arange(new.size)
        places = np.rint((angles - old.first_angle) / (old.increment or 1.0))
        inside = (places >= 0) & (places < old.size)
        self._state[:, inside] = previous._state[:, places[inside].astype(np.intp)]
        self._time, self._errors, self._scans = previous._time, previous._errors, previous._scans

    def reset(self) -> None:
        self._state[:_RETURNS] = np.nan
        self._state[_RETURNS:] = 0.0
        self._time = -math.inf
        self._lesson: tuple[Floats, Floats] | None = None

    def fill(self, values: Floats, t: float, control: Any = None) -> Recovered:
        self.learn()
        if t < self._time:
            self.reset()
        self._time = t
        recovered = self._estimate(values, False)
        self._lesson = values, recovered.values
        return recovered

    def predict(self, t: float) -> Recovered:
        """Stand in for a whole scan with the one before it."""
        self.learn()
        self._time = t
        return self._estimate(np.full(self.beams.size, np.nan), True)

    def replay(self, times: Floats, whole: NDArray[np.bool_], out: Recovered) -> None:
        """Fill the sorted rows of `out` in place, as `fill` would, or `predict` where `whole`."""
        self.learn()
        self._time = times.max(initial=self._time)
        limits = float(self.max_gap), float(self._widest), *self._limits
        _replay(*out, self._state, times, whole, *limits)

    def _estimate(self, values: Floats, stand_in: bool) -> Recovered:
        size = len(values)
        out = Recovered(values.copy(), np.zeros(size, np.bool_), np.zeros(size))
        widest = math.inf if stand_in else float(self._widest)
        _fill(*out, self._state, self._time, float(self.max_gap), widest, *self._limits)
        return out

    def learn(self) -> None:
        if self._lesson is None:
            return
        (values, output), self._lesson = self._lesson, None
        self._scans += 1
        hidden = values.copy()
        hidden[self._scans % _CHECK_EVERY :: _CHECK_EVERY] = np.nan
        guess = self._estimate(hidden, False).values
        _remember(values, output, guess, self._state, self._errors, self._time, *self._limits)

    @property
    def ages(self) -> Floats:
        return np.nan_to_num(self._time - self._state[_SEEN], nan=np.inf, posinf=np.inf)

    @property
    def stale(self) -> NDArray[np.bool_]:
        return self._time - self._state[_SEEN] > self.max_gap

    @property
    def error_ratio(self) -> float:
        """The mean error over that of holding, on readings hidden for the purpose."""
        ours, holding = self._errors
        return float(ours / holding) if holding > 0 else math.nan


def warm_up() -> None:
    recovery = RangeRecovery(Beams(2, 0.0, 0.1, 0.0, 1.0))
    recovery.fill(np.ones(2), 0.0)
    recovery.learn()


@njit(cache=True, inline="always")
def _surface(reading: float, nearest: float, farthest: float) -> float:
    """Too close counts as the least range, and too far as no return."""
    return math.inf if reading > farthest else nearest if reading < nearest else reading


@njit(cache=True, inline="always")
def agree(a: float, b: float) -> bool:
    """Whether two ranges lie on one surface, and so may be averaged."""
    return a == b or abs(a - b) <= _SURFACE + _SURFACE_PER_METRE * min(a, b)


@njit(cache=True, inline="always")
def _advances(state: Floats, beam: int, side: int, surface: float) -> bool:
    """Whether the `surface` seen at `side` may have come to cover `beam`.

    It has not if the beam has looked past it twice since it last moved.
    """
    if surface > state[_LAST, beam]:
        return False
    flickers = state[_RETURNS, side] >= _FLICKER and agree(surface, state[_FORMER, side])
    if not (flickers or agree(surface, state[_RESTING, side])):
        return True
    for other in range(side, beam, 1 if side < beam else -1):
        rested = state[_SINCE, other] < state[_SEEN_BEFORE, beam]
        if not rested and agree(surface, state[_LAST, other]):
            return True
    return False


@njit(cache=True, inline="always")
def _choose(
    state: Floats, beam: int, left: int, right: int, a: float, b: float
) -> tuple[float, float]:
    """The range for `beam`, between readings `a` at `left` and `b` at `right`, and its doubt."""
    own, last = state[_BELIEF, beam], state[_LAST, beam]
    flat = agree(a, b) and math.isfinite(a)
    between = a + (b - a) * (beam - left) / (right - left) if flat and a != b else min(a, b)
    if agree(own, between):
        return (own + between) / 2 if flat else min(own, between), 0.0
    doubt = abs(last - between) / 2 if math.isfinite(last + between) else 0.0
    if last > between:
        coming = a if _advances(state, beam, left, a) else math.inf
        coming = min(coming, b if _advances(state, beam, right, b) else math.inf)
        if coming < math.inf:
            return between if flat else coming, doubt
    elif own > last and not agree(own, last):
        return min(own, between), doubt  # What it saw was found to be gone in an earlier scan.
    elif flat and (agree(last, state[_BELIEF, left]) or agree(last, state[_BELIEF, right])):
        return between, doubt  # A neighbour saw the same thing, and now sees past it.
    return last, 0.0 if state[_SINCE, beam] < state[_SEEN, beam] else doubt


@njit(cache=True, error_model="numpy")
def _fill(
    values: Floats,
    filled: NDArray[np.bool_],
    std: Floats,
    state: Floats,
    now: float,
    max_gap: float,
    widest: float,
    nearest: float,
    farthest: float,
) -> None:
    size, end = len(values), 0
    while end < size:
        start, lost = end, 0
        while end < size and math.isnan(values[end]):
            lost += now - state[_SEEN, end] <= max_gap  # A blind sector is not part of a new hole.
            end += 1
        for beam in range(start, end):
            std[beam] = np.nan
            if lost > widest or (lost == size > 1 and widest < math.inf):
                continue
            if not now - state[_SEEN, beam] <= max_gap:
                continue
            has_left = start > 0 and beam - start < widest
            has_right = end < size and end - beam <= widest
            fill, doubt = state[_BELIEF, beam], 0.0
            if has_left or has_right:
                left, right = start - 1 if has_left else end, end if has_right else start - 1
                a = _surface(values[left], nearest, farthest)
                b = _surface(values[right], nearest, farthest)
                fill, doubt = _choose(state, beam, left, right, a, b)
            if math.isfinite(fill):  # "No return" would be a claim that the way is free.
                values[beam], filled[beam] = fill, True
                std[beam] = max(math.sqrt(state[_VARIANCE, beam]), doubt)
        end += 1


@njit(cache=True, error_model="numpy")
def _remember(
    values: Floats,
    output: Floats,
    guess: Floats,
    state: Floats,
    errors: Floats,
    now: float,
    nearest: float,
    farthest: float,
) -> None:
    errors *= 0.98
    for beam in range(len(values)):
        reading, last = _surface(values[beam], nearest, farthest), state[_LAST, beam]
        if math.isnan(reading):
            state[_BELIEF, beam] = output[beam]
            continue
        if math.isfinite(reading - last):
            state[_VARIANCE, beam] += 0.1 * ((reading - last) ** 2 - state[_VARIANCE, beam])
            if math.isfinite(guess[beam]) and guess[beam] != values[beam]:
                errors[0] += abs(guess[beam] - reading)
                errors[1] += abs(last - reading)
        moved = not agree(reading, state[_RESTING, beam])
        returned = moved and agree(reading, state[_FORMER, beam])
        if moved:
            if not (returned and state[_RETURNS, beam] >= _FLICKER):
                state[_SINCE, beam] = now
            state[_FORMER, beam], state[_RESTING, beam] = state[_RESTING, beam], reading
        state[_RETURNS, beam] += (returned - state[_RETURNS, beam]) / _FLICKER_MEMORY
        state[_BELIEF, beam] = state[_LAST, beam] = reading
        state[_SEEN_BEFORE, beam], state[_SEEN, beam] = state[_SEEN, beam], now


@njit(cache=True)
def _replay(
    values: Floats,
    filled: NDArray[np.bool_],
    std: Floats,
    state: Floats,
    times: Floats,
    whole: NDArray[np.bool_],
    max_gap: float,
    widest: float,
    nearest: float,
    farthest: float,
) -> None:
    unused = np.zeros(2)
    for row, now in enumerate(times):
        scan, hole = values[row].copy(), math.inf if whole[row] else widest
        _fill(values[row], filled[row], std[row], state, now, max_gap, hole, nearest, farthest)
        if not whole[row]:
            _remember(scan, values[row], scan, state, unused, now, nearest, farthest)
