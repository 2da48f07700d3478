"""What a simulator is asked to do."""

from __future__ import annotations

from dataclasses import dataclass

from cs_recovery.faults import FaultSettings
from cs_recovery.settings import setting


@dataclass(frozen=True)
class GameSettings(FaultSettings):
    episodes: int = setting(3, "How many to play. Each has the next seed.", bounds=(1, 10**9))
    realtime: bool = setting(False, "Step by the clock, instead of waiting for each action.")
    render: bool = setting(False, "Show it in a window.")
    video: str = setting("", "Record it to this file, such as walk.mp4.")


@dataclass(frozen=True)
class WalkerSettings(GameSettings):
    channels: tuple[int, ...] = setting(
        (), "The channels that can be lost. By default all 24.", items=int, bounds=(0, 23)
    )


SETTINGS: dict[str, type[GameSettings]] = {"walker": WalkerSettings, "doom": GameSettings}
