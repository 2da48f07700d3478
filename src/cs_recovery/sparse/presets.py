"""Training settings. This module imports nothing heavy, so that `--help` can list them."""

from __future__ import annotations

from dataclasses import dataclass, replace

from cs_recovery.settings import Settings, setting


@dataclass(frozen=True)
class Recipe(Settings):
    """How to train a decoder. The defaults are the paper's for 7x15."""

    iterations: int = setting(100, "rounds of self-play and learning", bounds=(1, 10**6))
    games: int = setting(400, "signals decoded in each iteration", bounds=(1, 10**6))
    simulations: int = setting(500, "tree simulations for each move", bounds=(1, 10**6))
    c_puct: float = setting(2.0, "weight of exploration in the tree", bounds=(0, 1000))
    depth: int = setting(
        0, "levels of the tree, root included, after which OMP plays; 0: all", bounds=(0, 4096)
    )
    epsilon: float = setting(1e-5, "squared residual that ends a game", bounds=(1e-14, 1))
    alpha: float = setting(0.01, "the reward's cost for each nonzero", bounds=(0, 1000))
    gamma: float = setting(30.0, "its cost for the squared relative residual", bounds=(0, 1000))
    signals: str = setting(
        "nonnegative", "entries of x: U[0,1] or N(0,1)", choices=("nonnegative", "signed")
    )
    network: str = setting(
        "paper", "the paper's network, or one that scores each column", choices=("paper", "column")
    )
    hindsight: float = setting(
        0.0, "share of each policy label that comes from the true support", bounds=(0, 1)
    )
    epochs: int = setting(4, "passes over an iteration's samples", bounds=(1, 1000))
    learning_rate: float = setting(3e-3, "Adam's first step size", bounds=(1e-8, 1))
    seed: int = setting(0, "seed of the first weights and the signals", bounds=(0, 2**32))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.depth == 1:
            raise ValueError("depth counts the root, so it must be 2 or more, or 0 for no limit.")

    @property
    def nonnegative(self) -> bool:
        return self.signals == "nonnegative"

    @property
    def per_column(self) -> bool:
        return self.network == "column"


@dataclass(frozen=True)
class Preset:
    recipe: Recipe
    shape: tuple[int, int] | None  # Of its Gaussian matrix. None: a new matrix every few games.


_WIDE = Recipe(games=100, simulations=1500, c_puct=3.0)
_ANY = Recipe(
    iterations=150,
    games=1000,
    simulations=1,
    c_puct=1.0,
    epsilon=1e-10,
    alpha=0.1,
    network="column",
    hindsight=1.0,
    epochs=1,
    learning_rate=1e-2,
)

PRESETS = {
    "7x15": Preset(Recipe(), (7, 15)),
    "15x50": Preset(Recipe(iterations=200), (15, 50)),
    "10x100": Preset(_WIDE, (10, 100)),
    "10x100-d6": Preset(replace(_WIDE, depth=6), (10, 100)),
    "any-nonnegative": Preset(_ANY, None),
    "any-signed": Preset(replace(_ANY, signals="signed"), None),
}
