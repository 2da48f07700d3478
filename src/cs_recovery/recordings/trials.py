"""Hides known readings, lets every method fill them, and scores the fills."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cs_recovery import images, signals
from cs_recovery.messages.codec import Codec, Mask
from cs_recovery.messages.image import DEPTH_ENCODINGS
from cs_recovery.messages.image_repair import image_recovery
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.messages.stream import load_model, warm_up_signals
from cs_recovery.recordings.excerpts import Excerpt
from cs_recovery.recordings.hiding import Hiding
from cs_recovery.recordings.look_ahead import ScanFiller
from cs_recovery.recordings.survey import Event, Frame
from cs_recovery.signals import SignalModel
from cs_recovery.signals.beams import Beams
from cs_recovery.signals.history import Floats
from cs_recovery.signals.offline import fill_gaps, wrap_period
from cs_recovery.signals.ranges import HUGE

LOOK_AHEAD = "repair (looks ahead)"


class Score(NamedTuple):
    method: str
    error: float
    #: The share of the hidden values that it filled.
    filled: float
    #: For each message.
    seconds: float


class Trial(NamedTuple):
    #: Best first.
    scores: list[Score]
    measure: str
    hidden_share: float
    scored: int
    #: One excerpt or frame to show: its truth, what was hidden, and each method's result.
    example: Any
    hidden: Mask
    results: dict[str, NDArray]
    #: Whether a fill could hide an obstacle.
    is_range: bool


def _run_live(recovery: Any, excerpt: Excerpt, damaged: Floats, whole: Mask) -> Floats:
    recovery.reset()
    recovery.max_gap, out = excerpt.max_gap, damaged.copy()
    for row, t in enumerate(excerpt.grid.times.tolist()):
        if whole[row] and hasattr(recovery, "predict"):
            out[row] = recovery.predict(t).values
        else:
            out[row] = recovery.fill(damaged[row], t, excerpt.commands[row]).values
        recovery.learn()
    return out


def _look_ahead(excerpt: Excerpt, damaged: Floats, whole: Mask) -> Floats:
    times, layout = excerpt.grid.times, excerpt.layout
    if isinstance(layout, Beams):
        rows = range(len(times))
        return ScanFiller().fill(layout, times, damaged, whole, rows, excerpt.max_gap).values
    return fill_gaps(times, damaged, excerpt.max_gap).values


def _run_method(
    method: str,
    codec: type[Codec],
    settings: StreamSettings,
    cases: list[tuple[Excerpt, Floats, Mask]],
) -> tuple[list[Floats], float]:
    """The filled excerpts, and the seconds taken for each row."""
    recoveries: dict[Hashable, Any] = {}
    results, seconds = [], 0.0
    if method == LOOK_AHEAD:
        _look_ahead(*cases[0])  # Compiling is not to be timed.
    else:
        settings = replace(settings, method=method)
        warm_up_signals(settings)
    for excerpt, damaged, whole in cases:
        key = excerpt.grid.names or excerpt.layout
        if method != LOOK_AHEAD and key not in recoveries:
            own = codec(settings)
            own.layout = excerpt.layout
            recoveries[key] = own.recovery(None, damaged.shape[1], model_for(excerpt, settings))
        start = time.perf_counter()
        if method == LOOK_AHEAD:
            results.append(_look_ahead(excerpt, damaged, whole))
        else:
            results.append(_run_live(recoveries[key], excerpt, damaged, whole))
        seconds += time.perf_counter() - start
    return results, seconds / sum(map(len, results))


def model_for(excerpt: Excerpt, settings: StreamSettings) -> SignalModel | None:
    """The user's model for these channels. None if it is for others, as in the node."""
    model, names = load_model(settings), excerpt.grid.names
    if model and model.names and names:
        return None if set(names).isdisjoint(model.names) else model.for_channels(names)
    fits = model and model.channels == excerpt.grid.values.shape[1]
    return model if fits and not isinstance(excerpt.layout, Beams) else None


def _errors(truth: Floats, result: Floats) -> Floats:
    errors = result - truth
    for column, values in enumerate(truth.T):
        if period := wrap_period(values[np.isfinite(values)]):
            errors[:, column] = (errors[:, column] + period / 2) % period - period / 2
    return errors


