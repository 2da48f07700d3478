"""What a recovery method is, and the two that need no model of the signal."""

from __future__ import annotations

import math

import numpy as np

from cs_recovery.signals.history import Floats, History


class Method:
    """Estimates the missing values of the newest sample. A channel left NaN is held."""

    #: Whether the history has to keep its fills near the range that the channel has shown.
    bounded = True

    def __init__(self, history: History) -> None:
        self.history = history
        #: Row 0 holds the estimates and row 1 their standard deviations.
        self.guess: Floats = np.full((2, history.channels), np.nan)

    @property
    def error_ratio(self) -> float:
        """Its running error over that of holding, or NaN if it does not check itself."""
        return math.nan

    def check_control(self, control: Floats) -> None:
        """Raise ValueError for a command that it cannot take, before any state has changed."""

    def estimate(self, control: Floats | None) -> None:
        """Write `guess` for the sample that was just appended to the history."""

    def learn(self) -> None:
        """Do the work that the last estimate did not have to wait for."""

    def reset(self) -> None:
        """A new episode begins."""


class Hold(Method):
    """Repeats the last value that arrived."""

    @property
    def error_ratio(self) -> float:
        return 1.0


class Zero(Method):
    """The unrecovered baseline: a lost value reads as zero."""

    bounded = False

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self.guess[0] = 0.0
