import math
from typing import NamedTuple

import numpy as np
import pytest

from cs_recovery.signals import SignalModel, SignalRecovery


class Run(NamedTuple):
    """A recovery's outputs over a whole recording, beside the truth and what holding would give."""

    truth: np.ndarray
    lost: np.ndarray
    values: np.ndarray
    std: np.ndarray
    held: np.ndarray
    recovery: SignalRecovery

    def ratios(self, start=None, stop=None):
        """Each channel's RMSE over holding's; by default, after the first quarter."""
        part = slice(len(self.truth) // 4 if start is None else start, stop)
        errors, held = (fills[part] - self.truth[part] for fills in (self.values, self.held))
        with np.errstate(invalid="ignore"):  # NaN for a channel that holding gets exactly.
            return np.sqrt((errors**2).sum(axis=0) / (held**2).sum(axis=0))

    def coverage(self):
        start = len(self.truth) // 4
        return (np.abs(self.values - self.truth) <= 2 * self.std)[start:][self.lost[start:]].mean()


def _run(truth, dropout=0.5, times=None, controls=None, lost=None, recovery=None, **settings):
    steps, channels = truth.shape
    if lost is None:
        lost = np.random.default_rng(1).random(truth.shape) < dropout
        lost[0] = False
    times = 0.02 * np.arange(steps) if times is None else times
    controls = [None] * steps if controls is None else controls
    recovery = recovery or SignalRecovery(channels, max_gap=math.inf, **settings)
    damaged = np.where(lost, np.nan, truth)
    outputs = [recovery.update(*step) for step in zip(damaged, times, controls, strict=True)]
    values, _, std = (np.array(part) for part in zip(*outputs, strict=True))
    newest = np.maximum.accumulate(np.where(lost, 0, np.arange(steps)[:, None]))
    return Run(truth, lost, values, std, np.take_along_axis(truth, newest, axis=0), recovery)


def _pendulum(steps, seed=0):
    """Angle, speed and tip height of a damped pendulum, and the random torque before each."""
    rng = np.random.default_rng(seed)
    torques = rng.uniform(-1, 1, (steps, 1))
    samples, angle, speed = np.empty((steps, 3)), 0.0, 0.0
    for k, (torque,) in enumerate(torques):
        speed += 0.9 * torque - 0.8 * math.sin(angle) - 0.15 * speed
        angle += 0.2 * speed
        samples[k] = angle, speed, -math.cos(angle)
    return samples + rng.normal(0, 1e-3, samples.shape), torques


def _waves(steps, channels=4, noise=0.005):
    rng = np.random.default_rng(2)
    phases = np.arange(steps)[:, None] * rng.uniform(0.04, 0.15, channels) + rng.random(channels)
    return np.sin(phases) + rng.normal(0, noise, phases.shape)


@pytest.fixture(scope="session")
def run():
    return _run


@pytest.fixture(scope="session")
def pendulum():
    return _pendulum


@pytest.fixture(scope="session")
def waves():
    return _waves


@pytest.fixture(scope="session")
def model():
    episodes, torques = zip(*(_pendulum(300, seed) for seed in range(100, 104)), strict=True)
    return SignalModel.fit(episodes, torques, names=["angle", "speed", "height"])
