"""A model of one robot's signals, fitted on recordings, and the file that stores one."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cs_recovery.signals.fitting import Recording, fit_network
from cs_recovery.signals.history import Floats
from cs_recovery.signals.network import (
    CHANGE,
    MAX_CHANNELS,
    MAX_COMMANDS,
    SPREAD,
    Network,
    weight_count,
)
from cs_recovery.signals.ranges import HUGE
from cs_recovery.storage import StrPath, load_arrays, save_arrays

_KIND, _VERSION = "signal model", 1
_MIN_STEPS = 10
# Longer recordings are cut down to evenly spaced stretches, which bounds time and memory.
_MAX_STEPS = 120_000
_STRETCH = 250


@dataclass(frozen=True, eq=False)
class SignalModel:
    """Lets `auto` cope with heavy dropout from the first step. Get one from `fit` or `load`."""

    channels: int
    #: The name of each channel. Empty if the model was fitted without names.
    names: tuple[str, ...]
    networks: tuple[Network, ...]

    def __repr__(self) -> str:
        return f"SignalModel(channels={self.channels}, commands={self.commands})"

    @property
    def commands(self) -> int:
        """The length of the command vector that it was fitted with, or 0."""
        return self.networks[0].commands

    @classmethod
    def fit(
        cls,
        episodes: Iterable[ArrayLike],
        controls: Iterable[ArrayLike] | None = None,
        names: Sequence[str] | None = None,
    ) -> SignalModel:
        """Fit on evenly spaced (steps, channels) arrays, in which NaN marks a missing value.

        `controls[i][k]` is the command applied between samples k - 1 and k of episode i.
        """
        recordings = _pair(episodes, controls)
        channels = recordings[0][0].shape[1]
        names = () if names is None else _check_names(names)
        if names and len(names) != channels:
            raise ValueError(f"Got {len(names)} names for {channels} channels. Give one for each.")
        blocks = math.ceil(channels / MAX_CHANNELS)
        recordings = _shorten(recordings, max(_MAX_STEPS // blocks, _STRETCH))
        if (
            sum(np.isfinite(samples[1:]).any(axis=1).sum() for samples, _ in recordings)
            < _MIN_STEPS
        ):
            raise ValueError(f"The episodes have under {_MIN_STEPS} steps with data. Record more.")
        groups = np.array_split(np.arange(channels, dtype=np.int64), blocks)
        return cls(channels, names, tuple(fit_network(recordings, g, 1 / blocks) for g in groups))

    def for_channels(self, names: Sequence[str]) -> SignalModel:
        """This model for samples with these channels, in this order.

        A channel that the model does not know is left to the predictors that learn online.
        """
        names = _check_names(names)
        if not self.names:
            raise ValueError("The model has no channel names. Fit it with `names`.")
        position = {name: i for i, name in enumerate(names)}
        # The extra entry keeps an absent channel, -1, absent.
        moved = np.array([*(position.get(name, -1) for name in self.names), -1], np.int64)
        bound = (replace(net, channels=moved[net.channels]) for net in self.networks)
        networks = tuple(net for net in bound if net.channels.max() >= 0)
        if not networks:
            raise ValueError(
                f"The model knows none of the channels {list(names[:5])}; its own begin with "
                f"{list(self.names[:5])}. Fit a model on a recording of this robot."
            )
        return SignalModel(len(names), names, networks)

    def save(self, path: StrPath) -> None:
        header = {
            "channels": self.channels,
            "names": self.names,
            "hidden": [network.hidden for network in self.networks],
        }
        arrays = {
            f"{part}{i}": getattr(network, part)
            for i, network in enumerate(self.networks)
            for part in ("channels", "weights", "scales", "correlation")
        }
        save_arrays(path, _KIND, _VERSION, header, arrays)

    @classmethod
    def load(cls, path: StrPath) -> SignalModel:
        """Open a file written by `save`. No code in it is run."""
        header, arrays = load_arrays(path, _KIND, _VERSION)
        try:
            channels, names = int(header["channels"]), _check_names(header["names"])
            networks = tuple(
                _read_network(arrays, i, int(hidden), channels)
                for i, hidden in enumerate(header["hidden"])
            )
            if len({net.commands for net in networks}) != 1 or len(names) not in (0, channels):
                raise ValueError("its parts do not fit each other")
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{path} is damaged ({error}). Fit the model again.") from error
        return cls(channels, names, networks)


def _read_network(arrays: dict[str, NDArray[Any]], i: int, hidden: int, channels: int) -> Network:
    """The compiled code checks no bounds, so a damaged file has to stop here."""

    def read(part: str, dtype: type) -> NDArray[Any]:
        return arrays[f"{part}{i}"].astype(dtype, order="C", casting="equiv", copy=False)

    indices, weights = read("channels", np.int64), read("weights", np.float32)
    scales, correlation = read("scales", np.float64), read("correlation", np.float64)
    size, inputs = indices.size, scales.size // 5
    if not (
        indices.ndim == 1
        and 0 < size <= min(MAX_CHANNELS, inputs - 2)
        and -1 <= indices.min() <= indices.max() < channels
        and hidden > 0
        and weights.shape == (weight_count(inputs, hidden, size),)
        and scales.shape == (5, inputs)
        and correlation.shape == (size, size)
    ):
        raise ValueError("the sizes of its arrays do not fit each other")
    finite = all(np.isfinite(array).all() for array in (weights, scales, correlation))
    if not finite or scales[[SPREAD, CHANGE]].min() <= 0 or correlation.diagonal().min() <= 0:
        raise ValueError("it holds impossible numbers")
    return Network(indices, hidden, weights, scales, correlation)


def _check_names(names: Sequence[str]) -> tuple[str, ...]:
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise ValueError("names must be a list of strings, one for each channel.")
    if len(set(names)) != len(names):
        raise ValueError("Two channels have the same name. Give each its own.")
    return tuple(names)


def _tables(arrays: Iterable[ArrayLike], what: str) -> list[Floats]:
    tables = [np.asarray(array) for array in arrays]
    if not tables or any(t.ndim != 2 or t.shape[1] != tables[0].shape[1] for t in tables):
        raise ValueError(
            f"{what} must be a list of 2-D arrays of equal width, with a row for each step, but "
            f"the shapes begin {[t.shape for t in tables[:5]]}. Put a single array in a list."
        )
    return tables


def _pair(episodes: Iterable[ArrayLike], controls: Iterable[ArrayLike] | None) -> list[Recording]:
    samples = _tables(episodes, "episodes")
    if samples[0].shape[1] == 0:
        raise ValueError("The episodes have no channels. Give each a column.")
    commands = [s[:, :0] for s in samples] if controls is None else _tables(controls, "controls")
    if [len(table) for table in commands] != [len(table) for table in samples]:
        raise ValueError(
            "controls must have one array for each episode, with one row for each sample: the "
            "command applied before it. The first row is not used."
        )
    if commands[0].shape[1] > MAX_COMMANDS:
        raise ValueError(
            f"controls has {commands[0].shape[1]} columns. Pass at most {MAX_COMMANDS}."
        )
    return list(zip(samples, commands, strict=True))


def _shorten(recordings: list[Recording], limit: int) -> list[Recording]:
    """At most about `limit` steps, as clean copies in which all that is unusable is NaN."""
    steps = sum(len(samples) for samples, _ in recordings)
    if steps > limit:
        recordings = [
            (samples[start : start + _STRETCH], commands[start : start + _STRETCH])
            for samples, commands in recordings
            for start in range(0, len(samples), _STRETCH)
        ]
        kept = np.linspace(0, len(recordings) - 1, math.ceil(len(recordings) * limit / steps))
        recordings = [recordings[int(i)] for i in kept]

    def usable(table: Floats) -> Floats:
        table = np.array(table, np.float64, order="C")
        table[~(np.abs(table) < HUGE)] = np.nan
        return table

    return [(usable(samples), usable(commands)) for samples, commands in recordings]
