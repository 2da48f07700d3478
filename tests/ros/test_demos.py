import re
import runpy
from pathlib import Path

import imageio_ffmpeg
import pytest

pytest.importorskip("rclpy")
from cs_msgs.msg import Observation

from ros_harness import TIMEOUT
from sim_bridge import demos
from sim_bridge.evaluation import WITH_MODEL, Trial, play

ROOT = Path(__file__).parents[2]


def rewards(process):
    assert process.wait(TIMEOUT) == 0, process.output
    assert re.fullmatch(r"mean reward: -?[\d.]+", process.output.splitlines()[-1])
    return [float(found) for found in re.findall(r"episode \d+: reward (\S+),", process.output)]


def start(ros, plan):
    return ros.start(plan.executable, plan.remappings, **plan.parameters)


@pytest.mark.parametrize("bridge_first", [True, False])
def test_three_processes_in_any_order_give_the_rewards_measured_without_ros(ros, bridge_first):
    recovery, agent, bridge = demos.plan("walker", {"dropout": "0.6", "episodes": "2", "seed": "7"})
    processes = {}
    for plan in (bridge, recovery, agent) if bridge_first else (agent, recovery, bridge):
        processes[plan.executable] = start(ros, plan)
        ros.until(lambda name=plan.executable: name in ros.node.get_node_names())
    expected = play(Trial("walker", WITH_MODEL, 0.6, episodes=2, seed=7))
    assert rewards(processes["walker_bridge"]) == pytest.approx(expected, abs=0.006)


def test_the_walker_walks_with_recovery_and_falls_without(ros, tmp_path):
    walking = ros.run("cs-sim", "demo", "walker", "dropout:=0.3")
    video = tmp_path / "a fall.mp4"
    falling = ros.run("cs-sim", "demo", "walker", "method:=zero", "episodes:=1", f"video:={video}")
    assert sum(rewards(walking)) / 3 > 200
    assert rewards(falling)[0] < 0
    steps = int(re.search(r"fell after (\d+) steps", falling.output)[1])
    assert imageio_ffmpeg.count_frames_and_secs(str(video))[0] == steps


def test_doom_over_ros_agrees_with_doom_without(ros, tmp_path):
    video = tmp_path / "doom.mp4"
    demo = ros.run("cs-sim", "demo", "doom", "dropout:=0.9", "episodes:=6", f"video:={video}")
    expected = play(Trial("doom", "auto", 0.9, episodes=6))
    assert rewards(demo) == pytest.approx(expected, abs=0.006)
    assert next(imageio_ffmpeg.read_frames(str(video)))["size"] == (808, 200)


def test_in_real_time_the_walker_does_not_wait_and_ends_cleanly_on_ctrl_c(ros):
    plans = demos.plan("walker", {"realtime": "true", "channels": "4,5", "episodes": "1000"})
    observations = ros.listen(Observation, "/walker/damaged")
    _, agent, bridge = (start(ros, plan) for plan in plans)
    ros.until(lambda: len({one.header.stamp.nanosec for one in observations}) > 5)
    assert agent.stop() == 0
    ros.spin_for(0.2)
    observations.clear()
    ros.until(lambda: len({one.header.stamp.nanosec for one in observations}) > 20)
    assert {i for one in observations for i, value in enumerate(one.values) if value != value} == {
        4,
        5,
    }
    assert bridge.stop() == 0


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"dropuot": "0.5"}, "Did you mean 'dropout'"),
        ({"dropout": "50"}, "from 0 to 1"),
        ({"episodes": "many"}, "whole number"),
        ({"method": "median"}, "method for walker"),
    ],
)
def test_a_bad_argument_is_refused(given, cause):
    with pytest.raises(ValueError, match=cause):
        demos.plan("walker", given)


@pytest.mark.parametrize("name", ["walker", "doom", "robot", "sparse"])
def test_a_launch_file_declares_its_arguments(name):
    pytest.importorskip("launch_ros")
    file = runpy.run_path(str(ROOT / "launch" / f"{name}.launch.py"))
    assert file["generate_launch_description"]().get_launch_arguments()
