"""What a repairer is, and what it says of each message."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from cs_recovery.signals.history import Floats

ARRIVED, FILLED, MISSING = range(3)  # As in cs_msgs/FillStatus.


class Marks(NamedTuple):
    names: tuple[str, ...]
    #: Each channel, or each pixel in row-major order, that did not arrive.
    lost: NDArray[np.bool_]
    filled: NDArray[np.bool_]
    std: Floats
    #: Seconds since the oldest reading that a fill rests on.
    gap: float = 0.0

    @property
    def state(self) -> NDArray[np.uint8]:
        lost, filled = self.lost.view(np.uint8), self.filled.view(np.uint8)
        return lost + lost - filled


class Repairer(Protocol):
    """Repairs one source's messages in place. After `repair` or `stand_in`, call `finish`."""

    max_gap: float

    def read(self, message: Any, mask: Any) -> bytes:
        """Take in a message. Returns what tells it from another with the same stamp."""

    def repair(self, message: Any, t: float, command: Floats | None) -> None:
        """Fill the message that was just read. This is all that its reader has to wait for."""

    def stand_in(self, last: Any, t: float, command: Floats | None) -> Any:
        """A message for time `t` modelled on `last`, or None if nothing can be filled."""

    def finish(self) -> Marks: ...

    def reset(self) -> None: ...

    def stale_channels(self) -> list[str]: ...

    def error_ratio(self) -> float: ...
