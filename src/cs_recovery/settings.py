"""Settings are declared once, as dataclass fields. Checks, ROS parameters and docs follow."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

import yaml

S = TypeVar("S", bound="Settings")
MAX_YAML_BYTES = 1 << 20


@dataclass(frozen=True)
class Spec:
    default: Any
    description: str
    bounds: tuple[float, float] | None
    choices: tuple[str, ...]
    #: The type of a list's items. None for a single value.
    items: type | None
    #: Whether it can be changed while the node runs.
    live: bool

    @property
    def constraint(self) -> str:
        if self.choices:
            return f"one of {', '.join(self.choices)}"
        return f"from {self.bounds[0]:,} to {self.bounds[1]:,}" if self.bounds else ""

    def check(self, name: str, value: Any) -> Any:
        """Return `value` as the declared type, or say what is wrong with it."""
        if self.items is None:
            return self._check_one(name, value, type(self.default))
        if value is None:
            return ()
        single = isinstance(value, str) or not isinstance(value, Iterable)
        return tuple(
            self._check_one(name, one, self.items) for one in ([value] if single else value)
        )

    def _check_one(self, name: str, value: Any, kind: type) -> Any:
        # YAML 1.1 reads 1e-3 and inf as text.
        if kind is float and type(value) in (int, str):
            try:
                value = float(value)
            except ValueError:
                raise ValueError(f"{name} must be a number, not {value!r}.") from None
        if kind is str and self.items and type(value) is int:  # A channel's index as its name.
            value = str(value)
        if type(value) is not kind:
            wanted = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
            found = f"a {type(value).__name__}" if isinstance(value, list | dict) else repr(value)
            raise ValueError(f"{name} must be {wanted[kind]}, not {found}.")
        number: Any = value
        allowed = not self.choices or value in self.choices
        if not allowed or (self.bounds and not self.bounds[0] <= number <= self.bounds[1]):
            raise ValueError(f"{name} must be {self.constraint}, not {value!r}.")
        return value


def setting(
    default: Any,
    description: str,
    *,
    bounds: tuple[float, float] | None = None,
    choices: Iterable[str] = (),
    items: type | None = None,
    live: bool = False,
) -> Any:
    """Declare one field of a `Settings` dataclass. A list's default is a tuple."""
    spec = Spec(default, description, bounds, tuple(choices), items, live)
    return field(default=default, metadata={"spec": spec})


def refuse_unknown(names: Iterable[str], known: Iterable[str], what: str) -> None:
    known = list(known)
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(str(name), known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}."
            raise ValueError(f"Unknown {what} {name!r}. {hint}")


@dataclass(frozen=True)
class Settings:
    """Base of every group of settings. An instance holds only valid values."""

    def __post_init__(self) -> None:
        for name, spec in self.specs().items():
            object.__setattr__(self, name, spec.check(name, getattr(self, name)))

    @classmethod
    def specs(cls) -> dict[str, Spec]:
        return {declared.name: declared.metadata["spec"] for declared in fields(cls)}

    @classmethod
    def from_mapping(cls: type[S], values: Mapping[str, Any]) -> S:
        if not isinstance(values, Mapping):
            raise ValueError(
                f"Expected lines of `name: value`, but found a {type(values).__name__}."
            )
        refuse_unknown(values, cls.specs(), "setting")
        return cls(**values)


def read_yaml(path: str, keys: Iterable[str]) -> dict[str, Any]:
    """A user's YAML file, whose top level may hold only `keys`."""
    file = Path(path).expanduser()
    if file.stat().st_size > MAX_YAML_BYTES:
        raise ValueError(f"{file} is larger than {MAX_YAML_BYTES >> 20} MiB, which is the limit.")
    try:
        content = yaml.safe_load(file.read_bytes())
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{file} is not valid YAML: {error}") from error
    if not isinstance(content, dict):
        raise ValueError(f"{file} must have these sections: {', '.join(keys)}.")
    refuse_unknown(content, keys, f"section in {file}:")
    return content
