"""Pictures of true, damaged and recovered data. Users' names stay out of them, in captions."""

from __future__ import annotations

import io
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from cs_recovery.messages.codec import Mask
from cs_recovery.recordings.excerpts import Excerpt
from cs_recovery.recordings.survey import Frame
from cs_recovery.recordings.trials import LOOK_AHEAD, Trial
from cs_recovery.signals.beams import Beams
from cs_recovery.signals.history import Floats

_TRUE, _ARRIVED, _LIVE, _OFFLINE = "#9aa3ad", "#1f2933", "#d55e00", "#0072b2"
_ROWS_SHOWN, _CHANNELS_SHOWN = 120, 3


class Picture(NamedTuple):
    caption: str
    png: bytes


def draw(trial: Trial, method: str) -> list[Picture]:
    if isinstance(trial.example, Frame):
        return [_draw_frame(trial, method)]
    layout = trial.example.layout
    if isinstance(layout, Beams) and layout.size > 1:
        return [_draw_scan(trial, method, layout)]
    return _draw_channels(trial, method)


def _png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=130)
    return file.getvalue()


def _curves(
    x: Floats, x_label: str, trial: Trial, method: str, place: Any, y_label: str = ""
) -> bytes:
    truth: Floats = trial.example.grid.values[place]
    hidden: Mask = trial.hidden[place]
    figure = Figure((10, 2.7), layout="constrained")
    axes = figure.subplots()
    axes.plot(x, truth, color=_TRUE, linewidth=1.2, label="true")
    axes.plot(x[~hidden], truth[~hidden], ".", color=_ARRIVED, ms=4, label="left after damage")
    for name, colour, marker in ((method, _LIVE, "x"), (LOOK_AHEAD, _OFFLINE, "o")):
        fills = trial.results[name][place][hidden]
        axes.plot(x[hidden], fills, marker, color=colour, ms=4.5, fillstyle="none", label=name)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=4, frameon=False)
    return _png(figure)


def _draw_channels(trial: Trial, method: str) -> list[Picture]:
    excerpt: Excerpt = trial.example
    grid, pictures = excerpt.grid, []
    misses = np.nan_to_num(np.abs(trial.results["hold"] - grid.values), posinf=0.0)
    moving = np.flatnonzero(misses.any(axis=0))
    spread = np.linspace(0, len(moving) - 1, min(len(moving), _CHANNELS_SHOWN))
    for column in moving[spread.round().astype(np.intp)]:
        busiest = np.convolve(np.sqrt(misses[:, column]), np.ones(_ROWS_SHOWN)).argmax()
        start = max(min(int(busiest) + 1, len(misses)) - _ROWS_SHOWN, 0)
        rows = slice(start, start + _ROWS_SHOWN)
        png = _curves(
            grid.times[rows] - grid.times[start], "seconds", trial, method, (rows, column)
        )
        name = grid.names[column] if grid.names else f"Channel {column}"
        pictures.append(Picture(f"{name}, where holding does worst", png))
    return pictures


def _draw_scan(trial: Trial, method: str, beams: Beams) -> Picture:
    row = int(trial.hidden.sum(axis=1).argmax())
    angles = np.degrees(beams.first_angle + beams.increment * np.arange(beams.size))
    png = _curves(angles, "degrees", trial, method, row, "metres")
    return Picture("The scan with the most beams hidden", png)


def _draw_frame(trial: Trial, method: str) -> Picture:
    frame: Frame = trial.example
    known = frame.pixels[~frame.lost]
    low, high = np.percentile(known[np.isfinite(known)] if known.size else [0, 1], (1, 99))
    height, width = frame.lost.shape
    figure = Figure((10, min(3.3 * height / width, 5) + 0.4), layout="constrained")
    damaged = np.where((frame.lost | trial.hidden)[..., None], np.nan, frame.pixels)
    panels = {"true": frame.pixels, "damaged": damaged, method: trial.results[method]}
    for axes, (title, pixels) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        scaled = np.nan_to_num((pixels - low) / (high - low or 1.0)).clip(0, 1)
        order = [2, 1, 0] if frame.encoding.startswith("bgr") else [0, 1, 2]
        shown = scaled[..., order] if pixels.shape[2] >= 3 else scaled[..., 0]
        axes.imshow(shown, cmap="gray", vmin=0, vmax=1)
        axes.set_title(title)
        axes.set_axis_off()
    return Picture("One frame", _png(figure))
