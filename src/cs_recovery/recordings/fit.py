"""Fits a `SignalModel` on one topic of some recordings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from cs_recovery.messages.ranges import ScanCodec
from cs_recovery.recordings.excerpts import Cutter, Excerpt, Reservoir
from cs_recovery.recordings.timeline import Run, Timeline
from cs_recovery.recordings.topics import (
    Choices,
    choose_topics,
    open_recording,
    progress_bar,
    read_topics,
)
from cs_recovery.signals import SignalModel
from cs_recovery.signals.history import Floats

# Training holds about 700 bytes for each row.
_ROWS, _WIDTH, _EXCERPT_ROWS = 30_000, 48, 500


class _Cutter(Cutter):
    def take(self, run: Run) -> None:
        """A model needs evenly spaced rows, so an outage ends an excerpt."""
        times = np.array([sample.stamp for sample in run.samples])
        edges = np.flatnonzero(np.diff(times) > run.max_gap * 1e9) + 1
        for start, end in zip([0, *edges], [*edges, len(times)], strict=True):
            continues = run.continues and start == 0
            super().take(run._replace(samples=run.samples[start:end], continues=continues))


def collect(path: Path, choices: Choices, share: float = 1.0) -> tuple[str, list[Excerpt]]:
    """The one topic to fit, and this recording's `share` of what a fit can use."""
    with open_recording(path, choices) as recording:
        topics = {
            channel: topic
            for channel, topic in choose_topics(recording, choices).items()
            if topic.codec
            and not issubclass(topic.codec, ScanCodec)
            and (choices.topics or topic.name != choices.command_topic)
        }
        names = sorted({topic.name for topic in topics.values()})
        if not names:
            raise ValueError(
                f"{path} has no topic to fit. Scans and images use no model; for a type that is "
                "not built in, give --topic and --fields."
            )
        if len(names) > 1:
            raise ValueError(f"A model is for one topic. Choose with --topic: {', '.join(names)}.")
        kept: Reservoir[Excerpt] = Reservoir(int(share * _ROWS * _WIDTH))
        topic = next(iter(topics.values()))
        codec = topic.codec
        assert codec is not None
        timeline = Timeline(
            topic, choices.settings, lambda: _Cutter(codec, kept, _EXCERPT_ROWS, _WIDTH)
        )
        with progress_bar(recording, choices) as progress:
            read_topics(recording, topics, choices, lambda _: timeline, progress)
    if not kept.items():
        raise ValueError(f"{topic.name} in {path} has no messages to fit. {topic.first_error}")
    return topic.name, kept.items()


def fit(excerpts: Sequence[Excerpt]) -> SignalModel:
    names = tuple(dict.fromkeys(name for excerpt in excerpts for name in excerpt.grid.names))
    widths = {excerpt.grid.values.shape[1] for excerpt in excerpts}
    if any(not excerpt.grid.names for excerpt in excerpts) and (names or len(widths) > 1):
        raise ValueError(
            f"The messages have {min(widths)} to {max(widths)} values, and no names to match them "
            "by. Fit on recordings whose messages are alike."
        )
    sizes = Counter(len(c) for excerpt in excerpts for c in excerpt.commands if c is not None)
    controls = list(_controls(excerpts, sizes.most_common(1)[0][0])) if sizes else None
    return SignalModel.fit(_episodes(excerpts, names), controls, names or None)


def _episodes(excerpts: Sequence[Excerpt], names: tuple[str, ...]) -> Iterator[Floats]:
    column = {name: index for index, name in enumerate(names)}
    for grid in (excerpt.grid for excerpt in excerpts):
        values = grid.values
        if grid.names != names:
            values = np.full((len(values), len(names)), np.nan)
            values[:, [column[name] for name in grid.names]] = grid.values
        yield values


def _controls(excerpts: Sequence[Excerpt], size: int) -> Iterator[Floats]:
    unknown = np.full(size, np.nan)
    for excerpt in excerpts:
        yield np.array([unknown if c is None or len(c) != size else c for c in excerpt.commands])
