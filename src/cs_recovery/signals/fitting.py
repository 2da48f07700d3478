"""Trains a network on recordings, through the same filter that will use it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import scipy.linalg  # noqa: F401  # Loads the BLAS that numba calls, so that it can be limited.
from threadpoolctl import threadpool_limits

from cs_recovery.signals.gaussian import Indices
from cs_recovery.signals.history import Floats
from cs_recovery.signals.learner import Learner
from cs_recovery.signals.network import Network

#: Samples, and the command applied before each.
Recording = tuple[Floats, Floats]

_HIDDEN = 96
_BATCH = 128
_EPOCHS = 150
_MAX_UPDATES = 100_000
_ROUNDS = 3
_RATE = 3e-3
_DECAY = 0.1
# The share of steps that is learned without its command, so that the model can run without one.
_UNCOMMANDED = 0.05


def fit_network(recordings: Sequence[Recording], channels: Indices, effort: float) -> Network:
    """Fit the given channels. `effort` is this network's share of the limit on training."""
    steps = sum(len(samples) for samples, _ in recordings)
    network = Network.untrained(channels, recordings[0][1].shape[1], _HIDDEN)
    opinion = np.empty((2, recordings[0][0].shape[1]))
    learner = Learner(network, opinion, capacity=steps)
    learner.noise_memory = max(learner.noise_memory, steps / 8)
    updates = math.ceil(min(_EPOCHS * steps / _BATCH, effort * _MAX_UPDATES) / _ROUNDS)
    rng = np.random.default_rng(0)
    with threadpool_limits(1):  # The products are small, and on a busy machine threads only wait.
        _replay(learner, recordings, rng)
        learner.measure(most=steps, margin=0.0)
        for finished in range(_ROUNDS):
            # The better the network, the better it fills the holes in its next lessons.
            _replay(learner, recordings, rng)
            for update in range(updates):
                progress = (finished + update / updates) / _ROUNDS
                learner.practise(_BATCH, _RATE * (1 - progress), _DECAY)
        _replay(learner, recordings, rng)  # Learns the noise of the finished network.
    return learner.network


def _replay(learner: Learner, recordings: Sequence[Recording], rng: np.random.Generator) -> None:
    learner.count = 0
    for samples, commands in recordings:
        learner.reset()
        commanded = np.isfinite(commands).all(axis=1) & (rng.random(len(samples)) > _UNCOMMANDED)
        readings = np.isfinite(samples).sum(axis=1)
        for k, sample in enumerate(samples):
            learner.estimate(sample, commands[k], commanded[k])
            learner.learn(sample, bool(readings[k]))
