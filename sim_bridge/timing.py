"""The paper's cost experiments: time against dropout, alpha and frame size."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cs_recovery.images import ImageRecovery
from cs_recovery.images.devices import backend_for
from cs_recovery.images.lasso import solve_lasso
from rl_agent import load_policy
from sim_bridge.assets import POLICIES
from sim_bridge.doom.env import DoomEnv
from sim_bridge.figures import Result
from sim_bridge.settings import WalkerSettings
from sim_bridge.walker.game import Walker

_ALPHAS = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
_SIZES = ((50, 100), (120, 160), (240, 320), (480, 640))
_DUALITY_GAP = 0.01


def _milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return 1e3 * (time.perf_counter() - start)


def _point(times: list[float]) -> tuple[float, float]:
    return statistics.median(times), math.nan


def walker_against_dropout(dropouts: Sequence[float], steps: int) -> Result:
    policy = load_policy(POLICIES["walker"])
    lines: dict[str, dict[float, tuple[float, float]]] = {}
    for method in ("pchip", "lasso", "auto"):
        for dropout in dropouts:
            walker, times = Walker(WalkerSettings(dropout=dropout)), []
            with closing(walker):
                recover = walker.recoverer(method, "")
                for step in range(steps):
                    if not step or walker.over:
                        walker.start(step)
                    start = time.perf_counter()
                    observation = recover()
                    times.append(1e6 * (time.perf_counter() - start))
                    walker.step(policy(observation))
            lines.setdefault(method, {})[dropout] = _point(times)
    return Result("Walker: median µs for one step of 24 channels", "dropout", "µs", lines)


def _frames(count: int) -> list[NDArray[Any]]:
    with closing(DoomEnv()) as env:
        return [env.reset(seed=seed)[0][..., 0] for seed in range(count)]


def _lost(shape: tuple[int, ...], dropout: float, seed: int) -> NDArray[np.bool_]:
    return np.random.default_rng(seed).random(shape) < dropout


def _recovery_time(method: str, frames: list[NDArray[Any]], dropout: float) -> tuple[float, float]:
    recovery = ImageRecovery(method, "cpu", depth=False)
    recovery.warm_up(frames[0].shape)
    calls = (partial(recovery.update, f, _lost(f.shape, dropout, i)) for i, f in enumerate(frames))
    return _point([_milliseconds(call) for call in calls])


def frame_times(dropouts: Sequence[float], repeats: int) -> Iterator[tuple[str, Result]]:
    frames, methods = _frames(repeats), ("lasso", "auto")
    lines = {m: {d: _recovery_time(m, frames, d) for d in dropouts} for m in methods}
    yield (
        "time-dropout",
        Result("Doom: median ms for a 50x100 frame", "dropout", "ms", lines, ".2f"),
    )

    def solve(seed: int, alpha: float) -> float:
        image, known = frames[seed].astype(np.float32), ~_lost(frames[seed].shape, 0.5, seed)
        return _milliseconds(
            lambda: solve_lasso(image, known, backend_for("cpu"), alpha, _DUALITY_GAP)
        )

    seeds = range(min(repeats, 5))
    points = {alpha: _point([solve(seed, alpha) for seed in seeds]) for alpha in _ALPHAS}
    title = "Doom at 50% dropout: median ms for the paper's objective, to a duality gap of 1%"
    yield "time-alpha", Result(title, "alpha", "ms", {"lasso": points}, ".1f", "xy")

    lines = {method: {} for method in methods}
    for rows, columns in _SIZES:
        scaled = [ndimage.zoom(frame, (rows / 50, columns / 100), order=1) for frame in frames]
        for method in methods:
            lines[method][rows * columns] = _recovery_time(method, scaled, 0.5)
    title = "Doom frames, enlarged, at 50% dropout: median ms"
    yield "time-size", Result(title, "pixels", "ms", lines, ".2f", "xy")
