"""Reward against dropout, with no ROS in the loop. A sweep resumes from the results it has."""

from __future__ import annotations

import hashlib
import json
import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from tqdm import tqdm

import cs_recovery
from cs_recovery.settings import refuse_unknown
from cs_recovery.storage import atomic_path
from cs_recovery.workers import MapJobs
from rl_agent import load_policy
from sim_bridge.assets import POLICIES, WALKER_MODEL
from sim_bridge.figures import Lines
from sim_bridge.game import Game
from sim_bridge.settings import GameSettings, WalkerSettings

WITH_MODEL = "auto+model"
METHODS = {
    "walker": ("zero", "hold", "pchip", "lasso", "auto", WITH_MODEL),
    "doom": ("zero", "lowpass", "gaussian", "median", "lasso", "auto"),
}
_PRACTICE_SEED = 3_000_000


@dataclass(frozen=True)
class Trial:
    """Episodes played in a row through one recovery, which keeps what it learns."""

    game: str
    method: str
    dropout: float
    episodes: int
    seed: int = 0
    #: Unscored episodes, on other seeds, that come first when `auto` has no model.
    practice: int = 0
    channels: tuple[int, ...] = ()
    #: Empty for the shipped ones, which a cluster's workers find for themselves.
    policy: str = ""
    model: str = ""
    normalization: str = ""

    def __post_init__(self) -> None:
        refuse_unknown([self.method], METHODS[self.game], "method")
        self.settings()

    def settings(self) -> GameSettings:
        if self.game == "walker":
            return WalkerSettings(dropout=self.dropout, seed=self.seed, channels=self.channels)
        return GameSettings(dropout=self.dropout, seed=self.seed)

    @property
    def policy_file(self) -> str:
        return self.policy or str(POLICIES[self.game])

    @property
    def model_file(self) -> str:
        return (self.model or str(WALKER_MODEL)) if self.method == WITH_MODEL else ""

    def key(self) -> str:
        """Changes with the trial, with the files that it reads, and with the package's code."""
        files = (self.policy_file, self.model_file, self.normalization)
        digests = [_digest(Path(file)) for file in files if Path(file).is_file()]
        return hashlib.sha256(repr((self, digests, _code_digest())).encode()).hexdigest()[:20]


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@cache
def _code_digest() -> list[str]:
    library = Path(cs_recovery.__file__).parent
    files = (file for part in ("signals", "images") for file in sorted(library.glob(f"{part}/*.*")))
    return [_digest(file) for file in files]


def _start_game(trial: Trial) -> Game:
    settings = trial.settings()
    if isinstance(settings, WalkerSettings):
        from sim_bridge.walker.game import Walker

        return Walker(settings)
    from sim_bridge.doom.game import Doom

    return Doom(settings)


def play(trial: Trial) -> list[float]:
    """The reward of each scored episode."""
    policy = load_policy(trial.policy_file, trial.normalization or None)
    game = _start_game(trial)
    practice = trial.practice if trial.method == "auto" else 0
    seeds = [*range(_PRACTICE_SEED, _PRACTICE_SEED + practice)]
    rewards = []
    with closing(game):
        recover = game.recoverer(trial.method.partition("+")[0], trial.model_file)
        for seed in [*seeds, *range(trial.seed, trial.seed + trial.episodes)]:
            game.start(seed)
            while not game.over:
                game.step(policy(recover()))
            rewards.append(game.reward)
    return rewards[practice:]


@dataclass(frozen=True)
class Score:
    rewards: list[float]

    @property
    def mean(self) -> float:
        return statistics.fmean(self.rewards)

    @property
    def error(self) -> float:
        """The standard error of the mean."""
        count = len(self.rewards)
        return statistics.stdev(self.rewards) / math.sqrt(count) if count > 1 else math.nan


def sweep(trials: Iterable[Trial], folder: Path, map_jobs: MapJobs) -> dict[Trial, Score]:
    """Play the trials that `folder` has no result for."""
    folder.mkdir(parents=True, exist_ok=True)
    files = {trial: folder / f"{trial.key()}.json" for trial in trials}
    pending: Sequence[Trial] = [trial for trial, file in files.items() if not file.exists()]
    results = zip(pending, map_jobs(play, pending), strict=True)
    for trial, rewards in tqdm(results, total=len(files), initial=len(files) - len(pending)):
        with atomic_path(files[trial]) as scratch:
            scratch.write_text(json.dumps({**asdict(trial), "rewards": rewards}))
    return {trial: Score(json.loads(file.read_text())["rewards"]) for trial, file in files.items()}


def reward_lines(scores: Mapping[Trial, Score], line: Callable[[Trial], str]) -> Lines:
    """Reward against dropout. Trials of the same line and dropout are pooled."""
    pooled: dict[str, dict[float, Score]] = {}
    for trial, score in scores.items():
        point = pooled.setdefault(line(trial), {}).setdefault(trial.dropout, Score([]))
        point.rewards.extend(score.rewards)
    return summarize(pooled)


def summarize(scores: Mapping[str, Mapping[float, Score]]) -> Lines:
    return {name: {x: (s.mean, s.error) for x, s in line.items()} for name, line in scores.items()}
