import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cs_recovery.workers import worker_pool
from sim_bridge.cli.main import main as cs_sim

ROOT = Path(__file__).parents[1]
HEAVY = {"torch", "vizdoom", "gymnasium", "matplotlib", "rosbags"}


def loaded_by(code):
    script = f"import sys\ntry:\n {code}\nfinally:\n print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(done.stdout.split())


@pytest.mark.parametrize("package", ["cs_recovery", "sim_bridge"])
def test_help_loads_no_heavy_library(package):
    loaded = loaded_by(f"from {package}.cli.main import main; main(['--help'])")
    assert not loaded & {"numpy", "numba", *HEAVY}


def test_the_nodes_start_without_torch_or_a_simulator():
    pytest.importorskip("rclpy")
    assert not loaded_by("import cs_recovery.nodes.recovery, rl_agent.node") & HEAVY


def test_a_missing_extra_is_named_with_its_install_command(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert cs_sim(["evaluate", "walker", "--cluster", "unused", "--output", str(tmp_path)]) == 2
    assert "pip install 'cs_recovery[cluster]'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("absent", "cure"), [("c++", "build-essential"), ("cmake", "install cmake")]
)
def test_run_names_a_missing_tool(absent, cure, tmp_path):
    shutil.copy(ROOT / "run", tmp_path)
    shutil.copytree(ROOT / "requirements", tmp_path / "requirements")
    tools = tmp_path / "bin"
    tools.mkdir()
    needed = "bash uname dirname readlink mkdir flock rm cat sha256sum cmake make cc c++"
    for tool in set(needed.split()) - {absent}:
        (tools / tool).symlink_to(shutil.which(tool))
    environment = {"PATH": str(tools), "HOME": os.fspath(tmp_path)}
    done = subprocess.run(
        [tmp_path / "run", "true"], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert cure in done.stderr


def test_the_built_commands_can_start_workers(tmp_path):
    pytest.importorskip("rclpy")
    options = ["--methods", "zero", "--dropout", "0.8", "0.9", "--episodes", "1", "--workers", "2"]
    command = ["cs-sim", "evaluate", "walker", *options, "--output", tmp_path]
    subprocess.run(command, capture_output=True, check=True)
    assert len(list(tmp_path.glob("trials/*.json"))) == 2


def test_an_interrupt_does_not_wait_for_running_jobs():
    with pytest.raises(KeyboardInterrupt), worker_pool(2) as map_jobs:
        results = map_jobs(time.sleep, [0, 3600, 3600])
        next(results)
        raise KeyboardInterrupt
    assert not multiprocessing.active_children()
