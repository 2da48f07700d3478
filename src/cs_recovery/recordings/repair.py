"""Writes the repaired copy of one recording, and the record of what was filled."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cs_recovery.recordings import bag
from cs_recovery.recordings.causal import Causal
from cs_recovery.recordings.edits import Counts, open_edits
from cs_recovery.recordings.look_ahead import LookAhead
from cs_recovery.recordings.output import check_target, publish, workspace
from cs_recovery.recordings.timeline import Timeline
from cs_recovery.recordings.topics import (
    Choices,
    Reader,
    Topic,
    choose_topics,
    open_recording,
    progress_bar,
    read_topics,
)


class Repaired(NamedTuple):
    counts: dict[str, Counts]
    notes: list[str]


@dataclass(frozen=True)
class RepairJob:
    source: Path
    target: Path
    choices: Choices
    causal: bool = False
    overwrite: bool = False

    @property
    def record(self) -> Path:
        return self.target.with_name(f"{self.target.name}.filled.jsonl")

    def check(self, others: Iterable[Path] = ()) -> None:
        """Refuse outputs that would replace something unasked, or change any input."""
        inputs = [self.source, *others]
        check_target(self.target, inputs, self.overwrite)
        check_target(self.record, inputs, self.overwrite)
        suffixes = [path.suffix.lower() for path in (self.source, self.target)]
        own, wanted = (suffix if suffix in bag.SUFFIXES else "" for suffix in suffixes)
        if self.source.exists() and own != wanted:
            kind = "a folder" if self.source.is_dir() else f"a {self.source.suffix} file"
            raise ValueError(
                f"The copy has the format of its input, so {self.target} must name {kind}."
            )


def repair(job: RepairJob) -> Repaired:
    job.check()
    choices, settings = job.choices, job.choices.settings
    result = Repaired({}, [])
    with workspace(job.target) as scratch, open_recording(job.source, choices, scratch) as source:
        topics = choose_topics(source, choices)
        copy, record = scratch / "copy", scratch / "record"
        with (
            open_edits(source, scratch / "edits", record) as edits,
            progress_bar(source, choices, passes=2) as progress,
        ):

            def reader_for(topic: Topic) -> Reader | None:
                if topic.reason:
                    result.notes.append(f"{topic.name} is copied as it is: {topic.reason}.")
                    return None
                counts = result.counts.setdefault(topic.name, Counts())
                if job.causal or topic.is_image:
                    drops = job.causal and source.can_drop
                    return Causal(topic, settings, edits, counts, result.notes, drops)
                return Timeline(topic, settings, lambda: LookAhead(topic, settings, edits, counts))

            read_topics(source, topics, choices, reader_for, progress)
            source.copy(copy, edits.apply, progress)
        result.notes[:0] = source.notes
        job.check()
        publish({record: job.record, copy: job.target})
    for topic in {topic.name: topic for topic in topics.values() if topic.malformed}.values():
        result.notes.append(
            f"{topic.name}: {topic.malformed:,} malformed messages are copied as they are. "
            f"The first: {topic.first_error}"
        )
    if any(counts.missing_values for counts in result.counts.values()):
        result.notes.append(
            "A value stays missing if its channel has had no reading within --max-gap, or in a "
            "large hole of a scan or an image."
        )
    return result
