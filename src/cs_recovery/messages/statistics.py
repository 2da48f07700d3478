"""What happened to a stream, for its diagnostics."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cs_recovery.messages.marks import Marks


@dataclass
class Statistics:
    received: int = 0
    published: int = 0
    stand_ins: int = 0
    duplicates: int = 0
    late: int = 0
    malformed: int = 0
    skipped: int = 0
    without_mask: int = 0
    overloaded: int = 0
    restarts: int = 0
    values: int = 0
    lost_values: int = 0
    filled_values: int = 0
    #: Seconds: between two messages of a source, or from a channel's last reading to a fill.
    longest_gap: float = 0.0

    def count(self, marks: Marks, stand_in: bool) -> None:
        self.published += 1
        self.stand_ins += stand_in
        self.values += len(marks.lost)
        self.lost_values += int(np.count_nonzero(marks.lost))
        self.filled_values += int(np.count_nonzero(marks.filled))
        self.longest_gap = max(self.longest_gap, marks.gap)
