"""The experiments of the paper, each as one or more named results."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.fft

from cs_recovery.workers import MapJobs
from rl_agent import load_policy
from sim_bridge import timing
from sim_bridge.assets import POLICIES, TRAINING_STEPS
from sim_bridge.evaluation import METHODS, Score, Trial, reward_lines, summarize, sweep
from sim_bridge.figures import Result, reward_result
from sim_bridge.settings import WalkerSettings
from sim_bridge.walker.game import Walker

Results = Iterator[tuple[str, Result]]

# A channel is compressible if this many DCT terms of a window hold this share of its variation.
_WINDOW, _TERMS, _SHARE = 25, 5, 0.9
_TRAINING_DROPOUTS = (0.0, 0.3, 0.6, 0.9)
_PLAIN_DOOM_STEPS = 51_200


def compressible_channels(episodes: int = 3) -> tuple[int, ...]:
    """Measured on clean episodes under the shipped policy."""
    policy, walker = load_policy(POLICIES["walker"]), Walker(WalkerSettings(dropout=0.0))
    windows = []
    with closing(walker):
        for seed in range(episodes):
            walker.start(seed)
            samples = []
            while not walker.over:
                samples.append(walker.observation)
                walker.step(policy(walker.observation))
            starts = range(0, len(samples) - _WINDOW, _WINDOW)
            windows += [samples[start : start + _WINDOW] for start in starts]
    energy = np.sort(scipy.fft.dct(np.array(windows, float), axis=1, norm="ortho")[:, 1:] ** 2, 1)
    kept, total = energy[:, -_TERMS:].sum(axis=(0, 1)), energy.sum(axis=(0, 1))
    return tuple(np.flatnonzero(kept >= _SHARE * total - 1e-12).tolist())


class Agent(NamedTuple):
    game: str
    folder: Path
    steps: int
    seed: int
    checkpoint_every: int | None
    dropout: float
    plain: bool


def _train(agent: Agent) -> str:
    from sim_bridge.agents import train_game

    return str(train_game(*agent))


class Reproduction:
    def __init__(self, folder: Path, quick: bool, seeds: int, map_jobs: MapJobs) -> None:
        self._folder, self._quick, self._seeds, self._map = folder, quick, seeds, map_jobs
        self._dropouts = (0.0, 0.5, 0.9) if quick else tuple(n / 10 for n in range(10))
        folder.mkdir(parents=True, exist_ok=True)

    def _agent(self, game: str, seed: int, dropout: float = 0.0, plain: bool = False) -> Agent:
        steps = 1024 if self._quick else _PLAIN_DOOM_STEPS if plain else TRAINING_STEPS[game]
        every = 512 if self._quick else 5120 if game == "doom" else None
        name = f"{game}-{seed}-{dropout}-{steps}" + ("-plain" if plain else "")
        return Agent(game, self._folder / "agents" / name, steps, seed, every, dropout, plain)

    def _episodes(self, game: str) -> int:
        return 2 if self._quick else 20 if game == "walker" else 100

    def _against_dropout(
        self, title: str, game: str, methods: tuple[str, ...], channels: tuple[int, ...] = ()
    ) -> Result:
        trained = self._map(_train, [self._agent(game, seed) for seed in range(1, self._seeds)])
        episodes, practice = self._episodes(game), 0 if self._quick else 5
        trials = [
            Trial(game, method, dropout, episodes, 0, practice, channels, policy)
            for policy in ("", *trained)
            for method in methods
            for dropout in self._dropouts
        ]
        scores = sweep(trials, self._folder / "trials", self._map)
        title = f"{title}: {self._seeds} x {episodes} episodes"
        return reward_result(title, game, reward_lines(scores, lambda trial: trial.method))

    def walker(self) -> Results:
        methods, channels = METHODS["walker"], compressible_channels()
        title = f"Walker, losing the compressible channels {', '.join(map(str, channels))}"
        yield "walker-compressible", self._against_dropout(title, "walker", methods, channels)
        yield "walker-all", self._against_dropout("Walker, losing all channels", "walker", methods)

    def doom(self) -> Results:
        yield "doom", self._against_dropout("Doom", "doom", ("zero", "lowpass", "lasso", "auto"))

    def doom_training(self) -> Results:
        agents = [
            self._agent("doom", seed, dropout, plain=True)
            for dropout in _TRAINING_DROPOUTS
            for seed in range(self._seeds)
        ]
        files = self._map(_train, agents)
        names = {file: f"trained at {a.dropout:g}" for file, a in zip(files, agents, strict=True)}
        curves: dict[str, dict[float, Score]] = {}
        for agent, name in zip(agents, names.values(), strict=True):
            for step, reward in json.loads((agent.folder / "progress.json").read_text())["curve"]:
                curves.setdefault(name, {}).setdefault(step, Score([])).rewards.append(reward)
        title = f"Doom, learning under dropout: {self._seeds} agents each"
        yield "doom-learning", Result(title, "step", "reward", summarize(curves), ".2f")
        episodes = self._episodes("doom")
        trials = [
            Trial("doom", "zero", dropout, episodes, policy=file)
            for file in names
            for dropout in self._dropouts
        ]
        scores = sweep(trials, self._folder / "trials", self._map)
        title = (
            f"Doom, trained under dropout, with no recovery: {self._seeds} x {episodes} episodes"
        )
        rewards = reward_lines(scores, lambda trial: names[trial.policy])
        yield "doom-trained-under-dropout", reward_result(title, "doom", rewards)

    def timing(self) -> Results:
        repeats = 2 if self._quick else 20
        dropouts = [dropout for dropout in self._dropouts if dropout]
        yield "time-walker", timing.walker_against_dropout(dropouts, 50 * repeats)
        yield from timing.frame_times(dropouts, repeats)
