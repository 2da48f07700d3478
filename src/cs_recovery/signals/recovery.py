"""Causal recovery of a vector of channels."""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cs_recovery.signals.auto import Auto
from cs_recovery.signals.history import Floats, History
from cs_recovery.signals.lasso import Lasso
from cs_recovery.signals.method import Hold, Method, Zero
from cs_recovery.signals.model import SignalModel
from cs_recovery.signals.pchip import Pchip

METHODS: dict[str, type[Method]] = {
    "auto": Auto,
    "lasso": Lasso,
    "pchip": Pchip,
    "hold": Hold,
    "zero": Zero,
}
MAX_CHANNELS = 100_000
MAX_WINDOW = 1_000


class Recovered(NamedTuple):
    """One sample after recovery. Each array has one entry for each channel."""

    #: NaN where a value is still missing.
    values: Floats
    filled: NDArray[np.bool_]
    #: The standard deviation of the error: 0 where the value arrived, NaN where it is missing.
    std: Floats


class SignalRecovery:
    """Fills the NaNs in a stream of samples from what arrived before and beside them.

    A channel is filled for `max_gap` seconds after its last reading. The default is the span of
    one window, and `math.inf` lifts the limit. Only `auto` uses `model`.
    """

    def __init__(
        self,
        channels: int,
        method: str = "auto",
        window: int = 25,
        max_gap: float | None = None,
        model: SignalModel | None = None,
    ) -> None:
        if method not in METHODS:
            raise ValueError(f"Unknown method {method!r}. Choose one of: {', '.join(METHODS)}.")
        _check_count("channels", channels, 1, MAX_CHANNELS)
        _check_count("window", window, 2, MAX_WINDOW)
        self.channels = int(channels)
        self.max_gap = max_gap
        self._history = History(self.channels, int(window))
        self.method: Method
        if method == "auto" and model is not None:
            _check_model(model, self.channels)
            self.method = Auto(self._history, model)
        else:
            self.method = METHODS[method](self._history)
        self._lesson_pending = False
        warm_up(method)

    @property
    def max_gap(self) -> float | None:
        return self._max_gap

    @max_gap.setter
    def max_gap(self, seconds: float | None) -> None:
        if seconds is not None and not seconds >= 0:
            raise ValueError(f"max_gap must be None or at least 0 seconds, not {seconds}.")
        self._max_gap = None if seconds is None else float(seconds)

    @property
    def ages(self) -> Floats:
        """Seconds since each channel's last reading, as of the newest sample; inf if never seen."""
        return self._history.ages()

    @property
    def stale(self) -> NDArray[np.bool_]:
        """The channels that were seen, but too long ago to be filled."""
        return self._history.stale(self._max_gap)

    @property
    def error_ratio(self) -> float:
        """The method's running error over that of holding, from its self-check; NaN if unknown."""
        return self.method.error_ratio

    def update(self, values: ArrayLike, t: float, control: ArrayLike | None = None) -> Recovered:
        """Recover the sample taken at `t` seconds, in which NaN marks a missing value.

        `control` is the command applied since the last sample. A `t` earlier than the last one
        starts a new episode.
        """
        recovered = self.fill(values, t, control)
        self.learn()
        return recovered

    def fill(self, values: ArrayLike, t: float, control: ArrayLike | None = None) -> Recovered:
        """The half of `update` that a control loop must wait for. Call `learn` afterwards."""
        sample = np.array(values, np.float64)
        if sample.shape != (self.channels,):
            raise ValueError(
                f"Expected {self.channels} values, one for each channel, but got shape "
                f"{sample.shape}. Mark a missing value with NaN."
            )
        if not math.isfinite(t):
            raise ValueError(f"t must be a finite number of seconds, not {t}.")
        method, t, command = self.method, float(t), None
        if control is not None:
            command = np.array(control, np.float64).ravel()
            method.check_control(command)
        self.learn()
        if t < self._history.time:
            self.reset()
        self._history.append(sample, t)
        method.estimate(command)
        self._lesson_pending = True
        filled, std = self._history.settle(sample, method.guess, self._max_gap, method.bounded)
        return Recovered(sample, filled, std)

    def learn(self) -> None:
        """The half of `update` that can wait. The next `fill` does it if you have not."""
        if self._lesson_pending:
            self._lesson_pending = False
            self.method.learn()

    def reset(self) -> None:
        """Start a new episode: forget the history and keep what was learned."""
        self.learn()
        self._history.clear()
        self.method.reset()


@cache
def warm_up(method: str) -> None:
    """Compile a method, or load it from the cache, so that no sample waits for that."""
    history = History(2, 2)
    instance = METHODS[method](history)
    for t in map(float, range(80)):  # Long enough for `auto` to see a wrap and start training.
        sample = np.array([t * 0.1 % math.tau, np.nan if t else 0.0])
        history.append(sample, t)
        instance.estimate(None)
        history.settle(sample, instance.guess, None, True)
        instance.learn()
    history.stale(None)


def _check_model(model: SignalModel, channels: int) -> None:
    if not isinstance(model, SignalModel):
        raise ValueError(f"model must be a SignalModel, not {model!r}. Use SignalModel.load(path).")
    if model.channels != channels:
        raise ValueError(
            f"The model has {model.channels} channels, but the samples have {channels}. Fit one on "
            "these channels, or match them by name with model.for_channels(names)."
        )


def _check_count(name: str, count: int, low: int, high: int) -> None:
    if not isinstance(count, int | np.integer) or not low <= count <= high:
        raise ValueError(f"{name} must be a whole number from {low} to {high:,}, not {count!r}.")
