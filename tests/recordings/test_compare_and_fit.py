import shlex
from html.parser import HTMLParser

import numpy as np
import pytest

from cs_recovery import SignalModel, images, signals
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.recordings.compare import compare
from cs_recovery.recordings.excerpts import Reservoir
from cs_recovery.recordings.hiding import Hiding
from cs_recovery.recordings.survey import Survey
from cs_recovery.recordings.topics import Choices, choose_topics, open_recording, read_topics
from cs_recovery.recordings.trials import LOOK_AHEAD


def test_compare_counts_the_real_dropouts_and_ranks_every_method(bags):
    lost = (50, 51, 120, *range(300, 350))
    joints, chat = compare(bags.write(bags.waves(600, lost)), Choices())
    found = joints.dropouts
    assert (found.messages, found.lost_messages, found.lost_values, found.outages) == (547, 3, 2, 1)
    assert (found.period, found.longest_gap) == pytest.approx((0.01, 0.51))
    errors = {score.method: score.error for score in joints.scores}
    assert set(errors) == {*signals.METHODS, LOOK_AHEAD}
    assert list(errors.values()) == sorted(errors.values())
    assert errors[LOOK_AHEAD] < errors[joints.method] < errors["hold"] == 1 < errors["zero"]
    assert all(score.seconds > 0 for score in joints.scores)
    assert (chat.dropouts.messages, chat.scores) == (60, [])


def test_what_is_hidden_is_like_what_was_lost(bags):
    blank = [k for k in range(1000) if k % 40 >= 34]
    with open_recording(bags.write(bags.waves(1000, (), blank)), Choices()) as recording:
        topics = choose_topics(recording, Choices(topics=("/joints",)))
        survey = Survey(*topics.values(), StreamSettings())
        read_topics(recording, topics, Choices(), lambda _: survey, lambda _: None)
    lost, whole = Hiding(survey, None, 0).rows((4000, 2), anywhere=False)
    starts, ends = np.flatnonzero(np.diff(lost[:-1, 0], append=False)).reshape(-1, 2).T
    assert set((ends - starts)[:-1]) == {6}
    assert lost[:, 0].mean() == pytest.approx(0.15, abs=0.03)
    assert not lost[:, 1].any() and not whole.any()


def test_compare_handles_scans_pictures_and_what_never_changes(bags):
    random = np.random.default_rng(0)
    picture = np.add.outer(np.arange(24), 3 * np.arange(32)).astype(np.uint8)
    entries = [("/camera", k, bags.image(k, picture, "mono8")) for k in range(2)]
    entries += [("/idle", k, bags.joints(k, [1, 2])) for k in range(30)]
    entries += [("/scan", k, bags.scan(k, random.normal(3, 0.01, 50 + k % 2))) for k in range(30)]
    camera, idle, scan = compare(bags.write(entries), Choices())
    assert {score.method for score in camera.scores} == set(images.METHODS)
    assert camera.scores[-1].method == scan.scores[-1].method == "zero"
    assert scan.method == "auto" and scan.scores[0].error < 0.02
    assert not idle.scores and "No ranking" in idle.notes[0]
    assert all(found.pictures[0].png.startswith(b"\x89PNG") for found in (camera, scan))


def test_the_report_is_self_contained_and_names_stay_text(bags, cli, tmp_path):
    topic, joint = "/a'$(touch x)<script>", '"><img src=x>$\\frac$'
    entries = [(topic, k, bags.joints(k, [bags.wave(k)], [joint])) for k in range(100)]
    source = bags.write(entries, "<b>\x1b[2J")
    printed = cli("compare", source, "--report", "page.html", "--window", 10, "--max-gap", "inf")
    words = shlex.split(next(line for line in printed.splitlines() if "ros2 run" in line))
    assert {f"input:={topic}", "window:=10", "max_gap:=.inf"} <= set(words)
    assert "\x1b" not in printed
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "page.html").read_text())
    assert not {"script", "link", "b"} & {tag for tag, _ in tags}
    links = [own[name] for _, own in tags for name in ("src", "href") if name in own]
    assert sorted(link[:5] for link in links) == ["#topi", "data:"]
    assert topic in texts and any(joint in text for text in texts)


def test_a_sample_is_bounded_and_comes_from_everywhere():
    reservoir = Reservoir(200)
    for i in range(10_000):
        reservoir.offer(2, lambda i=i: i)
    kept = reservoir.items()
    assert len(kept) == 100 and kept == sorted(kept)
    assert np.histogram(kept, 4, (0, 10_000))[0].min() > 10


def test_a_model_from_two_bags_is_bound_by_name(bags, cli, tmp_path):
    def entries(order):
        for k in range(100):
            values = {"a": bags.wave(k), "b": 5 - 2 * bags.wave(k)}
            yield "/j", k, bags.joints(k, [values[name] for name in order], order)

    sources = [bags.write(entries(order), order) for order in ("ab", "ba")]
    assert "model:=" in cli("fit", *sources, "robot.npz", "--workers", 1)
    model = SignalModel.load(tmp_path / "robot.npz")
    assert model.names == ("a/position", "b/position")

    episode = np.column_stack([bags.wave(range(100)), 5 - 2 * bags.wave(range(100))])
    direct = SignalModel.fit([episode, episode])
    np.testing.assert_array_equal(model.networks[0].weights, direct.networks[0].weights)
    damaged = bags.write(bags.waves(blank=range(30, 90, 2)))
    cli("repair", damaged, "with", "--causal", "--model", "robot.npz")
    cli("repair", damaged, "without", "--causal")
    assert bags.raw("with") != bags.raw("without")
    assert "robot.npz" in cli("compare", damaged, "--model", "robot.npz")
    other = bags.write([("/j", k, bags.joints(k, [k], "c")) for k in range(30)], "other")
    assert "for other channels" in cli("compare", other, "--model", "robot.npz")


def test_fit_takes_commands_and_asks_which_topic(bags, cli, tmp_path):
    layout = bags.new("std_msgs/MultiArrayLayout", [], 0)
    command = bags.new("std_msgs/Float64MultiArray", layout, np.ones(3))
    source = bags.write([("/command", 0, command), *bags.waves(60)])
    assert "--topic: /command, /joints" in cli("fit", source, "m.npz", fails=True)
    cli("fit", source, "m.npz", "--command-topic", "/command")
    assert SignalModel.load(tmp_path / "m.npz").commands == 3
    scans = bags.write([("/scan", 0, bags.scan(0, [1, 2]))], "scans")
    assert "use no model" in cli("fit", scans, "n.npz", fails=True)


def test_fit_on_a_table_names_the_channels_after_its_columns(cli, tmp_path):
    rows = "".join(f"{k};{k % 7},5;ok;{k % 3}\n" for k in range(50))
    (tmp_path / "in.csv").write_text(f"time;hip/position;note;knee/position\n{rows}")
    cli("fit", "in.csv", "m.npz")
    assert SignalModel.load(tmp_path / "m.npz").names == ("hip/position", "knee/position")
