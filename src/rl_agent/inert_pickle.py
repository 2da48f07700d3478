"""Reads a pickle as plain data. Nothing that it names is imported or called."""

from __future__ import annotations

import io
import pickle
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Inert:
    """Stands in for any class or function, and for whatever calling it would have made."""

    origin = ""
    args: tuple[Any, ...] = ()
    state: Any = None

    def __new__(cls, *args: Any, **_: Any) -> Inert:
        instance = super().__new__(cls)
        instance.args = args
        return instance

    def __call__(self, *args: Any) -> Inert:
        return Inert(*args)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        """Containers' items are not needed."""

    def extend(self, items: Any) -> None:
        """Containers' items are not needed."""


# The pure-Python unpickler: the C one allocates whatever memo size a damaged file asks for.
class _Unpickler(pickle._Unpickler):
    def find_class(self, module: str, name: str) -> type[Inert]:
        return type("Inert", (Inert,), {"origin": f"{module}.{name}"})


def loads(data: bytes) -> Any:
    try:
        return _Unpickler(io.BytesIO(data)).load()
    except Exception as error:  # The pickle docs promise no particular exception for bad data.
        raise ValueError(f"a pickle is damaged ({error!r})") from error


def origin(value: Any) -> str:
    """The dotted name of a pickled class, or of an instance's class. Empty if it has none."""
    return str(getattr(value, "origin", ""))


def dtype_of(pickled: Inert) -> np.dtype[Any]:
    dtype = np.dtype(pickled.state[1] + pickled.args[0])
    if dtype.kind not in "biuf":
        raise ValueError(f"an array has the type {dtype}, not a numeric one")
    return dtype


def array_of(value: Any) -> NDArray[Any]:
    """Rebuild a NumPy array or scalar from its bytes. Plain numbers and lists pass through."""
    if not isinstance(value, Inert):
        return np.array(value, np.float64)
    if value.origin.endswith(".scalar"):
        (dtype, data), shape, order = value.args, (), "C"
    elif value.origin.endswith("._frombuffer"):
        data, dtype, shape, order = value.args[:4]
    else:
        _, shape, dtype, fortran, data = value.state
        order = "F" if fortran else "C"
    return np.frombuffer(data, dtype_of(dtype)).reshape(shape, order="F" if order == "F" else "C")
