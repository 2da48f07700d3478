import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("rclpy")
from cs_recovery.messages.image import erase, planes
from cs_recovery.messages.marks import FILLED, MISSING
from cs_recovery.messages.table import IMAGE
from samples import START, image
from stream_bench import Bench

HEIGHT, WIDTH = 24, 32
LOST = np.random.default_rng(0).random((HEIGHT, WIDTH)) < 0.4
MASK = image(0, LOST.astype(np.uint8) * 255, "mono8")


def flat(values, dtype):
    """One pixel's samples, or a square of pixels, repeated over the frame."""
    tile = np.array(values, dtype, ndmin=3)
    return np.tile(tile, (HEIGHT // tile.shape[0], WIDTH // tile.shape[1], 1))


FRAMES = {
    "mono8": flat([90], np.uint8),
    "mono16": flat([0x1234], np.uint16),
    "bgr8": flat([10, 120, 250], np.uint8),
    "rgba16": flat([300, 4000, 50000, 65535], np.uint16),
    "16UC1": flat([0x0501], np.uint16),
    "32FC1": flat([1.5], np.float32),
    "32FC3": flat([0.1, -2, 30], np.float32),
    "bayer_rggb8": flat([[[200], [100]], [[101], [10]]], np.uint8),
    "yuv422": flat([[[30, 120], [220, 120]]], np.uint8),
    "yuv422_yuy2": flat([[[120, 30], [120, 220]]], np.uint8),
}


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("encoding", FRAMES)
def test_each_encoding_is_repaired_plane_by_plane_with_its_padding_kept(encoding, big_endian):
    whole, damaged = (image(0, FRAMES[encoding], encoding, 5, big_endian) for _ in range(2))
    erase(damaged, LOST)
    assert damaged != whole
    out = Bench(IMAGE).send(damaged, mask=MASK)
    assert out.message == whole
    np.testing.assert_array_equal(out.marks.state, FILLED * LOST.ravel())


def test_nv21_keeps_luma_and_chroma_apart():
    pixels = np.vstack(
        [np.full((HEIGHT, WIDTH), 120), np.tile([30, 220], (HEIGHT // 2, WIDTH // 2))]
    )
    whole, damaged = (image(0, pixels.astype(np.uint8), "nv21") for _ in range(2))
    whole.height = damaged.height = HEIGHT
    erase(damaged, LOST)
    assert Bench(IMAGE).send(damaged, mask=MASK).message == whole


@pytest.mark.parametrize(
    ("encoding", "settings", "repaired"),
    [
        ("mono8", {}, False),
        ("mono16", {}, False),
        ("mono8", {"missing_value": 0}, True),
        ("bgr8", {"missing_value": 0}, True),
        ("16UC1", {}, True),
        ("32FC1", {}, True),
    ],
)
def test_without_a_mask_only_a_convention_or_a_sentinel_marks_a_loss(encoding, settings, repaired):
    whole, damaged, sent = (image(0, FRAMES[encoding], encoding) for _ in range(3))
    erase(damaged, LOST)
    erase(sent, LOST)
    assert Bench(IMAGE, **settings).send(sent).message == (whole if repaired else damaged)


def test_depth_takes_real_surfaces_and_leaves_large_holes():
    depth = np.where(np.arange(64) < 20, 1000, 4000).astype(np.uint16)[None].repeat(48, 0)
    damaged = depth.copy()
    damaged[:, 19:22] = damaged[10:40, 30:60] = 0
    out = Bench(IMAGE).send(image(0, damaged, "16UC1"))
    got = planes(out.message)[0].pixels[..., 0]
    assert set(np.unique(got)) == {0, 1000, 4000}
    assert (got[:, 19] == 1000).all()
    assert out.marks.state.reshape(got.shape)[25, 45] == MISSING


def test_a_lost_frame_is_not_invented():
    bench = Bench(IMAGE)
    for step in range(20):
        bench.send(image(step, FRAMES["mono8"], "mono8"))
    bench.wait(START + 10**10)
    assert not bench.stand_ins


def test_a_mask_of_another_size_is_refused():
    with pytest.raises(ValueError, match="must be mono8 and 32x24"):
        Bench(IMAGE).send(
            image(0, FRAMES["mono8"], "mono8"), mask=image(0, LOST[:4].view("u1"), "mono8")
        )


@given(
    encoding=st.sampled_from([*FRAMES, "nv21", "nv24", "jpeg", ""]),
    sizes=st.tuples(*[st.one_of(st.integers(0, 9), st.just(2**32 - 1))] * 3),
    data=st.binary(max_size=400),
)
def test_any_header_is_either_repaired_or_refused(encoding, sizes, data):
    message = image(0, np.frombuffer(data, np.uint8)[None], encoding)
    message.height, message.width, message.step = sizes
    bench = Bench(IMAGE, missing_value=0, method="median")
    try:
        assert len(bench.send(message).message.data) == len(data)
    except ValueError:
        assert (bench.statistics.malformed, bench.outs) == (1, [])
