"""A deterministic actor network, and the file that stores one."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cs_recovery.storage import StrPath, load_arrays, save_arrays
from rl_agent import layers
from rl_agent.layers import Singles

_KIND, _VERSION = "policy", 1


class Convolution(NamedTuple):
    kernel: Singles  #: (rows, columns, channels in, channels out)
    bias: Singles
    stride: int


class Dense(NamedTuple):
    weight: Singles  #: (inputs, outputs)
    bias: Singles
    activation: str


class Actor:
    """Maps one observation to one action. Neither is ever let through unless it is finite."""

    observation_shape: tuple[int, ...]
    action_shape: tuple[int, ...]
    statistics: NDArray[np.float64]
    normalization: Path | None

    def __call__(self, observation: ArrayLike) -> NDArray[Any]:
        given = np.asarray(observation, np.float32)
        if given.shape != self.observation_shape:
            given = self._rearrange(given)
        x: Singles = np.empty(given.size, np.float32)
        if not layers.normalize(given.flatten(), self.statistics, x):
            raise ValueError(
                f"The observation is not finite at {np.flatnonzero(~np.isfinite(given))[:10]}. "
                "Pass it through a recovery first."
            )
        return self._act(x)

    def _rearrange(self, given: Singles) -> Singles:
        shape = self.observation_shape
        if len(shape) == 3 and given.shape == (shape[2], *shape[:2]):
            return given.transpose(1, 2, 0)
        if len(shape) == 3 and given.shape == (*shape[1:], shape[0]):
            return given.transpose(2, 0, 1)
        if given.shape == (math.prod(shape),) or shape in ((*given.shape, 1), (1, *given.shape)):
            return given
        raise ValueError(f"The policy takes one observation of shape {shape}, not {given.shape}.")

    def _act(self, x: Singles) -> NDArray[Any]:
        """The action for a flat, normalised observation."""
        raise NotImplementedError


@dataclass
class Policy(Actor):
    """A network run by this package's own compiled layers. Images have their channels last."""

    observation_shape: tuple[int, ...]
    #: Mean, scale and limit of each observation value.
    statistics: NDArray[np.float64]
    convolutions: list[Convolution]
    dense: list[Dense]
    #: `()` for a discrete action, which is the index of the largest output.
    action_shape: tuple[int, ...]
    #: For each output: the limit before a tanh (0 for no tanh), then scale, offset, low and high.
    scaling: NDArray[np.float64]
    #: The VecNormalize file that `statistics` came from.
    normalization: Path | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        self._check_sizes()
        parts = [part.ravel() for layer in self.dense for part in layer[:2]]
        self._weights = np.concatenate(parts, dtype=np.float32)
        self._layout = np.array(
            [(len(layer.bias), layers.ACTIVATIONS.index(layer.activation)) for layer in self.dense]
        )
        if not np.isfinite(self._weights).all():
            raise ValueError("its weights are not finite, so its training diverged")
        self(np.zeros(self.observation_shape))  # Compiles now, not at the first observation.

    def _check_sizes(self) -> None:
        """The compiled layers do not check bounds, so a damaged file has to stop here."""
        shape = self.observation_shape
        fits = self.statistics.shape == (3, math.prod(shape))
        for kernel, bias, stride in self.convolutions:
            shape = (
                (shape[0] - kernel.shape[0]) // stride + 1,
                (shape[1] - kernel.shape[1]) // stride + 1,
                kernel.shape[3] if kernel.shape[2:] == (shape[2], len(bias)) else 0,
            )
            fits &= min(shape) > 0
        size = math.prod(shape)
        for weight, bias, _ in self.dense:
            fits &= weight.shape == (size, *bias.shape) and bias.ndim == 1
            size = len(bias)
        fits &= self.scaling.shape == (5, size) and math.prod(self.action_shape or (size,)) == size
        if not fits:
            raise ValueError("the sizes of its layers do not fit each other")

    def _act(self, x: Singles) -> NDArray[Any]:
        if self.convolutions:
            x = x.reshape(self.observation_shape)
            for convolution in self.convolutions:
                x = layers.convolve(x, *convolution)
            x = x.ravel()
        output = layers.dense(x, self._weights, self._layout)
        if not layers.scale_action(output, self.scaling):
            raise ValueError("The observation is so large that the network overflowed.")
        return output.reshape(self.action_shape) if self.action_shape else np.array(output.argmax())

    def save(self, path: StrPath) -> None:
        """Write the actor and its statistics to one .npz file, which opens without torch."""
        arrays: dict[str, NDArray[Any]] = {"statistics": self.statistics, "scaling": self.scaling}
        for i, (weight, bias, _) in enumerate([*self.convolutions, *self.dense]):
            arrays[f"weight{i}"], arrays[f"bias{i}"] = weight, bias
        header = {
            "observation_shape": self.observation_shape,
            "action_shape": self.action_shape,
            "strides": [convolution.stride for convolution in self.convolutions],
            "activations": [layer.activation for layer in self.dense],
        }
        save_arrays(path, _KIND, _VERSION, header, arrays)

    @classmethod
    def load(cls, path: StrPath) -> Policy:
        header, arrays = load_arrays(path, _KIND, _VERSION)

        def parameters(i: int) -> tuple[Singles, Singles]:
            weight, bias = arrays[f"weight{i}"], arrays[f"bias{i}"]
            return np.ascontiguousarray(weight, np.float32), np.ascontiguousarray(bias, np.float32)

        strides, activations = header["strides"], header["activations"]
        return cls(
            tuple(header["observation_shape"]),
            arrays["statistics"].astype(np.float64),
            [Convolution(*parameters(i), int(stride)) for i, stride in enumerate(strides)],
            [Dense(*parameters(i), name) for i, name in enumerate(activations, len(strides))],
            tuple(header["action_shape"]),
            arrays["scaling"].astype(np.float64),
        )
