import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Two test processes on two cores: more threads only fight each other.
for _threads in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(_threads, "1")
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public recordings and policies in ../shared/data are absent")
    return folder


@pytest.fixture
def ros(tmp_path):
    pytest.importorskip("rclpy")
    from ros_harness import Ros

    with Ros(tmp_path) as harness:
        yield harness
