"""The policies and the signal model that ship with the package."""

from pathlib import Path

GAMES = ("walker", "doom")
_HERE = Path(__file__).parent
POLICIES = {"walker": _HERE / "walker/assets/sac.npz", "doom": _HERE / "doom/assets/ppo.npz"}
WALKER_MODEL = _HERE / "walker/assets/model.npz"
#: What the shipped policies were trained for.
TRAINING_STEPS = {"walker": 281_344, "doom": 122_880}
