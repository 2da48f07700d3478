"""Policy inference beside stable-baselines3's `predict` and ONNX Runtime."""

from __future__ import annotations

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import onnxruntime
import torch
from stable_baselines3 import PPO, SAC

import harness
from rl_agent import load_policy
from sim_bridge.doom.env import DoomEnv


class Deterministic(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.policy = model.policy

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        return self.policy._predict(observation, deterministic=True)


def onnx_runner(model: Any, example: Any, path: Path) -> Callable[[Any], Any]:
    def batch(observation: Any) -> Any:
        return (observation.transpose(2, 0, 1) if observation.ndim == 3 else observation)[None]

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tensor = torch.as_tensor(batch(example))
        torch.onnx.export(Deterministic(model), (tensor,), path, input_names=["x"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return lambda observation: session.run(None, {"x": batch(observation)})


def compare(label: str, model: Any, space: Any, folder: Path, count: int) -> list[str]:
    model.save(folder / "model.zip")
    start = time.perf_counter()
    policy = load_policy(folder / "model.zip")
    loading = time.perf_counter() - start
    observations = [space.sample() for _ in range(count)]
    peers = [
        lambda o: model.predict(o, deterministic=True),
        onnx_runner(model, space.sample(), folder / "m.onnx"),
    ]
    times = np.empty((3, count))
    for block in np.array_split(np.arange(count), 5):
        for row, call in enumerate([policy, *peers]):
            for i in block:
                start = time.perf_counter()
                call(observations[i])
                times[row, i] = 1e6 * (time.perf_counter() - start)
    ours, *others = np.median(times, axis=1)
    ratios = [f"{other:.0f} ({other / ours:.1f}x)" for other in others]
    return [label, f"{ours:.1f}", f"{np.percentile(times[0], 99):.0f}", *ratios, f"{loading:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    count = 300 if parser.parse_args().quick else 2000
    torch.set_num_threads(1)
    walker = gymnasium.make("BipedalWalker-v3")
    with tempfile.TemporaryDirectory() as folder, closing(DoomEnv()) as doom:
        large = {"net_arch": [1024, 768]}
        models = {
            "SAC, 256x256": (SAC("MlpPolicy", walker, buffer_size=1), walker),
            "SAC, 1024x768": (SAC("MlpPolicy", walker, buffer_size=1, policy_kwargs=large), walker),
            "PPO, 64x64": (PPO("MlpPolicy", walker), walker),
            "PPO, CNN on 50x100": (PPO("CnnPolicy", doom, n_steps=64), doom),
        }
        rows = [
            compare(label, model, env.observation_space, Path(folder), count)
            for label, (model, env) in models.items()
        ]
    header = ["Actor", "Median µs", "99th", "stable-baselines3 µs", "ONNX Runtime µs", "Load s"]
    harness.print_table(header, rows)


if __name__ == "__main__":
    main()
