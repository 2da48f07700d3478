"""Speed of signal recovery through its public interface, beside SciPy and the LASSO libraries."""

from __future__ import annotations

import argparse
import math
import resource
import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.fft import idct
from scipy.interpolate import PchipInterpolator
from threadpoolctl import threadpool_limits

from cs_recovery.signals import SignalModel, SignalRecovery
from cs_recovery.signals.history import Floats
from cs_recovery.signals.lasso import ALPHA

CHANNELS, WINDOW, PERIOD, STEPS = 24, 25, 0.02, 3000
# The peers are slow, so they take every so many of the steps.
PEER_STEPS = range(STEPS // 3, STEPS, 20)
BASIS = idct(np.eye(WINDOW), norm="ortho", axis=0)[:, 1:]
COMMAND = np.sin(np.arange(STEPS)[:, None] * [0.11, 0.17, 0.23, 0.31])


def gait(steps: int, channels: int, dropout: float = 0.5) -> Floats:
    """Noisy harmonics of one stride, with holes."""
    rng = np.random.default_rng(0)
    phase = 2 * math.pi * PERIOD * np.arange(steps)[:, None]
    samples = 0.02 * rng.normal(size=(steps, channels))
    for harmonic in (1, 2, 3):
        samples += np.sin(harmonic * phase + rng.uniform(0, 7, channels)) / harmonic
    samples[1:][rng.random((steps - 1, channels)) < dropout] = np.nan
    return samples


def timed(step: Callable[[int], Any], steps: Iterable[int]) -> Floats:
    """Microseconds of processor time for each step, which other programs disturb less."""
    durations = []
    for k in steps:
        start = time.thread_time()
        step(k)
        durations.append(time.thread_time() - start)
    return 1e6 * np.array(durations)


def time_recovery(samples: Floats, fill_only: bool = False, **settings: Any) -> Floats:
    recovery = SignalRecovery(samples.shape[1], max_gap=math.inf, **settings)
    call = recovery.fill if fill_only else recovery.update
    durations = []
    for k in range(len(samples)):
        durations.append(timed(lambda k: call(samples[k], k * PERIOD, COMMAND[k]), [k])[0])
        recovery.learn()
    return np.array(durations[len(samples) // 3 :])


def problems(samples: Floats, k: int) -> Iterable[tuple[int, Any, Floats]]:
    """For each channel missing at step k: the positions in its window that arrived, and values."""
    window = samples[k + 1 - WINDOW : k + 1]
    for channel in np.flatnonzero(np.isnan(window[-1])):
        known = np.flatnonzero(~np.isnan(window[:, channel]))
        yield channel, known, window[known, channel]


def scipy_step(samples: Floats, k: int) -> None:
    for _, known, values in problems(samples, k):
        PchipInterpolator(known, values)(WINDOW - 1)


def lasso_step(solve: Callable[[Floats, Floats], Any], samples: Floats, k: int) -> None:
    for _, known, values in problems(samples, k):
        fitted = solve(np.asfortranarray(BASIS[known]), values)
        _ = BASIS[-1] @ fitted.coef_ + fitted.intercept_


def lasso_peers() -> dict[str, Callable[[Floats, Floats], Any]]:
    import celer
    import skglm
    from sklearn.linear_model import Lasso

    return {
        "scikit-learn `Lasso`": Lasso(ALPHA).fit,
        "scikit-learn, `check_input=False`": partial(Lasso(ALPHA).fit, check_input=False),
        "celer": celer.Lasso(ALPHA).fit,
        "skglm": skglm.Lasso(ALPHA).fit,
    }


def worst_objective(samples: Floats, solve: Callable[[Floats, Floats], Any]) -> float:
    """The largest ratio of our LASSO objective to the peer's."""

    def objective(design: Floats, values: Floats, intercept: float, weights: Floats) -> float:
        residual = values - design @ weights - intercept
        return residual @ residual / (2 * len(values)) + ALPHA * np.abs(weights).sum()

    recovery: Any = SignalRecovery(CHANNELS, "lasso")
    ratios = []
    for k, sample in enumerate(samples):
        recovery.update(sample, k * PERIOD)
        for channel, known, values in problems(samples, k) if k in PEER_STEPS else ():
            ours, peer = recovery.method.coefficients[channel], solve(BASIS[known], values)
            ratios.append(
                objective(BASIS[known], values, ours[0], ours[1:])
                / objective(BASIS[known], values, peer.intercept_, peer.coef_)
            )
    return max(ratios)


def row(name: str, durations: Floats, note: str = "") -> None:
    median, slow = np.percentile(durations, [50, 99])
    print(
        f"| {name} | {median:,.0f} | {durations.mean():,.0f} | {slow:,.0f} | {note} |", flush=True
    )


def compare(model: SignalModel) -> None:
    samples, peers = gait(STEPS, CHANNELS), lasso_peers()
    print("| Step on 24 channels, 50% dropout | Median, µs | Mean | 99th percentile | Speed-up |")
    print("|---|---|---|---|---|")
    scipy = timed(partial(scipy_step, samples), PEER_STEPS)
    row("SciPy `PchipInterpolator`", scipy)
    for name, settings in {
        "`pchip`": {"method": "pchip"},
        "`auto`, learning included": {},
        "`auto`, `fill` alone": {"fill_only": True},
        "`auto` with a model, learning included": {"model": model},
        "`auto` with a model, `fill` alone": {"model": model, "fill_only": True},
    }.items():
        durations = time_recovery(samples, **settings)
        row(name, durations, f"{np.median(scipy) / np.median(durations):.0f}x SciPy")
    row("`hold`", time_recovery(samples, method="hold"))
    lasso = time_recovery(samples, method="lasso")
    excess = worst_objective(samples, peers["scikit-learn `Lasso`"]) - 1
    row("`lasso`", lasso, f"objective at worst {excess:+.4%} from scikit-learn's")
    for name, solve in peers.items():
        lasso_step(solve, samples, WINDOW)  # skglm compiles on its first call.
        durations = timed(partial(lasso_step, solve, samples), PEER_STEPS[::2])
        row(name, durations, f"`lasso` is {np.median(durations) / np.median(lasso):.0f}x faster")


def scale() -> None:
    print("\n| `auto`, channels | Median, µs | Mean | 99th percentile | Median for each channel |")
    print("|---|---|---|---|---|")
    for channels in (100, 250, 500, 1000, 2000):
        durations = time_recovery(gait(300, channels))
        row(f"{channels:,}", durations, f"{np.median(durations) / channels:.2f}")


def resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def endure(steps: int) -> None:
    samples = gait(10_007, CHANNELS)
    recovery = SignalRecovery(CHANNELS, max_gap=math.inf)
    print("| Steps | Resident memory, MiB | Outputs not finite | Error over holding's |")
    print("|---|---|---|---|")
    broken = 0
    for k in range(steps):
        out = recovery.update(samples[k % len(samples)], k * PERIOD, COMMAND[k % STEPS])
        broken += not math.isfinite(out.values @ out.std)
        if (k + 1) % (steps // 5) == 0:
            print(f"| {k + 1:,} | {resident_mib():.1f} | {broken} | {recovery.error_ratio:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--endurance", action="store_true", help="run a million steps instead")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # The peers warn whenever they stop short of convergence.
    with threadpool_limits(1):
        if options.endurance:
            endure(1_000_000)
        else:
            compare(SignalModel.fit([gait(STEPS, CHANNELS, dropout=0.0)], [COMMAND]))
            scale()


if __name__ == "__main__":
    main()
