"""Seeded losses, shared by the simulators, the dropout node and the comparisons."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cs_recovery.settings import Settings, setting

PATTERNS = ("channels", "bursts", "messages", "message_bursts", "pixels", "rows", "blocks")
_LONGEST = 100_000


@dataclass(frozen=True)
class FaultSettings(Settings):
    dropout: float = setting(0.5, "The share that is lost.", bounds=(0, 1), live=True)
    pattern: str = setting(
        "channels",
        "What is lost at a time: single values (channels, pixels), a channel for several messages "
        "(bursts), one or several whole messages, image rows, or neighbouring values (blocks).",
        choices=PATTERNS,
        live=True,
    )
    shortest_burst: int = setting(5, "In messages.", bounds=(1, _LONGEST), live=True)
    longest_burst: int = setting(15, "In messages.", bounds=(1, _LONGEST), live=True)
    block: int = setting(8, "A block's side, in pixels or channels.", bounds=(1, 4096), live=True)
    seed: int = setting(0, "The same seed gives the same losses.", bounds=(0, 2**31), live=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.shortest_burst > self.longest_burst:
            raise ValueError("shortest_burst must not be more than longest_burst.")


class Faults:
    """Decides, sample after sample, what is lost."""

    def __init__(self, settings: FaultSettings, source: int = 0) -> None:
        self.settings = settings
        # A simulator with the same seed must not draw the same numbers.
        self._random = np.random.default_rng([settings.seed, 1 + source])
        self._remaining = np.zeros(0, np.int64)

    def loses_message(self) -> bool:
        pattern = self.settings.pattern
        if pattern == "message_bursts":
            return bool(self._bursts((1,))[0])
        return pattern == "messages" and bool(self._independent((1,))[0])

    def lost_values(self, shape: tuple[int, ...]) -> NDArray[np.bool_]:
        """A mask over the channels, or the rows and columns, of a message that is not lost."""
        pattern, block = self.settings.pattern, self.settings.block
        if pattern in ("channels", "pixels"):
            return self._independent(shape)
        if pattern == "bursts":
            return self._bursts(shape)
        if pattern == "rows":
            return self._independent(shape[:1]).repeat(np.prod(shape[1:], dtype=int)).reshape(shape)
        if pattern == "blocks":
            blocks = self._independent(tuple(-(-side // block) for side in shape))
            return blocks[np.ix_(*(np.arange(side) // block for side in shape))]
        return np.zeros(shape, np.bool_)

    def _independent(self, shape: tuple[int, ...]) -> NDArray[np.bool_]:
        return self._random.random(shape, np.float32) < self.settings.dropout

    def _bursts(self, shape: tuple[int, ...]) -> NDArray[np.bool_]:
        if self._remaining.shape != shape:
            self._remaining = np.zeros(shape, np.int64)
        share = self.settings.dropout
        shortest, longest = self.settings.shortest_burst, self.settings.longest_burst
        chance = share / ((shortest + longest) / 2 * (1 - share) + share)
        starting = (self._remaining == 0) & (self._random.random(shape) < chance)
        self._remaining[starting] = self._random.integers(shortest, longest + 1, starting.sum())
        lost = self._remaining > 0
        self._remaining -= lost
        return lost
