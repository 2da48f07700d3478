"""Measures image recovery against its peers, one thread against one, and prints Markdown tables.

./run python benchmarks/images.py [--quick] [--only lasso photos ...]
"""

from __future__ import annotations

import argparse
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import scipy.fft
from sklearn.linear_model import Lasso
from threadpoolctl import threadpool_limits

from cs_recovery.images import METHODS, ImageRecovery
from cs_recovery.images.base import Mask
from cs_recovery.images.devices import CPU, backend_for
from cs_recovery.images.lasso import solve_lasso
from images_peers import (
    VGA,
    alone,
    biharmonic,
    blur_psnr,
    damaged,
    grey,
    middle,
    motorcycle_depth,
    opencv,
    psnr,
    spread,
    timed,
    unseen_photos,
)
from images_scenes import Image, doom_episodes, lose, view

ROOT = Path(__file__).parents[1]
DEPTH_FRAMES = ROOT.parent / "shared" / "data" / "depth"
DOOM_POLICY = ROOT / "sim_bridge" / "doom" / "assets" / "ppo.npz"
SHARES = (0.5, 0.9)
ALPHA = 1e-3  # The paper's.

Rows = Iterator[Sequence[Any]]  # The header, then the rows. Floats print with one decimal.


def lasso(quick: bool) -> Rows:
    """`lasso` on 50x100 ViZDoom frames. Targets: 500 times as fast, within 0.2 dB"""
    yield (
        *("Lost", "dB", "scikit-learn dB", "ms", "scikit-learn ms", "Times as fast"),
        "Objective on request, over scikit-learn's",
    )
    rng = np.random.default_rng(0)
    frames = [episode[-1] for episode in doom_episodes(300, seed=0)][: 1 if quick else 4]
    basis = np.kron(*(scipy.fft.idct(np.eye(n), axis=0, norm="ortho") for n in frames[0].shape))
    recovery = ImageRecovery("lasso", "cpu")
    for share in SHARES:
        scores, times, peer_times, ratios = [], [], [], []
        for frame in frames:
            lost = lose(rng, frame.shape, share)
            matrix, values = np.asfortranarray(basis[~lost.ravel()]), frame[~lost].astype(float)
            (model,), peer_time = timed([partial(Lasso(ALPHA).fit, matrix, values)])
            peer = model.predict(basis).reshape(frame.shape)
            outputs, own_times = timed([partial(recovery.update, frame, lost)] * 100)
            scores.append(
                (psnr(outputs[0].values, frame), psnr(np.where(lost, peer, frame), frame))
            )
            times, peer_times = times + own_times, peer_times + peer_time
            exact = solve_lasso(frame, ~lost, CPU, ALPHA, tolerance=1e-3).images
            ratios.append(objective(exact, frame, lost) / objective(peer, frame, lost))
        own, peer_ms = np.median(times), np.median(peer_times)
        quality = (f"{score:.2f}" for score in np.mean(scores, axis=0))
        yield f"{share:.0%}", *quality, spread(times), peer_ms, peer_ms / own, f"{max(ratios):.5f}"


def objective(fit: Image, frame: Image, lost: Mask) -> float:
    coefficients = scipy.fft.dctn(fit.astype(float), norm="ortho").ravel()[1:]
    return np.mean((fit - frame)[~lost] ** 2) / 2 + ALPHA * np.abs(coefficients).sum()


def memory(quick: bool) -> Rows:
    """Peak working memory of mono frames, MB. Targets for `lasso`: 20 at 120x160, 100 at 480x640"""
    yield "Frame", "`lasso`", "`auto`"
    photo = grey(unseen_photos()["motorcycle"])
    for size in ((120, 160), VGA):
        peaks = []
        for method in ("lasso", "auto"):
            recovery, rng = ImageRecovery(method, "cpu"), np.random.default_rng(0)
            clip = [(view(photo, size, (0, step / 2)), lose(rng, size, 0.5)) for step in range(3)]
            tracemalloc.start()
            for frame, lost in clip:
                recovery.update(frame, lost)
            peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
            tracemalloc.stop()
        yield "{}x{}".format(*size), *peaks


