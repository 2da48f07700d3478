"""Trains the weights of `auto`, on one core. docs/images.md lists the photos behind those shipped.

./run python benchmarks/images_training.py FOLDER_OF_PHOTOS
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

import images_autograd as autograd
from cs_recovery.images import evidence, network, texture
from cs_recovery.images.auto import Auto
from cs_recovery.images.base import DamagedFrame, Floats, Mask
from cs_recovery.images.canvas import CELL, MARGIN, Canvas
from cs_recovery.images.pyramid import smooth_fill
from cs_recovery.images.scene import blend_recalled
from cs_recovery.images.spatial import CELL_SIDES
from cs_recovery.storage import save_arrays
from images_clips import random_clip, random_loss, random_patch, read_photos
from images_scenes import Image, doom_episodes, lose

HIDDEN = 16
SWEEPS = {"rough": 5, "fine": 6, "stream": 6}
PATCH, GRID = 40, 3  # A batch is a mosaic of GRID x GRID patches.
SEAM = 3  # Pixels this near another patch are not scored.
DOOM_SEED = 5000  # The benchmark plays other episodes.
CLIPS_PER_ROUND = 80

Example = tuple[Floats, Floats]  # Layers of pixels, the truth last; and features of cells.


class Model:
    def __init__(self) -> None:
        self.parameters: dict[str, Tensor] = {}
        for name, sweeps in SWEEPS.items():
            self._add_perceptron(name, texture.FEATURES, [0.4, 0.4, 0.15, 0.15, 0.2])
            self.parameters[f"{name}_schedule"] = torch.tensor([[0.8, 0.7]] * sweeps)
        self._add_perceptron("motion", evidence.FEATURES, [-3.0, 1.0, 0.0, -1.0])
        self._add_perceptron("scene", 2 * evidence.FEATURES, [-1.0, 0.0, 0.0, 0.0])
        for parameter in self.parameters.values():
            parameter.requires_grad_()

    def _add_perceptron(self, name: str, inputs: int, biases: list[float]) -> None:
        for index, (before, after) in enumerate(pairwise((inputs, HIDDEN, HIDDEN, len(biases)))):
            layer = self.parameters[f"{name}_layer{index}"] = torch.randn(after, before + 1)
            layer /= before**0.5
        layer *= 0.05
        layer[:, -1] = torch.tensor(biases)

    def layers(self, name: str) -> list[Tensor]:
        return network.layers_of(self.parameters, name)

    def schedule(self, name: str) -> Tensor:
        """Rates stay near the heavy ball's limit; the bound on stiffness leaves some slack."""
        rate, momentum = self.parameters[f"{name}_schedule"].sigmoid().T
        return torch.stack([2.6 * (1 + momentum) * rate, momentum], 1)

    def refine(self, name: str, plane: Tensor, trust: Tensor) -> Tensor:
        return autograd.refine(
            plane, trust, CELL_SIDES[name], self.layers(name), self.schedule(name)
        )

    def weights(self) -> dict[str, Floats]:
        tensors = self.parameters | {f"{name}_schedule": self.schedule(name) for name in SWEEPS}
        return {name: tensor.detach().numpy().copy() for name, tensor in tensors.items()}


class Recorder(Auto):
    """Runs `auto` with the weights so far, and keeps what its gates were shown."""

    def __init__(self, model: Model) -> None:
        super().__init__("cpu", 1.0, model.weights())
        self.fusions: list[Example] = []
        self.blends: list[Example] = []

    def play(self, clip: Iterable[tuple[Floats, Mask]], seconds: float) -> Recorder:
        self.reset()
        for frame, lost in clip:
            self._truth = np.pad(frame, MARGIN, "edge")
            if not lost.all():
                self.estimate(DamagedFrame((frame * ~lost)[None], ~lost, False, seconds))
        return self

    def _record(self, canvas: Canvas, found: evidence.Evidence, *others: Floats) -> Floats:
        old = found.prediction
        truth = np.pad(self._truth, [(0, -side % CELL) for side in self._truth.shape], "edge")
        recorded = (found.correction[0], old.planes[0], old.support, old.age <= self.max_gap)
        return np.array([others[0], canvas.known, others[1], *recorded, truth], np.float32)

    def _fuse(self, canvas: Canvas, found: evidence.Evidence) -> Floats:
        layers = self._record(canvas, found, canvas.samples[0], canvas.smooth[0])
        self.fusions.append((layers, found.features))
        return super()._fuse(canvas, found)

    def _blend(
        self,
        canvas: Canvas,
        estimate: Floats,
        support: Floats,
        found: evidence.Evidence,
        features: Floats,
    ) -> Floats:
        layers = self._record(canvas, found, estimate[0], support)
        self.blends.append((layers, features))
        return super()._blend(canvas, estimate, support, found, features)


def mosaic(patches: list[Floats]) -> Floats:
    return np.block([patches[row * GRID : (row + 1) * GRID] for row in range(GRID)])


