"""`auto`: several experts that learn as samples arrive, blended by how well each is doing."""

from __future__ import annotations

import math

import numpy as np

from cs_recovery.signals.clock import Clock
from cs_recovery.signals.history import Floats, History
from cs_recovery.signals.learner import OnlineLearner
from cs_recovery.signals.linear import LinearFilter
from cs_recovery.signals.method import Method
from cs_recovery.signals.mixer import LINEAR, NEURAL, TREND, Mixer
from cs_recovery.signals.model import SignalModel
from cs_recovery.signals.network import MAX_CHANNELS, MAX_COMMANDS
from cs_recovery.signals.neural import NeuralFilter
from cs_recovery.signals.ranges import HUGE, Ranges
from cs_recovery.signals.trend import Trends

# After more lost samples than this, the filters start afresh instead of stepping through them.
_MAX_SKIPPED = 32


class Auto(Method):
    """Blends holding, each channel's own trend, a linear Kalman filter and a neural one."""

    # The mixer bounds the fills itself, since a model's recordings count towards the range.
    bounded = False

    def __init__(self, history: History, model: SignalModel | None = None) -> None:
        super().__init__(history)
        channels = history.channels
        self._clock, self._ranges = Clock(), Ranges(channels)
        self._mixer = Mixer(channels, fitted=model is not None)
        opinions = self._mixer.opinions
        self._expected = opinions[TREND, 0]
        self._trends = Trends(channels, opinions)
        self._filters: list[LinearFilter | NeuralFilter] = [
            LinearFilter(channels, self._ranges.limits, opinions[LINEAR])
        ]
        if model is not None:
            for network in model.networks:
                self._filters.append(NeuralFilter(network, opinions[NEURAL]))
                self._ranges.recall(network.channels, *network.extremes)
        elif channels <= MAX_CHANNELS:
            self._filters += [OnlineLearner(channels, opinions[NEURAL])]
        self._neural_means = opinions[NEURAL, 0]
        self._commands = model.commands if model else 0
        self._command = np.zeros(0)
        self._nothing = np.full(channels, np.nan)
        self._step = 0

    @property
    def error_ratio(self) -> float:
        return self._mixer.error_ratio

    def check_control(self, control: Floats) -> None:
        if self._commands and len(control) != self._commands:
            raise ValueError(
                f"control has {len(control)} values, but the model or an earlier sample had "
                f"{self._commands}. Pass the same command vector each time, or None."
            )
        if len(control) > MAX_COMMANDS:
            raise ValueError(f"control has {len(control)} values. Pass at most {MAX_COMMANDS}.")

    def estimate(self, control: Floats | None) -> None:
        t, ranges = self.history.time, self._ranges
        commanded = control is not None and self._take_command(control)
        steps = self._clock.advance(t)
        self._step += steps
        if steps > 1:
            self._skip(steps - 1, commanded)
        self._trends.estimate(t, self._step)
        if jumps := ranges.observe(self.history.samples[-1], self._step, self._expected):
            for channel, jump in jumps:
                self._trends.shift(channel, jump)
                for expert in self._filters:
                    expert.shift(channel, jump)
            self._trends.estimate(t, self._step)
        self._filter(ranges.sample, commanded)
        self._mixer.blend(ranges.sample, self._trends.buckets, ranges.limits, self.guess, True)
        ranges.fold(self.guess[0])

    def learn(self) -> None:
        sample = self._ranges.sample
        self._clock.learn()
        informative = self._mixer.score(
            sample, self._trends.buckets, self._ranges.limits, self.guess
        )
        self._trends.learn(sample, self.history.time, self._step)
        self._learn_filters(sample, informative)

    def reset(self) -> None:
        self._clock.reset()
        self._ranges.reset()
        self._trends.reset()
        for expert in self._filters:
            expert.reset()

    def _take_command(self, control: Floats) -> bool:
        """Keep a usable command. The linear filter goes on with the last one that was."""
        if not len(control) or not math.hypot(*control.tolist()) < HUGE:
            return False
        if not len(self._command):
            self._commands = len(control)
            for expert in self._filters:
                expert.add_commands(control)
        self._command = control
        return True

    def _skip(self, lost: int, commanded: bool) -> None:
        if lost > _MAX_SKIPPED:
            for expert in self._filters:
                expert.reset()
            return
        for _ in range(lost):
            self._filter(self._nothing, commanded)
            self._learn_filters(self._nothing, False)

    def _filter(self, sample: Floats, commanded: bool) -> None:
        self._neural_means.fill(np.nan)
        for expert in self._filters:
            expert.estimate(sample, self._command, commanded)

    def _learn_filters(self, sample: Floats, informative: bool) -> None:
        for expert in self._filters:
            expert.learn(sample, informative)
