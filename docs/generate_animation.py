"""Writes img/walker.gif: one seed and the same losses, without and with recovery."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from rl_agent import load_policy
from sim_bridge.assets import POLICIES, WALKER_MODEL
from sim_bridge.settings import WalkerSettings
from sim_bridge.walker.game import Walker

DROPOUT, SEED, STEPS, EVERY = 0.7, 0, 240, 4
WIDTH, HEIGHT = 330, 220


def film(method: str, model: str, label: str) -> Iterator[Image.Image]:
    policy, walker = load_policy(POLICIES["walker"]), Walker(WalkerSettings(dropout=DROPOUT))
    with closing(walker):
        recover = walker.recoverer(method, model)
        walker.start(SEED)
        for step in range(STEPS):
            if not walker.over:
                walker.step(policy(recover()))
            if step % EVERY == 0:
                picture = Image.fromarray(walker.picture(None)).resize((WIDTH, HEIGHT))
                text = f"{DROPOUT:.0%} lost, {label}" + (f": {walker.outcome}" * walker.over)
                ImageDraw.Draw(picture).text((8, 6), text, "black", ImageFont.load_default(15))
                yield picture


def main() -> None:
    frames = []
    sides = film("zero", "", "no recovery"), film("auto", str(WALKER_MODEL), "recovered")
    for left, right in zip(*sides, strict=True):
        frames.append(Image.new("RGB", (2 * WIDTH + 6, HEIGHT), "white"))
        frames[-1].paste(left, (0, 0))
        frames[-1].paste(right, (WIDTH + 6, 0))
    palette = frames[0].quantize(32, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    target = Path(__file__).with_name("img") / "walker.gif"
    first.save(target, save_all=True, append_images=rest, duration=20 * EVERY, loop=0)


if __name__ == "__main__":
    main()