def sample(rng: np.random.Generator, examples: list[Example]) -> tuple[Tensor, Floats]:
    pixels, cells = [], []
    for index in rng.integers(len(examples), size=GRID**2):
        layers, features = examples[index]
        y, x = (rng.integers(side - PATCH // CELL + 1) for side in features.shape[1:])
        cells.append(features[:, y : y + PATCH // CELL, x : x + PATCH // CELL])
        pixels.append(layers[:, CELL * y : CELL * y + PATCH, CELL * x : CELL * x + PATCH])
    return torch.from_numpy(mosaic(pixels)), np.ascontiguousarray(mosaic(cells))


def score(estimate: Tensor, truth: Tensor, floor: float) -> Tensor:
    """Like minus the mean PSNR of the patches. Errors below `floor` hardly count."""
    errors = ((estimate - truth) ** 2).view(GRID, PATCH, GRID, PATCH)
    return (errors[:, SEAM:-SEAM, :, SEAM:-SEAM].mean((1, 3)) + floor).log().mean()


def photo_loss(model: Model, rng: np.random.Generator, photos: list[Image]) -> Tensor:
    patches = [random_patch(rng, photos, PATCH) for _ in range(GRID**2)]
    truth = np.ascontiguousarray(mosaic([patch - patch.mean() for patch in patches]))
    known = mosaic([~lose(rng, (PATCH, PATCH), *random_loss(rng)) for _ in patches]).astype("f4")
    guess = np.where(known, truth, smooth_fill((truth * known)[None], known[None])[0])
    plane, trust = torch.from_numpy(guess), torch.from_numpy(known)
    for name in ("rough", "fine"):
        plane = model.refine(name, plane, trust)
    return score(plane, torch.from_numpy(truth), floor=10)


def stream_loss(model: Model, rng: np.random.Generator, recorder: list[Recorder]) -> Tensor:
    layers, features = sample(rng, [example for r in recorder for example in r.fusions])
    merged = autograd.merge(layers[:-1], autograd.open_gates(features, model.layers("motion")))
    loss = score(model.refine("stream", *merged), layers[-1], floor=3)

    layers, features = sample(rng, [example for r in recorder for example in r.blends])
    plane, known, support, correction, recalled, recalled_support, usable, truth = layers
    gates = autograd.open_gates(features, model.layers("scene"))
    blended = blend_recalled(
        (plane, support), (recalled, recalled_support), correction, gates, usable * (1 - known)
    )
    return loss + score(blended, truth, floor=3)


def record(
    model: Model, rng: np.random.Generator, photos: list[Image], doom: list[Image]
) -> Iterator[Recorder]:
    """Clips too large for a scene memory, clips small enough, and ViZDoom."""
    for index in range(CLIPS_PER_ROUND):
        size = (148, 156) if index % 2 else (60, 92)
        yield Recorder(model).play(random_clip(rng, photos, size), 1 / 30)
    for share in (0.5, 0.9, 0.9, rng.uniform(0.2, 0.95)):
        recorder = Recorder(model)
        for index in rng.permutation(len(doom))[: rng.integers(2, 8)]:
            frames = doom[index][: rng.integers(4, 24)].astype(np.float32)
            recorder.play(((frame, lose(rng, frame.shape, share)) for frame in frames), 4 / 35)
        yield recorder


def descend(model: Model, loss_at: Callable[[int], Tensor], steps: int, rate: float) -> None:
    parameters = list(model.parameters.values())
    optimiser = torch.optim.Adam(parameters, betas=(0.9, 0.99), fused=True)
    total = 0.0
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 40, 1 - step / steps)
        optimiser.zero_grad()
        loss = loss_at(step)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 0.3, error_if_nonfinite=True)
        optimiser.step()
        total += loss.item()
        if step % 1000 == 999:
            print(f"step {step + 1} of {steps}: loss {total / 1000:.3f}", flush=True)
            total = 0.0


def train_photos(model: Model, rng: np.random.Generator, photos: list[Image], steps: int) -> None:
    descend(model, lambda _: photo_loss(model, rng, photos), steps, rate=0.01)


def train_streams(model: Model, rng: np.random.Generator, photos: list[Image], steps: int) -> None:
    """The gates shape the history that they meet later, so clips are recorded again and again."""
    for start, rough in zip(model.layers("stream"), model.layers("rough"), strict=True):
        start.data.copy_(rough.data)
    doom = doom_episodes(600, DOOM_SEED)
    recorders: list[Recorder] = []

    def loss_at(step: int) -> Tensor:
        if step % 1000 == 0 or step == 200:
            recorders[:] = [*recorders[-CLIPS_PER_ROUND:], *record(model, rng, photos, doom)]
        return stream_loss(model, rng, recorders)

    descend(model, loss_at, steps, rate=0.01)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder that holds only photos")
    parser.add_argument("--output", type=Path, default=network.WEIGHTS_PATH)
    parser.add_argument("--photo-steps", type=int, default=16_000)
    parser.add_argument("--stream-steps", type=int, default=12_000)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    model, photos = Model(), read_photos(options.photos)
    train_photos(model, np.random.default_rng(0), photos, options.photo_steps)
    train_streams(model, np.random.default_rng(1), photos, options.stream_steps)
    save_arrays(options.output, network.WEIGHTS_KIND, network.WEIGHTS_VERSION, {}, model.weights())


if __name__ == "__main__":
    main()
