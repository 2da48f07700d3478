"""A resumable stable-baselines3 training loop that keeps the best policy it has seen."""

from __future__ import annotations

import json
import math
import shutil
from collections.abc import Callable
from pathlib import Path

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from tqdm import tqdm

from cs_recovery.storage import atomic_path

# Far from the small seeds that demos and evaluations use.
TRAINING_SEED = 1_000_000
VALIDATION_SEED = 2_000_000
#: The step and the validation reward of each checkpoint.
Curve = list[tuple[int, float]]


class _Progress(BaseCallback):
    def __init__(self, bar: tqdm) -> None:
        super().__init__()
        self._bar = bar

    def _on_step(self) -> bool:
        self._bar.update(self.num_timesteps - self._bar.n)
        return True


def _save_checkpoint(model: BaseAlgorithm, folder: Path, curve: Curve) -> None:
    """Write the parts into a new folder, then switch to it in one step."""
    checkpoint = folder / f"step-{model.num_timesteps}"
    checkpoint.mkdir(exist_ok=True)
    model.save(checkpoint / "model.zip")
    if isinstance(model, OffPolicyAlgorithm):
        model.save_replay_buffer(checkpoint / "replay.pkl")
    with atomic_path(folder / "progress.json") as scratch:
        scratch.write_text(json.dumps({"checkpoint": checkpoint.name, "curve": curve}))
    for older in set(folder.glob("step-*")) - {checkpoint}:
        shutil.rmtree(older)


def _resume(model: BaseAlgorithm, folder: Path) -> tuple[BaseAlgorithm, Curve]:
    progress = json.loads((folder / "progress.json").read_text())
    checkpoint = folder / progress["checkpoint"]
    # Given the saved class of the buffer, stable-baselines3 warns wrongly that it ignores n_steps.
    model = type(model).load(
        checkpoint / "model.zip", model.get_env(), model.device, {"replay_buffer_class": None}
    )
    if isinstance(model, OffPolicyAlgorithm):
        model.load_replay_buffer(checkpoint / "replay.pkl")
    return model, progress["curve"]


def train(
    model: BaseAlgorithm,
    folder: Path,
    steps: int,
    checkpoint_every: int,
    validate: Callable[[BaseAlgorithm], float],
) -> Path:
    """Train up to `steps`, resuming from `folder`. Returns the checkpoint that validated best."""
    folder.mkdir(parents=True, exist_ok=True)
    curve: Curve = []
    if (folder / "progress.json").exists():
        model, curve = _resume(model, folder)
    best_score = max((score for _, score in curve), default=-math.inf)
    with tqdm(total=steps, initial=model.num_timesteps, unit="step", mininterval=1.0) as bar:
        while model.num_timesteps < steps:
            stretch = min(checkpoint_every, steps - model.num_timesteps)
            model.learn(stretch, callback=_Progress(bar), reset_num_timesteps=False)
            score = validate(model)
            if score > best_score:
                best_score = score
                with atomic_path(folder / "best.zip") as scratch:
                    model.save(scratch)
            curve.append((model.num_timesteps, score))
            _save_checkpoint(model, folder, curve)
            bar.write(f"step {model.num_timesteps}: reward {score:.2f}, best {best_score:.2f}")
    return folder / "best.zip"
