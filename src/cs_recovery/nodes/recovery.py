"""The `cs_recovery` node: `input` to `output`, repaired."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from cs_recovery import signals
from cs_recovery.messages.stream import load_model, warm_up_signals
from cs_recovery.nodes import spin
from cs_recovery.nodes.diagnostics import Diagnostics
from cs_recovery.nodes.graph import refuse_loops
from cs_recovery.nodes.link import Link, LinkSettings
from cs_recovery.nodes.managed import ManagedNode, ManagedSettings
from cs_recovery.nodes.parameters import declare
from cs_recovery.nodes.transport import use_large_messages
from cs_recovery.settings import read_yaml, setting

TOPICS = (
    ("input", "subscribes", "a built-in type, or any with `fields`"),
    ("output", "publishes", "that of `input`"),
    ("<output>/status", "publishes", "cs_msgs/FillStatus"),
    ("<input>/mask", "subscribes, for images", "sensor_msgs/Image"),
    ("/diagnostics", "publishes", "diagnostic_msgs/DiagnosticArray"),
)


@dataclass(frozen=True)
class RecoverySettings(ManagedSettings, LinkSettings):
    streams: str = setting("", "A YAML file of several streams, instead of `input` and `output`.")


class Route(NamedTuple):
    source: str
    target: str
    #: The settings that this stream does not take from the node's parameters.
    own: dict[str, Any]

    def settings(self, shared: RecoverySettings) -> LinkSettings:
        inherited = {name: getattr(shared, name) for name in LinkSettings.specs()}
        try:
            settings = LinkSettings.from_mapping(inherited | self.own)
            load_model(settings)
            if settings.method in signals.METHODS:
                warm_up_signals(settings)
        except ValueError as error:
            raise ValueError(f"{self.source}: {error}" if self.own else str(error)) from error
        return settings


def read_routes(path: str) -> list[Route]:
    entries = read_yaml(path, ["streams"]).get("streams")
    if not isinstance(entries, list) or not entries:
        raise ValueError(f"{path} must list its streams, each as `- input: /topic`.")
    routes = []
    for number, entry in enumerate(entries, 1):
        own = dict(entry) if isinstance(entry, dict) else {}
        source = own.pop("input", None)
        target = own.pop("output", f"{source}/recovered")
        if not (isinstance(source, str) and isinstance(target, str)):
            raise ValueError(f"{path}: stream {number} needs a topic name as `input` and `output`.")
        routes.append(Route(source, target, own))
    return routes


class RecoveryNode(ManagedNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("cs_recovery", **options)
        self._links: list[Link] = []
        self._settings = settings = declare(self, RecoverySettings, self._on_settings)
        self._routes = (
            read_routes(settings.streams) if settings.streams else [Route("input", "output", {})]
        )
        refuse_loops(self, [route[:2] for route in self._routes])
        for route in self._routes:
            route.settings(settings)
        Diagnostics(self, lambda: [link.report() for link in self._links])
        self.start(settings)

    def _on_settings(self, settings: RecoverySettings) -> None:
        wanted = [route.settings(settings) for route in self._routes]
        try:
            for link, own in zip(self._links, wanted, strict=False):
                link.configure(own)
        except ValueError:
            for link, route in zip(self._links, self._routes, strict=False):
                link.configure(route.settings(self._settings))
            raise
        self._settings = settings

    def set_up(self) -> None:
        for route in self._routes:
            self._links.append(Link(self, *route[:2], route.settings(self._settings)))

    def set_active(self, active: bool) -> None:
        for link in self._links:
            link.set_active(active)

    def tear_down(self) -> None:
        while self._links:
            self._links.pop().destroy()


def main() -> int:
    use_large_messages()
    return spin.run(RecoveryNode)
