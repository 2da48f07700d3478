"""Losses, camera moves and ViZDoom episodes, shared by the benchmark and the training."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cs_recovery.images.base import Mask

Image = NDArray[Any]


def lose(
    rng: np.random.Generator, size: tuple[int, ...], share: float, block: tuple[int, int] = (1, 1)
) -> Mask:
    """Lose each block of a grid with probability `share`."""
    grid = rng.random((-(-size[0] // block[0]), -(-size[1] // block[1]))) < share
    return grid.repeat(block[0], 0).repeat(block[1], 1)[: size[0], : size[1]]


def view(
    photo: Image,
    size: tuple[int, int],
    offset: tuple[float, float],
    turn: float = 0.0,
    zoom: float = 1.0,
    interpolation: int = cv2.INTER_LANCZOS4,
) -> Image:
    """What a camera of `size` sees at (y, x) `offset` from the middle of `photo`."""
    matrix = cv2.getRotationMatrix2D((size[1] / 2, size[0] / 2), turn, 1 / zoom)
    matrix[:, 2] += [(photo.shape[axis] - size[axis]) // 2 + offset[axis] for axis in (1, 0)]
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(photo, matrix, size[::-1], flags=flags, borderMode=cv2.BORDER_REFLECT)


def doom_episodes(
    frames: int, seed: int, policy: Callable[[Image], Any] | None = None
) -> list[Image]:
    """Whole episodes of (steps, 50, 100), at least `frames` in all. No policy acts at random."""
    from sim_bridge.doom.env import DoomEnv

    rng = np.random.default_rng(seed)
    episodes: list[Image] = []
    with DoomEnv() as env:
        while sum(map(len, episodes)) < frames:
            frame, _ = env.reset(seed=seed + len(episodes))
            episode, over = [], False
            while not over:
                episode.append(frame[..., 0])
                action = rng.integers(3) if policy is None else policy(frame)
                frame, _, terminated, truncated, _ = env.step(int(action))
                over = terminated or truncated
            episodes.append(np.array(episode))
    return episodes
