"""Finds out, for each topic of a recording, what it loses and which method fills that best."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from cs_recovery.faults import FaultSettings
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.messages.stream import load_model
from cs_recovery.recordings import plots, rows
from cs_recovery.recordings.hiding import Hiding
from cs_recovery.recordings.survey import Dropouts, Survey
from cs_recovery.recordings.topics import (
    Choices,
    Topic,
    choose_topics,
    open_recording,
    progress_bar,
    read_topics,
)
from cs_recovery.recordings.trials import (
    LOOK_AHEAD,
    Score,
    Trial,
    model_for,
    try_images,
    try_signals,
)

# `auto` checks itself and adapts as it runs, so another method must be clearly better.
_CLEARLY = 0.95


@dataclass
class Finding:
    topic: str
    type_name: str
    dropouts: Dropouts
    notes: list[str] = field(default_factory=list)
    #: What was hidden. The rest is empty if nothing could be scored.
    trial: str = ""
    measure: str = ""
    scores: list[Score] = field(default_factory=list)
    method: str = ""
    command: str = ""
    pictures: list[plots.Picture] = field(default_factory=list)


def compare(
    path: Path, choices: Choices, faults: FaultSettings | None = None, seed: int = 0
) -> list[Finding]:
    load_model(choices.settings)
    surveys: list[Survey] = []

    def survey_for(topic: Topic) -> Survey:
        surveys.append(Survey(topic, choices.settings))
        return surveys[-1]

    with open_recording(path, choices) as recording, progress_bar(recording, choices) as progress:
        read_topics(recording, choose_topics(recording, choices), choices, survey_for, progress)
    surveys.sort(key=lambda survey: (bool(survey.topic.reason), survey.topic.name))
    findings = [_examine(survey, choices, Hiding(survey, faults, seed)) for survey in surveys]
    for finding in findings:
        finding.notes[:0] = recording.notes
    return findings


def _examine(survey: Survey, choices: Choices, hiding: Hiding) -> Finding:
    topic, dropouts, settings = survey.topic, survey.dropouts, choices.settings
    finding = Finding(topic.name, topic.type_name, dropouts)
    if topic.malformed:
        finding.notes.append(f"{topic.malformed:,} malformed messages: {topic.first_error}")
    if topic.reason:
        finding.notes.append(f"Only its times of logging were read: {topic.reason}.")
        return finding
    trial, excerpts = None, survey.excerpts.items()
    if survey.frames:
        trial = try_images(survey.frames, hiding, settings)
    elif topic.codec and excerpts:
        trial = try_signals(topic.codec, excerpts, hiding, settings)
    if trial is None:
        finding.notes.append("No ranking: it has too few readings that change and can be filled.")
        return finding
    finding.trial = (
        f"Hid {trial.hidden_share:.0%} of the readings in a sample, by {hiding.description}. "
        f"Scored on the {trial.scored:,} that every method filled."
    )
    finding.measure, finding.scores = trial.measure, trial.scores
    finding.method = _recommend(trial, finding.notes)
    if settings.model and not any(model_for(excerpt, settings) for excerpt in excerpts):
        finding.notes.append("The model is for other channels, and was not used.")
        choices = replace(choices, settings=replace(settings, model=""))
    finding.command = _node_command(topic, finding.method, choices)
    finding.pictures = plots.draw(trial, finding.method)
    if excerpts and dropouts.longest_gap > excerpts[0].max_gap:
        finding.notes.append(
            f"The longest gap outlasts max_gap, {excerpts[0].max_gap:.3g} s, after which a channel "
            "is missing again. Raise it only if the robot can act on so old a guess."
        )
    return finding


def _recommend(trial: Trial, notes: list[str]) -> str:
    errors = {score.method: score.error for score in trial.scores if score.method != LOOK_AHEAD}
    best = next(method for method in errors if method != "zero")
    if errors[best] >= _CLEARLY * errors["auto"]:
        return "auto"
    if trial.is_range and LOOK_AHEAD in trial.results:
        notes.append(f"{best} has less error, but only auto keeps to the nearer surface at edges.")
        return "auto"
    return best


def _node_command(topic: Topic, method: str, choices: Choices) -> str:
    is_table = topic.type_name == rows.TYPE_NAME
    parameters: dict[str, object] = {"method": method}
    for name, spec in StreamSettings.specs().items():
        value = getattr(choices.settings, name)
        if repr(value) != repr(spec.default) and not (is_table and name in ("fields", "period")):
            parameters[name] = list(value) if spec.items else value
    if choices.command_topic:
        parameters["command_topic"] = choices.command_topic
    words = ["ros2", "run", "cs_recovery", "cs_recovery", "--ros-args"]
    if not is_table:
        words += ["-r", f"input:={topic.name}", "-r", f"output:={topic.name}/recovered"]
    for name, value in parameters.items():
        text = yaml.safe_dump([value], default_flow_style=True, width=1 << 30).strip()[1:-1]
        words += ["-p", f"{name}:={text}"]
    return shlex.join(words)
