"""The accuracy of `auto` on real robots, scored as the benchmark scores it."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

benchmark = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "signals_logs.py"))
)


@pytest.fixture(scope="module", params=["tiago", "husky"])
def robot(request, shared_data):
    if request.param == "husky":
        pytest.importorskip("rosbags")
        return benchmark.read_husky(shared_data), 0.72
    return benchmark.read_tiago(shared_data), 0.40


@pytest.mark.parametrize(("rate", "bursts"), [(0.5, False), (0.1, True), (0.8, True)])
def test_auto_beats_holding_and_knows_its_error(robot, rate, bursts):
    log, target = robot
    score = benchmark.score(log, benchmark.drop(log.samples.shape, rate, bursts, seed=0))
    assert score.ratios.max() <= 1.10
    assert 0.90 <= score.coverage <= 0.99
    assert bursts or score.mean_ratio <= target
