"""Reads the actor out of a stable-baselines3 .zip, without stable-baselines3."""

from __future__ import annotations

import base64
import io
import json
import math
import pickle
import re
import zipfile
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cs_recovery.storage import MAX_UNPACKED_BYTES, read_member
from rl_agent import inert_pickle
from rl_agent.inert_pickle import array_of, origin
from rl_agent.layers import ACTIVATIONS, Singles
from rl_agent.policy import Convolution, Dense, Policy


@dataclass(frozen=True)
class _Family:
    """Where one family of algorithms keeps its actor."""

    activation: str
    extractors: tuple[str, ...]
    layers: tuple[str, ...]
    squashes: bool


_ON_POLICY = _Family(
    "Tanh",
    ("pi_features_extractor", "features_extractor"),
    # Releases before 1.8 could share hidden layers with the critic.
    ("mlp_extractor.shared_net", "mlp_extractor.policy_net", "action_net"),
    squashes=False,
)
_SAC = _Family("ReLU", ("actor.features_extractor",), ("actor.latent_pi", "actor.mu"), True)
_FAMILIES = {
    "stable_baselines3.common.policies": _ON_POLICY,
    "stable_baselines3.ppo.policies": _ON_POLICY,
    "stable_baselines3.sac.policies": _SAC,
    "sb3_contrib.tqc.policies": _SAC,
    "stable_baselines3.td3.policies": _Family("ReLU", _SAC.extractors, ("actor.mu",), True),
}
_EXTRACTORS = "stable_baselines3.common.torch_layers."
_NATURE_CNN_STRIDES = (4, 2, 1)


class SavedModel:
    """The settings and weights in a file written by `model.save`."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._data = json.loads(read_member(archive, "data"))
        self._options = self._setting("policy_kwargs") or {}
        name = origin(self._setting("policy_class"))
        if name.rpartition(".")[0] not in _FAMILIES:
            raise ValueError(
                f"its policy is {name or 'a custom class'}. Only the built-in policies of SAC, "
                "PPO, A2C, TD3, DDPG, TQC and TRPO open; export others to ONNX"
            )
        self._family = _FAMILIES[name.rpartition(".")[0]]
        self._weights = _read_weights(read_member(archive, "policy.pth"))

    @property
    def was_normalized(self) -> bool | None:
        """Whether it was trained inside VecNormalize, if the file tells."""
        # On-policy algorithms keep this second copy of an observation only in that case.
        if self._family is not _ON_POLICY or self._data.get("_last_obs") is None:
            return None
        return self._data.get("_last_original_obs") is not None

    def policy(self) -> Policy:
        space = self._setting("observation_space")
        if not origin(space).endswith(".Box"):
            raise ValueError(f"its observations are {origin(space)}; only Box is supported")
        low, high = array_of(space.state["low"]), array_of(space.state["high"])
        is_image = low.ndim == 3 and low.dtype == np.uint8 and not low.any() and high.min() == 255
        statistics = np.repeat([[0.0], [1.0], [math.inf]], low.size, axis=1)
        if is_image and self._options.get("normalize_images", True):
            statistics[1] = 1 / 255
        convolutions, dense = self._feature_extractor()
        dense += self._head()
        shape = low.shape
        if is_image or convolutions:
            shape = (*shape[1:], shape[0])
            channels = len(convolutions[-1].bias) if convolutions else shape[2]
            first = dense[0].weight
            reordered = first.reshape(channels, -1, first.shape[1]).transpose(1, 0, 2)
            dense[0] = dense[0]._replace(weight=reordered.reshape(first.shape))
        return Policy(shape, statistics, convolutions, dense, *self._actions(len(dense[-1].bias)))

    def _setting(self, name: str) -> Any:
        value = self._data.get(name)
        if isinstance(value, dict) and ":serialized:" in value:
            return inert_pickle.loads(base64.b64decode(value[":serialized:"]))
        return value

    def _layers(self, prefix: str) -> list[tuple[Singles, Singles]]:
        pattern = re.compile(re.escape(prefix) + r"(\.\d+)?(?=\.weight$)")
        names = [match[0] for match in map(pattern.match, self._weights) if match]
        return [(self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]) for name in names]

    def _feature_extractor(self) -> tuple[list[Convolution], list[Dense]]:
        chosen = self._options.get("features_extractor_class")
        built_in = (_EXTRACTORS + "FlattenExtractor", _EXTRACTORS + "NatureCNN")
        if chosen is not None and origin(chosen) not in built_in:
            raise ValueError("it has a custom features extractor, which is code; export it to ONNX")
        for prefix in self._family.extractors:
            if found := self._layers(f"{prefix}.cnn"):
                convolutions = [
                    Convolution(kernel.transpose(2, 3, 1, 0).copy(), bias, stride)
                    for (kernel, bias), stride in zip(found, _NATURE_CNN_STRIDES, strict=True)
                ]
                [(weight, bias)] = self._layers(f"{prefix}.linear")
                return convolutions, [Dense(weight.T, bias, "ReLU")]
        return [], []

    def _head(self) -> list[Dense]:
        activation = self._family.activation
        if "activation_fn" in self._options:
            name = origin(self._options["activation_fn"])
            activation = name.rpartition(".")[2]
            if not name.startswith("torch.nn.") or activation not in ACTIVATIONS:
                raise ValueError(
                    f"its activation is {name or 'custom code'}; supported are torch.nn's "
                    f"{', '.join(ACTIVATIONS)}. Export it to ONNX"
                )
        found = [layer for prefix in self._family.layers for layer in self._layers(prefix)]
        head = [Dense(weight.T, bias, activation) for weight, bias in found]
        head[-1] = head[-1]._replace(activation="Identity")
        return head

    def _actions(self, outputs: int) -> tuple[tuple[int, ...], NDArray[np.float64]]:
        space = self._setting("action_space")
        scaling = np.repeat([[0.0], [1.0], [0.0], [-math.inf], [math.inf]], outputs, axis=1)
        if origin(space).endswith(".Discrete"):
            return (), scaling
        if not origin(space).endswith(".Box"):
            raise ValueError(f"its actions are {origin(space)}; Box and Discrete are supported")
        low, high = array_of(space.state["low"]), array_of(space.state["high"])
        scaling[3], scaling[4] = low.ravel(), high.ravel()
        if self._family.squashes or self._options.get("squash_output"):
            clips_mean = self._family is _SAC and self._data.get("use_sde")
            limit = self._options.get("clip_mean", 2.0) if clips_mean else 0.0
            scaling[0] = limit if limit > 0 else math.inf
            scaling[1], scaling[2] = (scaling[4] - scaling[3]) / 2, (scaling[4] + scaling[3]) / 2
        return low.shape or (1,), scaling


def _read_weights(data: bytes) -> dict[str, Singles]:
    too_large = f"its weights unpack to more than {MAX_UNPACKED_BYTES >> 20} MiB, the limit"
    if data.startswith(b"PK"):  # Since torch 1.6 they are a zip within the zip.
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise ValueError(too_large)
    import torch

    try:
        tensors = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise ValueError("its policy.pth is damaged, or holds more than weights") from error
    if 4 * sum(tensor.numel() for tensor in tensors.values()) > MAX_UNPACKED_BYTES:
        raise ValueError(too_large)  # A tensor with strides of 0 is small until it is copied.
    return {name: tensor.detach().float().numpy() for name, tensor in tensors.items()}
