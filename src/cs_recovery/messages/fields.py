"""Any message, by the paths of its numeric fields. Quaternions and covariances are looked after."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from cs_recovery.messages import paths
from cs_recovery.messages.codec import Codec, Mask, put
from cs_recovery.messages.rotation import Rotation
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.signals.history import Floats

# Even a fill whose channel has never moved is worth less than a reading.
_LEAST_WIDENING = 0.01


class Field(NamedTuple):
    path: str
    #: The row-major covariance matrix of this vector or rotation, and the row at which it starts.
    covariance: str = ""
    row: int = 0


class _Leaf(NamedTuple):
    read: Callable[[Any], Any]
    parent: Callable[[Any], Any]
    name: str


def _leaf(path: str) -> _Leaf:
    parent, _, name = path.rpartition(".")
    return _Leaf(paths.getter(path), paths.getter(parent), name)


class FieldsCodec(Codec):
    """Single numbers come first among the channels, then the elements of arrays."""

    #: A subclass lists its type's fields. The user's `fields` setting narrows or replaces them.
    FIELDS: tuple[Field, ...] = ()

    def __init__(self, settings: StreamSettings) -> None:
        super().__init__(settings)
        self._paths = [paths.normalized(path) for path in settings.fields]
        self._present: list[str] | None = None
        #: The least and greatest value seen of each whole number. Its type holds those.
        self._integers: dict[int, tuple[float, float]] = {}

    def present(self, message: Any) -> list[str]:
        """The paths to read in this message."""
        return self._paths or [field.path for field in self.FIELDS] or [""]

    def _find_leaves(self, message: Any, present: list[str]) -> None:
        found: dict[str, bool] = {}
        for path in present:
            below = dict(paths.leaves(message, path))
            if not below and not isinstance(paths.lookup(message, path), list):
                raise ValueError(f"The field {path!r} holds no numbers.")
            found |= below
        numbers = [path for path, is_array in found.items() if not is_array]
        self._number_paths = numbers
        self._array_paths = [path for path, is_array in found.items() if is_array]
        self._scalars = [_leaf(path) for path in numbers]
        self._integers = {
            channel: (math.inf, -math.inf)
            for channel, leaf in enumerate(self._scalars)
            if isinstance(leaf.read(message), int | np.integer)
        }
        self._arrays = [_leaf(path) for path in self._array_paths]
        self._rotations = [
            Rotation([numbers.index(path[:-1] + axis) for axis in "xyzw"])
            for path in numbers
            if path.rpartition(".")[2] == "w" and all(path[:-1] + a in found for a in "xyz")
        ]
        self._covariances = [
            (_leaf(field.covariance), field.row, self._axes(field.path))
            for field in self.FIELDS
            if field.covariance
        ]
        self._present = present
        # A list of messages may have another length next time.
        self._varies = (
            any(part.isdigit() for path in found for part in path.split(".")) or not found
        )

    def _axes(self, path: str) -> list[tuple[int, str]]:
        """The channel and the axis of each component below `path`."""
        named = enumerate(name.rpartition(".") for name in self._number_paths)
        return [(channel, axis) for channel, (parent, _, axis) in named if parent == path]

    def read(self, message: Any) -> Floats:
        present = self.present(message)
        if present != self._present or (self._varies and self._leaves_changed(message, present)):
            self._find_leaves(message, present)
        numbers = [leaf.read(message) for leaf in self._scalars]
        sentinel = self.settings.missing_value
        if not math.isnan(sentinel):
            marks = (sentinel, float(np.float32(sentinel)))
            numbers = [math.nan if number in marks else number for number in numbers]
        for channel, (least, greatest) in self._integers.items():
            if not math.isnan(number := numbers[channel]):
                self._integers[channel] = min(least, int(number)), max(greatest, int(number))
        for rotation in self._rotations:
            rotation.align(numbers)
        arrays = [self._numbers(leaf.read(message)) for leaf in self._arrays]
        layout: Hashable = (tuple(self._number_paths), tuple(map(len, arrays)))
        if layout != self.layout:
            sized = zip(self._array_paths, arrays, strict=True)
            elements = (f"{path}.{i}" for path, array in sized for i in range(len(array)))
            self.layout, self.names = layout, (*self._number_paths, *elements)
        return np.concatenate([numbers, *arrays]) if arrays else np.array(numbers, np.float64)

    def _leaves_changed(self, message: Any, present: list[str]) -> bool:
        found = {leaf for path in present for leaf, _ in paths.leaves(message, path)}
        return found != {*self._number_paths, *self._array_paths}

    def write(self, message: Any, values: Floats, where: Mask, std: Floats | None = None) -> None:
        start = len(self._scalars)
        numbers, chosen = values[:start].tolist(), where[:start].tolist()
        for rotation in self._rotations:
            rotation.restore(numbers, chosen)
        for channel, (least, greatest) in self._integers.items():
            if math.isfinite(numbers[channel]) and least <= greatest:
                numbers[channel] = min(max(round(numbers[channel]), least), greatest)
            else:
                chosen[channel] = False  # An integer has no NaN.
        for leaf, number, is_chosen in zip(self._scalars, numbers, chosen, strict=True):
            if is_chosen:
                _set_number(leaf.parent(message), leaf.name, number)
        for leaf in self._arrays:
            target = paths.writable(leaf.parent(message), leaf.name)
            end = start + len(target)
            put(target, values[start:end], where[start:end])
            start = end
        if std is not None and self._covariances:
            self._widen(message, chosen, std.tolist())

    def _widen(self, message: Any, filled: list[bool], std: list[float]) -> None:
        for leaf, row, axes in self._covariances:
            variances = {axis: std[c] * std[c] for c, axis in axes if filled[c] and std[c] >= 0}
            if not variances:
                continue
            matrix = paths.writable(leaf.parent(message), leaf.name)
            entries = matrix.tolist()
            if not any(entries):
                continue  # "Unknown". One entry would claim that the other axes are exact.
            if any(axis == "w" for _, axis in axes):  # An angle is twice a component.
                variances = dict.fromkeys("xyz", 4 * sum(variances.values()))
            stride = math.isqrt(len(entries)) + 1
            for axis, variance in variances.items():
                diagonal = (row + "xyz".index(axis)) * stride
                if (given := entries[diagonal]) >= 0:
                    matrix[diagonal] = given + max(variance, _LEAST_WIDENING * given)


def _set_number(parent: Any, name: str, number: float) -> None:
    if name.isdigit():
        parent[int(name)] = number
    else:
        setattr(parent, name, number)
