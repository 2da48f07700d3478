import json
import socket
import subprocess
import sys
import time

import pytest

from cs_recovery.workers import worker_pool
from rl_agent import load_policy
from sim_bridge.assets import POLICIES
from sim_bridge.cli.main import main
from sim_bridge.evaluation import WITH_MODEL, Score, Trial, play, sweep
from sim_bridge.reproduction import compressible_channels


def test_the_shipped_walker_is_small_and_walks():
    assert POLICIES["walker"].stat().st_size < 1e6
    assert Score(play(Trial("walker", "hold", 0.0, episodes=20, seed=500))).mean >= 290


def test_a_walker_episode_does_not_depend_on_those_before_it():
    in_a_row = play(Trial("walker", "hold", 0.3, episodes=3, seed=7))
    assert in_a_row == [play(Trial("walker", "hold", 0.3, 1, seed))[0] for seed in (7, 8, 9)]


def test_the_shipped_doom_agent_wins_and_recovery_keeps_it_winning():
    clean, recovered = (Score(play(Trial("doom", "auto", d, 50, seed=500))).mean for d in (0, 0.9))
    assert clean >= 0.75
    assert recovered >= 0.9 * clean


def test_a_fitted_model_keeps_the_walker_up_where_holding_does_not():
    held, recovered = (
        Score(play(Trial("walker", m, 0.7, 5, seed=500))) for m in ("hold", WITH_MODEL)
    )
    assert recovered.mean > 200 > held.mean


def test_evaluate_prints_a_table_saves_a_plot_and_resumes(tmp_path, capsys):
    command = ["evaluate", "walker", "--methods", "zero", "hold", "--dropout", "0.9"]
    command += ["--episodes", "2", "--workers", "1", "--output", str(tmp_path)]
    assert main(command) == 0
    score = Score(play(Trial("walker", "zero", 0.9, 2)))
    assert f"| zero | {score.mean:.0f} ± {score.error:.0f} |" in capsys.readouterr().out
    assert (tmp_path / "walker.png").read_bytes().startswith(b"\x89PNG")
    for file in (tmp_path / "trials").iterdir():
        file.write_text(json.dumps({"rewards": [1000, 1002]}))
    assert main(command) == 0
    assert "| hold | 1001 ± 1 |" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--methods", "lassoo"], "'lasso'"), (["--dropout", "50"], "from 0 to 1")],
)
def test_a_bad_option_is_named(options, cause, tmp_path, capsys):
    assert main(["evaluate", "walker", "--output", str(tmp_path), *options]) == 2
    assert cause in capsys.readouterr().err


def test_training_resumes_from_its_checkpoint_and_exports_the_actor(tmp_path, monkeypatch):
    monkeypatch.setattr("sim_bridge.walker.train.VALIDATION_EPISODES", 1)
    for steps in ("128", "256"):
        assert main(["train", "walker", "--steps", steps, "--output", str(tmp_path)]) == 0
    assert [step for step, _ in json.loads((tmp_path / "progress.json").read_text())["curve"]] == [
        128,
        256,
    ]
    assert load_policy(tmp_path / "policy.npz").action_shape == (4,)
    assert float("1e-320") * 2 > 0  # Denormals are no longer flushed.


def test_a_walker_model_is_fitted_from_play(tmp_path):
    assert main(["train", "walker-model", "--episodes", "2", "--output", str(tmp_path)]) == 0
    trial = Trial("walker", WITH_MODEL, 0.3, 2, seed=500, model=str(tmp_path / "model.npz"))
    assert max(play(trial)) > 200


def test_the_lidar_is_compressible_and_foot_contact_is_not():
    channels = set(compressible_channels(1))
    assert set(range(14, 20)) <= channels
    assert not {8, 13} & channels


def test_reproduce_writes_each_result_as_a_table_and_a_plot(tmp_path):
    assert (
        main(
            ["reproduce", "--quick", "--only", "doom", "--workers", "1", "--output", str(tmp_path)]
        )
        == 0
    )
    assert "| lowpass |" in (tmp_path / "doom.md").read_text()
    assert (tmp_path / "doom.png").exists()


@pytest.fixture
def cluster(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", address, *local, "--nthreads", "1", "--no-nanny"]
    commands = [[*dask, "scheduler", "--port", str(port), *local], worker, worker]
    processes = [subprocess.Popen(one, cwd=tmp_path, stderr=subprocess.DEVNULL) for one in commands]
    yield address, processes[1:]
    for process in processes:
        process.kill()
        process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_local_results(cluster, tmp_path):
    from distributed import Client

    address, workers = cluster
    trials = [Trial("walker", "pchip", 0.5, episodes=2, seed=seed) for seed in range(8)]
    with Client(address, timeout=120) as client, worker_pool(cluster=address) as map_jobs:
        client.wait_for_workers(2, timeout=120)

        def map_and_kill(function, jobs):
            results = map_jobs(function, jobs)
            while not all(client.processing().values()):
                time.sleep(0.01)
            workers[0].kill()
            return results

        remote = sweep(trials, tmp_path / "remote", map_and_kill)
        assert len(client.nthreads()) == 1
    with worker_pool(2) as map_jobs:
        assert sweep(trials, tmp_path / "local", map_jobs) == remote
