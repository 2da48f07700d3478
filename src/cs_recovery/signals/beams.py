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
# Two ranges lie on one surface if they differ by less than this, in metres and per metre.
_SURFACE, _SURFACE_PER_METRE = 0.03, 0.02
# After this many readings that agree, a beam looks at something that stands still.
_STEADY_READINGS = 2
_BESIDE = 3
_CHECK_EVERY = 7
_BELIEF, _LAST, _SEEN, _STEADY, _VARIANCE = range(5)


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
        self._state = np.empty((5, beams.size))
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
        self._state[[_BELIEF, _LAST, _SEEN]] = np.nan
        self._state[[_STEADY, _VARIANCE]] = 0.0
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
def _agree(a: float, b: float) -> bool:
    return a == b or abs(a - b) <= _SURFACE + _SURFACE_PER_METRE * min(a, b)


@njit(cache=True, inline="always")
def _stands_still(
    values: Floats, state: Floats, start: int, end: int, nearest: float, farthest: float
) -> bool:
    """Whether nothing has moved lately in a hole, or beside it."""
    for beam in range(max(start - _BESIDE, 0), min(end + _BESIDE, len(values))):
        reading, last = _surface(values[beam], nearest, farthest), state[_LAST, beam]
        if math.isnan(reading) and math.isnan(last):
            continue
        if state[_STEADY, beam] < _STEADY_READINGS:
            return False
        if not (math.isnan(reading) or _agree(reading, last)):
            return False
    return True


@njit(cache=True, inline="always")
def _choose(
    state: Floats, beam: int, left: int, right: int, a: float, b: float, still: bool
) -> tuple[float, float]:
    """The range for `beam`, between readings `a` at `left` and `b` at `right`, and its doubt."""
    own = state[_BELIEF, beam]
    near = min(a, b)
    flat = _agree(a, b) and math.isfinite(a)
    between = a + (b - a) * (beam - left) / (right - left) if flat and a != b else near
    if _agree(own, between):
        return (own + between) / 2 if flat else min(own, between), 0.0
    if still and _agree(own, state[_LAST, beam]):
        return own, 0.0
    doubt = abs(own - between) / 2 if math.isfinite(own + between) else 0.0
    # Something nearer was here. It is gone only if a neighbour saw it too, and now sees past it.
    gone = flat and (_agree(own, state[_BELIEF, left]) or _agree(own, state[_BELIEF, right]))
    return own if own < between and not gone else between, doubt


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
        still = end > start and _stands_still(values, state, start, end, nearest, farthest)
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
                fill, doubt = _choose(state, beam, left, right, a, b, still)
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
        state[_STEADY, beam] = state[_STEADY, beam] + 1 if _agree(reading, last) else 0
        state[_BELIEF, beam] = state[_LAST, beam] = reading
        state[_SEEN, beam] = now
