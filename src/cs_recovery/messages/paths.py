"""Reads and writes a message's fields by dotted path, such as `poses.0.position.x`."""

from __future__ import annotations

import array
import dataclasses
import re
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

NANOSECONDS = 1_000_000_000
_ARRAYS = (array.array, np.ndarray)


def stamp_of(message: Any) -> int:
    """The header's stamp in nanoseconds; 0 if there is none."""
    stamp = getattr(getattr(message, "header", None), "stamp", None)
    return 0 if stamp is None else stamp.sec * NANOSECONDS + stamp.nanosec


def set_stamp(message: Any, nanoseconds: int) -> None:
    stamp = message.header.stamp
    stamp.sec, stamp.nanosec = divmod(nanoseconds, NANOSECONDS)


def field_names(message: Any) -> list[str]:
    if dataclasses.is_dataclass(message):
        names = [field.name for field in dataclasses.fields(message)]
        return [name for name in names if not name.isupper() and not name.startswith("_")]
    return list(getattr(message, "get_fields_and_field_types", dict)())


def normalized(path: str) -> str:
    return re.sub(r"\[(\d+)\]", r".\1", path.strip())


def lookup(message: Any, path: str) -> Any:
    value = message
    for part in filter(None, path.split(".")):
        try:
            value = value[int(part)] if part.isdigit() else getattr(value, part)
        except (AttributeError, LookupError, TypeError):
            there = ", ".join(field_names(value))
            hint = f" Choose from: {there}." if there else ""
            raise ValueError(f"The message has no field {path!r}.{hint}") from None
    return value


def getter(path: str) -> Callable[[Any], Any]:
    if not path or re.search(r"(^|\.)\d", path):
        return lambda message: lookup(message, path)
    return attrgetter(path)


def leaves(message: Any, path: str) -> Iterator[tuple[str, bool]]:
    """The numbers and arrays of numbers at or below `path`, each with whether it is an array."""
    value = lookup(message, path)
    if isinstance(value, _ARRAYS):
        if np.asarray(value).dtype.kind in "fiu":
            yield path, True
    elif isinstance(value, float | int | np.number):
        if not isinstance(value, bool):
            yield path, False
    else:
        below = map(str, range(len(value))) if isinstance(value, list) else field_names(value)
        for name in below:
            if name not in ("header", "layout") and not name.endswith("covariance"):
                yield from leaves(message, f"{path}.{name}".lstrip("."))


def writable(parent: Any, name: str) -> NDArray[Any]:
    """An array field as an ndarray through which it can be changed."""
    view = np.asarray(getattr(parent, name))
    if not view.flags.writeable:  # rosbags gives views of the bytes that it read.
        view = view.copy()
        setattr(parent, name, view)
    return view
