"""Random patches and clips to train `auto` on, with the events that cause ghosts."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from cs_recovery.images.base import Floats, Mask
from images_scenes import Image, lose, view

_LONGEST_SIDE = 800
_BLOCKS = ((1, 1024), (1, 32), (2, 64), (4, 4), (8, 8), (16, 16), (16, 32))


def read_photos(folder: Path) -> list[Image]:
    """Grey, at two sizes each. Shrinking removes the traces of JPEG."""
    photos = []
    for path in sorted(folder.iterdir()):
        photo = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        if photo is None or min(photo.shape) < 128:
            raise SystemExit(
                f"{path} is not a photo of at least 128x128. Take it out of the folder."
            )
        scale = min(1, _LONGEST_SIDE / max(photo.shape))
        for factor in (scale, 0.6 * scale):
            photos.append(
                cv2.resize(photo, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
            )
    return photos


def random_loss(rng: np.random.Generator) -> tuple[float, tuple[int, int]]:
    """A share and a block, for `lose`."""
    if rng.random() < 0.2:
        return rng.uniform(0.1, 0.6), _BLOCKS[rng.integers(len(_BLOCKS))]
    return rng.choice([0.5, 0.9, rng.uniform(0.1, 0.96)]), (1, 1)


def random_patch(rng: np.random.Generator, photos: list[Image], side: int) -> Floats:
    """Flat patches teach little, so most are passed over."""
    while True:
        photo = photos[rng.integers(len(photos))]
        y, x = (rng.integers(length - side) for length in photo.shape)
        patch = photo[y : y + side, x : x + side]
        if patch.std() >= rng.uniform(0, 20):
            return np.rot90(patch, rng.integers(4))[:: rng.choice([-1, 1])].astype(np.float32)


def _shot(rng: np.random.Generator, photos: list[Image], size: tuple[int, int]) -> Iterator[Floats]:
    """An endless take of one photo, with objects that move, come and go."""
    photo = photos[rng.integers(len(photos))].astype(np.float32)
    offset = (rng.uniform(-0.3, 0.3, 2) * photo.shape).round()
    drift = rng.normal(size=2) * rng.choice([0.3, 1, 3])
    velocity = (0 * drift, drift.round(), drift, drift)[kind := rng.integers(4)]
    turn, zoom = rng.normal(size=2) * (0.3, 0.005) * (kind == 3)
    interpolation = cv2.INTER_NEAREST if kind == 3 and rng.random() < 0.3 else cv2.INTER_LANCZOS4
    noise, flicker = rng.choice([0, 0, 0, 1, 2, 5]), rng.choice([0, 0, 0, 0, 0.01, 0.08])
    objects = []
    for _ in range(rng.choice([0, 1, 3, 6])):
        skin = random_patch(rng, photos, 48)[: rng.integers(4, 48), : rng.integers(4, 48)]
        skin = skin if rng.random() < 0.6 else np.full_like(skin, rng.uniform(0, 255))
        objects.append((skin, rng.random(2) * size, rng.normal(size=2) * rng.choice([0, 1, 4, 10])))
    shown = np.ones(len(objects), bool)
    for step in range(1 << 30):
        frame = view(
            photo, size, offset + step * velocity, step * turn, 1 + step * zoom, interpolation
        )
        shown ^= rng.random(len(objects)) < 0.1
        for (skin, start, speed), visible in zip(objects, shown, strict=True):
            y, x = ((start + step * speed) % size).astype(int)
            if visible:
                frame[y : y + len(skin), x : x + skin.shape[1]] = skin[: size[0] - y, : size[1] - x]
        frame *= 1 + flicker * rng.normal()
        yield (frame + noise * rng.standard_normal(size, np.float32)).round().astype(np.float32)


def random_clip(
    rng: np.random.Generator, photos: list[Image], size: tuple[int, int]
) -> Iterator[tuple[Floats, Mask]]:
    """Frames and what each one lost, over a cut."""
    share, block = random_loss(rng)
    for length in (rng.integers(6, 24), rng.integers(1, 6)):
        for _, frame in zip(range(length), _shot(rng, photos, size), strict=False):
            yield frame, lose(rng, size, share * (rng.random() > 0.03), block)
