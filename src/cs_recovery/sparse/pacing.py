"""Runs compiled steps up to a deadline. Compiled code cannot read a clock, so it runs in chunks."""

from __future__ import annotations

from collections.abc import Iterator
from time import perf_counter

#: The clock of every budget. The benchmark can swap it for CPU time.
clock = perf_counter

_FIRST_CHUNK_WORK = 20_000  # Table entries: some tens of microseconds.
_LONGEST_CHUNK = 0.05  # Seconds, so that Ctrl-C is heard.
_SHORTEST_CHUNK = 4e-5
_LAUNCH_TIME = 5e-9  # Seconds for each entry of A, before a search can first be stopped.


def can_launch(deadline: float, step_work: int) -> bool:
    return clock() + _LAUNCH_TIME * step_work < deadline


def chunks(deadline: float, step_work: int) -> Iterator[int]:
    """Yield numbers of steps to take, at least once. `deadline` is a time on `clock`.

    Each chunk aims at half the time left, so a step may take twice as long as the one before.
    """
    steps, started = max(1, _FIRST_CHUNK_WORK // step_work), clock()
    while True:
        yield steps
        now = clock()
        step_time, left = max(now - started, 1e-7) / steps, deadline - now
        if left < max(step_time, _SHORTEST_CHUNK):
            return
        steps = max(1, min(4 * steps, int(min(left / 2, _LONGEST_CHUNK) / step_time)))
        started = now
