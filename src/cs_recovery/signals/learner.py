"""Neural filters that keep their steps as lessons, and train their networks on them."""

from __future__ import annotations

import math

import numpy as np

from cs_recovery.signals.history import Floats
from cs_recovery.signals.network import Network, train
from cs_recovery.signals.neural import NeuralFilter

_HIDDEN = 64
_REPLAY = 8192
_FIRST_LESSONS = 32
_MEASURE_EVERY = 512
_BATCH = 32
_TRAIN_EVERY = 4
_RATE = 1e-3
_DECAY = 0.5


class Learner(NeuralFilter):
    """Keeps its last `capacity` steps. Until its first `measure`, it only holds values."""

    def __init__(self, network: Network, opinion: Floats, capacity: int) -> None:
        self._capacity = capacity
        self._rng = np.random.default_rng(0)
        super().__init__(network, opinion)

    def _adopt(self, network: Network, commands: int) -> None:
        super()._adopt(network, commands)
        self._adam = np.zeros((3, len(self.network.weights)), np.float32)
        self._adam[1] = 1.0
        self._lessons = np.zeros((self._capacity, len(self._state) + 2 * len(self._mean)))
        self._measured = False
        #: How many lessons it has kept. Set it to 0 to start a new collection.
        self.count = 0

    def estimate(self, sample: Floats, command: Floats, commanded: bool) -> None:
        if self._measured:
            super().estimate(sample, command, commanded)
        elif len(self._command):
            self._command[:] = command if commanded else np.nan

    def learn(self, sample: Floats, informative: bool) -> None:
        size, width = len(self._mean), len(self._state)
        readings = sample[self.network.channels]
        if informative and (self._rank >= 0 or not self._measured):
            lesson = self._lessons[self.count % self._capacity]
            lesson[:width] = self._state
            lesson[width : width + size] = readings
            lesson[width + size :] = self._deviations[1]
            self.count += 1
        if self._measured:
            super().learn(sample, informative)
        else:
            np.copyto(self._state[:size], readings, where=~np.isnan(readings))

    def measure(self, most: int, margin: float) -> None:
        """Set the network's units from at most `most` lessons."""
        size, width = len(self._mean), len(self._state)
        lessons = self._lessons[: self.count]
        lessons = lessons[:: math.ceil(len(lessons) / most)]
        readings = lessons[:, width : width + size]
        commands = np.where(lessons[:, size + 1, None], np.nan, lessons[:, size + 2 : width])
        self.network.measure(readings, readings - lessons[:, :size], commands, margin)
        if not self._measured:
            self._measured, self.count = True, 0

    def practise(self, batch: int, rate: float, decay: float) -> None:
        network = self.network
        chosen = (self._rng.random(batch) * min(self.count, self._capacity)).astype(np.int64)
        train(
            network.weights,
            network.hidden,
            network.scales,
            self._lessons,
            chosen,
            self._adam,
            rate,
            decay,
        )


class OnlineLearner(Learner):
    """Starts from nothing, and trains a little as each sample arrives."""

    _carried_early = True

    def __init__(self, channels: int, opinion: Floats) -> None:
        network = Network.untrained(np.arange(channels, dtype=np.int64), 0, _HIDDEN)
        super().__init__(network, opinion, _REPLAY)

    def add_commands(self, command: Floats) -> None:
        self._adopt(self.network, len(command))

    def learn(self, sample: Floats, informative: bool) -> None:
        before = self.count
        super().learn(sample, informative)
        count = self.count
        if count == before or count < _FIRST_LESSONS:
            return
        if count.bit_count() == 1 or count % _MEASURE_EVERY == 0:
            self.measure(most=512, margin=1.0)
        elif count % _TRAIN_EVERY == 0:
            self.practise(_BATCH, _RATE / math.sqrt(1 + min(count, _REPLAY) / 1000), _DECAY)
