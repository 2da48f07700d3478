import pytest

pytest.importorskip("rclpy")
from public_recordings import RECORDINGS, replay


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_comes_out_of_the_nodes_with_the_accuracy_of_the_library(
    shared_data, ros, name
):
    result = replay(ros, shared_data, name, 250)
    assert result.node <= 1.02 * result.library
    assert result.filled > 0.9
    assert (result.altered, result.invented) == (0, 0)