def photos(quick: bool) -> Rows:
    """One photo, dB. Targets: biharmonic's (aim: 1 dB more), at 5 times OpenCV's speed"""
    yield (
        *("Photo", "Lost", "`auto`", "Biharmonic", "Gain", "OpenCV", "`lasso`"),
        *("`auto` ms", "OpenCV ms", "Times as fast"),
    )
    colour = {name: middle(photo) for name, photo in unseen_photos().items()}
    cases = {name: grey(photo) for name, photo in colour.items()}
    cases["motorcycle, colour"] = colour["motorcycle"]
    for share in SHARES:
        gains = []
        for name, photo in cases.items():
            lost = lose(np.random.default_rng(0), photo.shape, share)
            frame = damaged(photo, lost)
            outputs, times = timed([partial(alone, frame, lost)] * 15)
            peers, peer_times = timed([partial(opencv, frame, lost)] * 3)
            own, smooth = psnr(outputs[0], photo), np.nan
            if not quick:
                smooth = psnr(biharmonic(frame, lost), photo)
            gains.append(own - smooth)
            peer_ms = np.median(peer_times)
            yield (
                *(name, f"{share:.0%}", own, smooth, f"{gains[-1]:+.2f}", psnr(peers[0], photo)),
                psnr(alone(frame, lost, "lasso"), photo),
                *(spread(times), peer_ms, peer_ms / np.median(times)),
            )
        yield "**mean**", f"{share:.0%}", "", "", f"**{np.mean(gains):+.2f}**", *[""] * 5


def losses(quick: bool) -> Rows:
    """Every method by the shape of the loss: mean dB of four photos"""
    yield "Loss", *(f"`{method}`" for method in METHODS), "Mask-aware blur", "OpenCV"
    cases = [grey(middle(photo)) for photo in unseen_photos().values()][:4]
    patterns = {
        "pixels": (0.5, (1, 1)),
        "rows": (0.3, (1, VGA[1])),
        "16x16 blocks": (0.2, (16, 16)),
    }
    for name, pattern in patterns.items():
        scores = []
        for photo in cases:
            lost = lose(np.random.default_rng(0), photo.shape, *pattern)
            frame = damaged(photo, lost)
            own = [psnr(alone(frame, lost, method), photo) for method in METHODS]
            scores.append([*own, blur_psnr(photo, lost), psnr(opencv(frame, lost), photo)])
        yield f"{pattern[0]:.0%} of {name}", *np.mean(scores, axis=0)


def camera(quick: bool) -> Rows:
    """The 20th 240x320 frame, dB over the mask-aware blur: mean (least) of 8 photos. Target: 6"""
    yield "Camera", *(f"{share:.0%} lost{how}" for share in SHARES for how in ("", ", no history"))
    size, cases = (240, 320), [grey(photo) for photo in unseen_photos().values()]
    rng = np.random.default_rng(0)

    def with_object(photo: Image, step: int) -> Image:
        frame = view(photo, size, (0, 0))
        frame[100:140, 10 * step : 10 * step + 40] = photo[:40, :40]
        return frame

    moves: dict[str, Callable[[Image, int], Image]] = {
        "still": lambda photo, _: view(photo, size, (0, 0)),
        "panning 1 pixel a frame": lambda photo, step: view(photo, size, (0, step)),
        "panning 0.7 across, 0.3 down": lambda photo, n: view(photo, size, (0.3 * n, 0.7 * n)),
        "turning and zooming": lambda photo, n: view(photo, size, (0, 0), 0.2 * n, 1 + 0.003 * n),
        "still, noise of 2 levels": lambda photo, _: cv2.convertScaleAbs(
            view(photo, size, (0, 0)) + rng.normal(0, 2, size)
        ),
        "still, an object crossing": with_object,
        "a cut at the 20th": lambda photo, n: view(photo[:: -1 if n == 19 else 1], size, (0, 0)),
    }
    for name, move in moves.items():
        gains = []
        for photo in cases:
            frames = [move(photo, step) for step in range(20)]
            for share in SHARES:
                recovery = ImageRecovery()
                for frame in frames:
                    lost = lose(rng, size, share)
                    out = recovery.update(damaged(frame, lost), lost).values
                scores = np.array([psnr(out, frame), psnr(alone(frame, lost), frame)])
                gains += list(scores - blur_psnr(frame, lost))
        yield name, *(f"{g.mean():+.1f} ({g.min():+.1f})" for g in np.reshape(gains, (-1, 4)).T)


