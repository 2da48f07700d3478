"""Finds and reads the observation statistics that `VecNormalize.save` wrote."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from rl_agent import inert_pickle
from rl_agent.inert_pickle import array_of
from rl_agent.policy import Actor

MAX_BYTES = 1 << 28
_CHOOSE = "Pass the right file as `normalization`, or 'none' to run without statistics"


def _holds_statistics(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(256)
    return start.startswith(b"\x80") and b"VecNormalize" in start


def find_statistics(policy_file: Path, was_normalized: bool | None) -> Path | None:
    """The statistics that belong to a policy. Where that is in doubt, the user has to say."""
    # RL Baselines3 Zoo keeps them in a folder named like the environment.
    nearby = [*policy_file.parent.iterdir(), *policy_file.parent.glob("*/vecnormalize.pkl")]
    pickles = [path for path in nearby if path.suffix.lower() in ("", ".pkl", ".pickle", ".p")]
    found = sorted(path for path in pickles if path.is_file() and _holds_statistics(path))
    # A subfolder named otherwise belongs to another policy, unless this is a Zoo run.
    in_zoo_run = [path for path in found if (path.parent / "config.yml").exists()]
    found = [
        path
        for path in found
        if path.parent in (policy_file.parent, policy_file.with_suffix("")) or path in in_zoo_run
    ]
    # CheckpointCallback pairs NAME_9_steps.zip with NAME_vecnormalize_9_steps.pkl.
    stems = {path: re.sub(r"[_-]?vec_?normalize", "", path.stem, flags=re.I) for path in found}
    found = [path for path in found if stems[path] == policy_file.stem] or found
    if len(found) > 1:
        names = ", ".join(path.name for path in found[:5])
        raise ValueError(f"several VecNormalize files lie beside it ({names}). {_CHOOSE}")
    if found and was_normalized is False:
        raise ValueError(f"it was trained without VecNormalize, yet {found[0]} is there. {_CHOOSE}")
    if not found and was_normalized:
        raise ValueError(f"it was trained with VecNormalize, but no statistics are near. {_CHOOSE}")
    return found[0] if found else None


def apply_statistics(policy: Actor, path: Path) -> None:
    if path.stat().st_size > MAX_BYTES or not _holds_statistics(path):
        raise ValueError(f"{path} is not a file written by VecNormalize.save")
    saved = inert_pickle.loads(path.read_bytes()).state
    policy.normalization = path
    if not saved["norm_obs"]:
        return
    mean, variance = (array_of(saved["obs_rms"].state[name]) for name in ("mean", "var"))
    if mean.shape != policy.observation_shape:
        raise ValueError(
            f"it takes observations of shape {policy.observation_shape}, but the statistics in "
            f"{path} have shape {mean.shape}. {_CHOOSE}"
        )
    policy.statistics[0] = mean.ravel()
    policy.statistics[1] = 1 / np.sqrt(variance.ravel() + array_of(saved["epsilon"]))
    policy.statistics[2] = array_of(saved["clip_obs"])
    if not np.isfinite(policy.statistics[:2]).all():
        raise ValueError(f"the statistics in {path} are not finite")