def try_signals(
    codec: type[Codec], excerpts: list[Excerpt], hiding: Hiding, settings: StreamSettings
) -> Trial | None:
    """None if there is nothing to score."""
    is_range = isinstance(excerpts[0].layout, Beams)
    truths = [np.where(np.abs(e.grid.values) < HUGE, e.grid.values, np.nan) for e in excerpts]
    losses: list[Event] = [hiding.rows(truth.shape, is_range) for truth in truths]
    hidden = [loss.lost & ~np.isnan(truth) for loss, truth in zip(losses, truths, strict=True)]
    cases = [
        (excerpt, np.where(loss.lost, np.nan, excerpt.grid.values), loss.whole | excerpt.whole)
        for excerpt, loss in zip(excerpts, losses, strict=True)
    ]
    runs = {m: _run_method(m, codec, settings, cases) for m in (*signals.METHODS, LOOK_AHEAD)}
    # Every method is scored on the same values: those that all of them filled.
    scored = [
        np.logical_and.reduce([mask, *(np.isfinite(results[i]) for results, _ in runs.values())])
        for i, mask in enumerate(hidden)
    ]
    count, total = sum(int(mask.sum()) for mask in scored), sum(mask.sum() for mask in hidden)
    sums, filled = {}, dict.fromkeys(runs, 0)
    for method, (results, _) in runs.items():
        by_channel: dict[Hashable, float] = defaultdict(float)
        for i, (truth, result) in enumerate(zip(truths, results, strict=True)):
            errors = np.abs(result - truth) if is_range else _errors(truth, result) ** 2
            for column, error in enumerate(errors.sum(axis=0, where=scored[i])):
                names = excerpts[i].grid.names
                by_channel[names[column] if names else column] += error
            filled[method] += int((hidden[i] & ~np.isnan(result)).sum())
        sums[method] = np.array(list(by_channel.values()))
    moves = sums["hold"] > 0
    if not count or not (is_range or moves.any()):
        return None

    def error_of(method: str) -> float:
        if is_range:
            return float(sums[method].sum() / count)
        # A channel that is filled exactly must not make the whole mean zero.
        ratios = np.maximum(sums[method][moves] / sums["hold"][moves], 1e-6)
        return float(np.exp(np.log(ratios).mean() / 2))

    shown = max(range(len(excerpts)), key=lambda i: (scored[i].any(), len(scored[i]), i))
    return Trial(
        _ranked([Score(m, error_of(m), filled[m] / total, run[1]) for m, run in runs.items()]),
        "mean error in metres" if is_range else "RMS error, as a multiple of holding's",
        total / sum((~np.isnan(truth)).sum() for truth in truths),
        count,
        excerpts[shown],
        hidden[shown],
        {method: results[shown] for method, (results, _) in runs.items()},
        is_range,
    )


def try_images(frames: list[Frame], hiding: Hiding, settings: StreamSettings) -> Trial | None:
    depth = frames[0].encoding in DEPTH_ENCODINGS
    known = [~frame.lost & np.isfinite(frame.pixels).all(axis=2) for frame in frames]
    hidden = [hiding.pixels(frame) & own for frame, own in zip(frames, known, strict=True)]
    truth = np.concatenate([f.pixels[mask] for f, mask in zip(frames, hidden, strict=True)])
    fills, filled, seconds, last = {}, {}, {}, {}
    for method in images.METHODS:
        recovery = image_recovery(replace(settings, method=method), depth)
        recovery.warm_up()
        outs, start = [], time.perf_counter()
        for frame, mask in zip(frames, hidden, strict=True):
            outs.append(recovery.update(frame.pixels, frame.lost | mask, frame.seconds))
        seconds[method], last[method] = (time.perf_counter() - start) / len(frames), outs[-1].values
        fills[method] = np.concatenate([o.values[m] for o, m in zip(outs, hidden, strict=True)])
        filled[method] = np.concatenate([o.filled[m] for o, m in zip(outs, hidden, strict=True)])
    # `zero` fills nothing, and is scored on the blanks that it leaves.
    scored = np.logical_and.reduce([mask for mask in filled.values() if mask.any()])
    if not scored.ndim or not scored.any():
        return None

    def error_of(method: str) -> float:
        errors = np.nan_to_num(fills[method][scored].astype(np.float64)) - truth[scored]
        return float(np.sqrt(np.mean(errors**2)))

    return Trial(
        _ranked([Score(m, error_of(m), float(filled[m].mean()), seconds[m]) for m in fills]),
        "RMS error in pixel values",
        len(truth) / sum(mask.sum() for mask in known),
        int(scored.sum()),
        frames[-1],
        hidden[-1],
        last,
        depth,
    )


def _ranked(scores: list[Score]) -> list[Score]:
    return sorted(scores, key=lambda score: score.error)
