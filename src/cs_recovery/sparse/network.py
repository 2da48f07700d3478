"""Policy/value networks as plain arrays, and their files."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import numpy as np

from cs_recovery.sparse.arrays import Floats, Singles
from cs_recovery.sparse.matrix import checked_matrix
from cs_recovery.sparse.policy import COLUMN_FEATURES
from cs_recovery.sparse.presets import Recipe
from cs_recovery.storage import StrPath, load_arrays, save_arrays

PAPER_UNITS = 200
COLUMN_UNITS = 24
_MAX_WEIGHT = 1e6
_KIND, _VERSION = "sparse decoder", 1
_TRAINED = Path(__file__).with_name("trained")


def layer_shapes(per_column: bool, n: int) -> list[tuple[int, int]]:
    """The paper's layers are (inputs + bias, outputs); the column network's are transposed."""
    if per_column:
        units = COLUMN_UNITS
        return [(units, COLUMN_FEATURES + 1), (units, units + 1), (3, units + 1)]
    return [(2 * n + 1, PAPER_UNITS), (PAPER_UNITS + 1, n + 2)]


@dataclass(frozen=True, eq=False)
class Network:
    """The paper's network (two layers), or one that scores each column by itself (three)."""

    layers: tuple[Singles, ...]
    recipe: Recipe  # How it was trained.
    matrix: Floats | None = None  # The matrix that it was trained for; None if it suits any.

    def __post_init__(self) -> None:
        # The kernels check no bounds.
        n = 0 if self.matrix is None else self.matrix.shape[1]
        shapes = layer_shapes(self.recipe.per_column, n)
        if [layer.shape for layer in self.layers] != shapes or not (n or self.recipe.per_column):
            raise ValueError("The network's layers do not fit its matrix")
        if not all((np.abs(layer) < _MAX_WEIGHT).all() for layer in self.layers):
            raise ValueError("The network's weights have diverged, as a high learning rate can do")

    def check_matrix(self, matrix: Floats) -> None:
        """Refuse a matrix other than the one trained for, give or take rounding to 6 digits."""
        if self.matrix is None:
            return
        if matrix.shape != self.matrix.shape or not np.allclose(
            matrix, self.matrix, rtol=0, atol=1e-5 * np.abs(self.matrix).max()
        ):
            m, n = self.matrix.shape
            raise ValueError(
                f"This decoder was trained for another matrix ({m}x{n}). Leave the decoder out, "
                "or train one with: cs-recovery train-decoder --matrix"
            )

    def save(self, path: StrPath) -> None:
        arrays: dict = {f"layer{index}": layer for index, layer in enumerate(self.layers)}
        if self.matrix is not None:
            arrays["matrix"] = self.matrix
        save_arrays(path, _KIND, _VERSION, {"recipe": asdict(self.recipe)}, arrays)

    @staticmethod
    def load(source: StrPath) -> Network:
        """Read a decoder file, or the shipped decoder of that name."""
        shipped = {path.stem: path for path in sorted(_TRAINED.glob("*.npz"))}
        path = shipped.get(str(source), Path(source))
        if not path.is_file():
            raise ValueError(
                f"{source} is neither a file nor a shipped decoder ({', '.join(shipped)})."
            )
        header, arrays = load_arrays(path, _KIND, _VERSION)
        try:
            matrix = checked_matrix(arrays.pop("matrix")) if "matrix" in arrays else None
            if any(layer.dtype != np.float32 for layer in arrays.values()):
                raise ValueError("Its weights are not float32")
            layers = (np.ascontiguousarray(arrays[name]) for name in sorted(arrays))
            return Network(tuple(layers), Recipe.from_mapping(header["recipe"]), matrix)
        except (KeyError, OverflowError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged ({error}). Train the decoder again.") from error


@cache
def general_network(nonnegative: bool) -> Network:
    """The shipped column network, which suits any matrix."""
    return Network.load("any-nonnegative" if nonnegative else "any-signed")
