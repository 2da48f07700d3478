"""How one stream is recovered."""

from __future__ import annotations

import math
from dataclasses import dataclass

from cs_recovery import images, signals
from cs_recovery.images.devices import DEVICES
from cs_recovery.settings import Settings, setting
from cs_recovery.signals.recovery import MAX_WINDOW

_SECONDS = (0, math.inf)


@dataclass(frozen=True)
class StreamSettings(Settings):
    method: str = setting(
        "auto",
        "How to fill. Signals and images each have their own methods.",
        choices={**signals.METHODS, **images.METHODS},
        live=True,
    )
    window: int = setting(25, "Samples of history.", bounds=(2, MAX_WINDOW), live=True)
    max_gap: float = setting(
        0.0,
        "Seconds after its last reading for which a channel is filled. 0 means the span of one "
        "window, or 1 s for images; .inf lifts the limit.",
        bounds=_SECONDS,
        live=True,
    )
    model: str = setting("", "A fitted SignalModel file, for method auto.", live=True)
    fields: tuple[str, ...] = setting(
        (),
        "The numeric fields to recover, such as [voltage, pose.position]. Needed for a type that "
        "is not built in.",
        items=str,
        live=True,
    )
    missing_value: float = setting(
        math.nan, "A value that also means missing, such as 0 for black pixels.", live=True
    )
    stand_ins: bool = setting(True, "Publish a stand-in for a message that is lost.", live=True)
    period: float = setting(
        0.0, "Seconds between messages. 0 learns it from the stamps.", bounds=(0, 3600), live=True
    )
    patience: float = setting(
        0.0,
        "Seconds to wait beyond the longest recent delay before a message counts as lost. 0 means "
        "0.6 periods, and at least 8 ms.",
        bounds=(0, 3600),
        live=True,
    )
    device: str = setting("auto", "Where image LASSO runs.", choices=DEVICES, live=True)
