"""The metadata of rosbag2. Only its counts and times are changed: all other text is kept."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath

import yaml

from cs_recovery.recordings.recording import Entry

NAME = "metadata.yaml"
_ROOT = "rosbag2_bagfile_information"
_MAX_BYTES = 8 << 20
_NOT_YAML = yaml.YAMLError, RecursionError


def read_metadata(folder: Path) -> tuple[list[Path], bool]:
    """A bag's files, and whether each message in them is compressed by itself."""
    if not (folder / NAME).is_file():
        raise ValueError(
            f"{folder} has no {NAME}, so it is not a bag or its recording was cut short. Name the "
            ".mcap or .db3 file in it, or run `ros2 bag reindex` on it."
        )
    if (folder / NAME).stat().st_size > _MAX_BYTES:
        raise ValueError(
            f"{folder / NAME} is over the limit of {_MAX_BYTES >> 20} MiB. Name the .mcap or .db3 "
            "files instead of their folder."
        )
    try:
        about = yaml.safe_load((folder / NAME).read_bytes().decode())[_ROOT]
        files = [folder / _file_name(name) for name in about["relative_file_paths"]]
        if not files or len(set(files)) < len(files):
            raise ValueError("It must list each file once.")
        return files, (about.get("compression_mode") or "").lower() == "message"
    except (*_NOT_YAML, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(
            f"{folder / NAME} is truncated or damaged. Delete it and run `ros2 bag reindex`."
        ) from error


def _file_name(path: str) -> str:
    return PureWindowsPath(path).name  # Old versions put the folder first, with either slash.


class Tally:
    """The messages that pass through `count`."""

    def __init__(self) -> None:
        self.topics: Counter[str] = Counter()
        self.first, self.last = 1 << 64, 0

    def count(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        topics = self.topics
        for entry in entries:
            channel, logged, _, _ = entry
            topics[channel.topic] += 1
            if logged > self.last:
                self.last = logged
            if logged < self.first:
                self.first = logged
            yield entry


def _child(node: yaml.Node | None, *names: str) -> yaml.Node | None:
    for name in names:
        pairs = node.value if isinstance(node, yaml.MappingNode) else ()
        node = next((value for key, value in pairs if key.value == name), None)
    return node


def _items(node: yaml.Node | None) -> list[yaml.Node]:
    return node.value if isinstance(node, yaml.SequenceNode) else []


def _text(node: yaml.Node | None) -> str:
    return node.value if isinstance(node, yaml.ScalarNode) else ""


def recount(text: str, files: dict[str, tuple[Tally, Tally]]) -> str:
    """`text` for a copy whose files, by name, held the first tally and now hold the second."""
    try:
        document = yaml.compose(text, yaml.SafeLoader)
    except _NOT_YAML:
        return text
    root = _child(document, _ROOT) or document
    if _text(_child(root, "message_count")) in ("", "0"):  # Written before the first message.
        return text
    edits: list[tuple[int, int, int]] = []

    def add(node: yaml.Node | None, change: int) -> None:
        if node and change and _text(node).isdigit():
            edits.append((node.start_mark.index, node.end_mark.index, int(node.value) + change))

    def update(node: yaml.Node | None, pairs: list[tuple[Tally, Tally]]) -> None:
        if pairs := [(old, new) for old, new in pairs if old.topics and new.topics]:
            start = min(new.first for _, new in pairs) - min(old.first for old, _ in pairs)
            end = max(new.last for _, new in pairs) - max(old.last for old, _ in pairs)
            count = sum(new.topics.total() - old.topics.total() for old, new in pairs)
            add(_child(node, "message_count"), count)
            add(_child(node, "starting_time", "nanoseconds_since_epoch"), start)
            add(_child(node, "duration", "nanoseconds"), end - start)

    update(root, list(files.values()))
    for file in _items(_child(root, "files")):
        name = _file_name(_text(_child(file, "path"))).removesuffix(".zstd")
        update(file, [files[name]] if name in files else [])
    for topic in _items(_child(root, "topics_with_message_count")):
        name = _text(_child(topic, "topic_metadata", "name"))
        change = sum(new.topics[name] - old.topics[name] for old, new in files.values())
        add(_child(topic, "message_count"), change)
    for start, end, number in sorted(edits, reverse=True):
        text = f"{text[:start]}{number}{text[end:]}"
    return text