def ghosts(quick: bool) -> Rows:
    """A white 20x20 square jumps after 10 frames. Error where it was, as a share of its contrast"""
    yield "Frame", "Lost", "Mean of 8 photos", "Worst photo", "Mean with no history"
    rng, was = np.random.default_rng(0), np.s_[14:34, 10:30]
    for size, share in product(((240, 320), (50, 100)), SHARES):
        errors = []
        for photo in unseen_photos().values():
            before, after = (view(grey(photo), size, (0, 0)) // 2 for _ in range(2))
            before[was] = after[14:34, 60:80] = 255
            recovery = ImageRecovery()
            for frame in [before] * 10 + [after]:
                lost = lose(rng, size, share)
                out = recovery.update(damaged(frame, lost), lost).values
            truth = after[was].astype(float)
            outputs = (out, alone(after, lost))
            errors.append([abs(o[was] - truth).mean() / (255 - truth).mean() for o in outputs])
        own, fresh = np.transpose(errors)
        figures = (f"{figure:.1%}" for figure in (own.mean(), own.max(), fresh.mean()))
        yield "{}x{}".format(*size), f"{share:.0%}", *figures


def doom(quick: bool) -> Rows:
    """ViZDoom, mean dB above the mask-aware blur. Target: 1 (aim: 3)"""
    from rl_agent import load_policy
    from sim_bridge.doom.env import STEP_SECONDS

    yield "Player", "Frames", "Lost", "Blur, dB", "First 20 frames", "All frames", "ms"
    for name, policy in (("random", None), ("policy", load_policy(DOOM_POLICY))):
        episodes = doom_episodes(100 if quick else 300, 0, policy)
        for share in SHARES:
            recovery, rng = ImageRecovery(), np.random.default_rng(0)
            blurs, gains, times = [], [], []
            for episode in episodes:
                recovery.reset()
                for frame in episode:
                    lost, stamp = lose(rng, frame.shape, share), len(gains) * STEP_SECONDS
                    (out,), ms = timed(
                        [partial(recovery.update, damaged(frame, lost), lost, stamp)]
                    )
                    blurs.append(blur_psnr(frame, lost))
                    gains.append(psnr(out.values, frame) - blurs[-1])
                    times += ms
            means = (f"{np.mean(part):+.2f}" for part in (gains[:20], gains))
            yield name, len(gains), f"{share:.0%}", np.mean(blurs), *means, spread(times)


def speed(quick: bool) -> Rows:
    """A panning 480x640 stream, ms a frame. Target: 33 for mono at 50%, with the node's own work"""
    yield "Frames", *(f"{share:.0%} lost" for share in (0, *SHARES))
    colour, rng = unseen_photos()["motorcycle"], np.random.default_rng(0)
    mono = grey(colour)
    kinds = {"mono": mono, "mono, float": mono / np.float32(255), "colour": colour}
    clips = {
        name: [
            view(photo, VGA, (0.3 * n, 0.7 * n), interpolation=cv2.INTER_CUBIC) for n in range(20)
        ]
        for name, photo in kinds.items()
    }
    clips["mono, a cut every frame"] = [
        frame[:: (-1) ** n] for n, frame in enumerate(clips["mono"])
    ]
    clips["depth"] = [view(motorcycle_depth(), VGA, (0, n)) for n in range(20)]
    for name, clip in clips.items():
        frames, cells = (clip + clip[::-1]) * (1 if quick else 3), []
        for share in (0, *SHARES):
            recovery, times = ImageRecovery(), []
            for frame in frames:
                times += timed([partial(recovery.update, frame, lose(rng, VGA, share))])[1]
            cells.append(spread(times))
        yield name, *cells


def depth(quick: bool) -> Rows:
    """Depth, with real holes: shares of the fills. Hidden: over 2% farther than the truth"""
    yield "Frame", "Lost", "Taken as", "Filled", "Mean error, mm", "Hidden", "Blended", "ms"
    frames = {"motorcycle": motorcycle_depth()}
    for path in sorted(DEPTH_FRAMES.glob("*_depth_mm.png")):
        frames[path.name[:8]] = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    for source, truth in frames.items():
        for share in SHARES:
            lost = lose(np.random.default_rng(0), truth.shape, share) | (truth == 0)
            frame = damaged(truth, lost)
            for name, is_depth in (("depth, by default", None), ("a picture", False)):
                recovery = ImageRecovery(depth=is_depth, max_gap=0)
                (out, *_), times = timed([partial(recovery.update, frame, lost)] * 5)
                scored = out.filled & (truth > 0)
                fills, real = out.values[scored].astype(float), truth[scored]
                shares = (np.mean(fills > 1.02 * real), blended(out.values, truth, scored))
                yield (
                    *("{}, {}x{}".format(source, *truth.shape), f"{share:.0%}", name),
                    f"{scored.sum() / (lost & (truth > 0)).sum():.1%}",
                    *(np.mean(abs(fills - real)), *(f"{s:.3%}" for s in shares), spread(times)),
                )


def blended(values: Image, truth: Image, scored: Mask, reach: int = 10) -> float:
    """The share of fills more than 2% from every true reading within `reach` pixels."""
    padded = np.pad(truth, reach).astype(np.float32)
    y, x = np.nonzero(scored & (abs(values - truth.astype(np.float32)) > 0.02 * values))
    for dy, dx in np.ndindex(2 * reach + 1, 2 * reach + 1):
        apart = abs(padded[y + dy, x + dx] - values[y, x]) > 0.02 * values[y, x]
        y, x = y[apart], x[apart]
    return len(y) / scored.sum()


def cuda(quick: bool) -> Rows:
    """`lasso` through `update`, in wall ms. Target at 1080p: 5 ms, within 0.1 dB of the CPU"""
    yield "Frame", "Lost", "CUDA dB", "CPU dB", "CUDA ms", "First frame", "CPU ms"
    if backend_for("auto") is CPU:
        yield "not measured: no GPU", *[""] * 6
        return
    colour, hd = unseen_photos()["motorcycle"], (1080, 1920)
    cases = {
        "50x100": view(grey(colour), (50, 100), (200, 300)),
        "480x640": middle(grey(colour)),
        "1080p": view(grey(colour), hd, (0, 0)),
        "1080p, 16 bit": view(grey(colour), hd, (0, 0)).astype(np.uint16),
        "1080p, colour": view(colour, hd, (0, 0)),
        "2160p": view(grey(colour), (2160, 3840), (0, 0)),
    }
    for (name, photo), share in product(cases.items(), SHARES):
        masks = [lose(np.random.default_rng(seed), photo.shape[:2], share) for seed in range(4)]
        scores, times = [], []
        for device, frames in (("cuda", 20 if quick else 200), ("cpu", 1 if quick else 3)):
            recovery = ImageRecovery("lasso", device, depth=False)
            recovery.warm_up(photo.shape, photo.dtype)
            calls = (partial(recovery.update, photo, masks[n % 4]) for n in range(frames))
            # A camera's frames are not kept, so their memory is used again.
            times.append([timed([call], time.perf_counter)[1][0] for call in calls])
            scores.append(f"{psnr(recovery.update(photo, masks[0]).values, photo):.2f}")
        yield name, f"{share:.0%}", *scores, spread(times[0]), times[0][0], np.median(times[1])


TABLES = {
    t.__name__: t for t in (lasso, memory, photos, losses, camera, ghosts, doom, speed, depth, cuda)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="no biharmonic, and fewer frames")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    options = parser.parse_args()
    cv2.setNumThreads(1)
    ImageRecovery().warm_up()
    print("Times are processor milliseconds: a median, or median / 99th percentile.")
    with threadpool_limits(1):
        for name in options.only:
            print(f"\n{TABLES[name].__doc__}\n")
            for index, row in enumerate(TABLES[name](options.quick)):
                cells = [f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row]
                print("|", " | ".join(cells), "|", flush=True)
                if index == 0:
                    print("|---" * len(cells) + "|")


if __name__ == "__main__":
    main()
