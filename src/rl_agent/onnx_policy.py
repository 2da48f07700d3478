"""A policy in an ONNX file, run by ONNX Runtime."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from cs_recovery.storage import MAX_UNPACKED_BYTES
from rl_agent.layers import Singles
from rl_agent.policy import Actor

MAX_OBSERVATION_SIZE = 1 << 24
_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(uint8)": np.uint8}


class OnnxPolicy(Actor):
    """The graph's only input is the observation, and its first output is the action."""

    def __init__(self, path: Path) -> None:
        if path.stat().st_size > MAX_UNPACKED_BYTES:
            raise ValueError(f"it is larger than {MAX_UNPACKED_BYTES >> 20} MiB, the limit")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Its other threads would spin between control steps.
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no other base class.
            raise ValueError(f"it is not a valid ONNX model ({error})") from error
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or inputs[0].type not in _TYPES:
            found = ", ".join(f"{one.name} ({one.type})" for one in inputs)
            raise ValueError(f"it must take one array of numbers, the observation, not: {found}")
        self._input, self._type = inputs[0].name, _TYPES[inputs[0].type]
        self._outputs = [self._session.get_outputs()[0].name]
        shape = list(inputs[0].shape)
        batched = len(shape) > 1 and (shape[0] == 1 or not isinstance(shape[0], int))
        self._shape = tuple([1, *shape[1:]] if batched else shape)
        if not all(isinstance(side, int) for side in self._shape):
            raise ValueError(f"its observation has the shape {shape}. Export it with fixed sizes")
        if math.prod(self._shape) > MAX_OBSERVATION_SIZE:
            raise ValueError(f"its observation has more than {MAX_OBSERVATION_SIZE:,} values")
        self.observation_shape = self._shape[batched:]
        self.statistics = np.outer([0.0, 1.0, np.inf], np.ones(math.prod(self._shape)))
        self.normalization = None
        output = self._run(np.zeros(self._shape, np.float32))
        self.action_shape = (
            output.shape[1:] if batched and output.shape[:1] == (1,) else output.shape
        )

    def _run(self, x: Singles) -> NDArray[Any]:
        feed = {self._input: x.astype(self._type, copy=False).reshape(self._shape)}
        try:
            return np.asarray(self._session.run(self._outputs, feed)[0])
        except Exception as error:
            raise ValueError(f"The ONNX model failed: {error}") from error

    def _act(self, x: Singles) -> NDArray[Any]:
        action = self._run(x).reshape(self.action_shape)
        if not np.isfinite(action).all():
            raise ValueError("The policy's action is not finite.")
        return action
