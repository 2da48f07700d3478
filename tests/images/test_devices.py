"""The torch path gives NumPy's result: on a GPU where there is one, or else on the CPU."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cs_recovery.images import ImageRecovery, base
from cs_recovery.images.devices import CPU, TorchBackend, backend_for
from cs_recovery.images.lasso import solve_lasso

torch = pytest.importorskip("torch")


@pytest.fixture
def backend(monkeypatch):
    if torch.cuda.is_available():
        return backend_for("cuda")
    stand_in = TorchBackend("cpu", half=True)
    monkeypatch.setattr(base, "backend_for", lambda device: CPU if device == "cpu" else stand_in)
    return stand_in


@given(
    size=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    channels=st.sampled_from([(), (1,), (3,), (4,)]),
    dtype=st.sampled_from(["u1", "i1", "u2", "i2", ">u2", "f4", ">f4", "f8"]),
    depth=st.booleans(),
    dropout=st.sampled_from([0.1, 0.5, 0.9, 1.0]),
    seed=st.integers(0, 1000),
)
def test_any_frame_comes_out_as_on_the_cpu(backend, size, channels, dtype, depth, dropout, seed):
    rng = np.random.default_rng(seed)
    top = 1e9 if "f" in dtype else np.iinfo(dtype).max
    depth = depth and channels in ((), (1,))
    recoveries = [ImageRecovery("lasso", device, depth, max_hole=4) for device in ("cpu", "cuda")]
    for _ in range(2):
        frame = (top * rng.random(size + channels)).astype(dtype)[::-1]
        if "f" in dtype:
            frame[0, 0], frame[-1, -1] = np.inf, np.nan
        frame.flags.writeable = False
        missing = rng.random(size) < dropout
        expected, out = (recovery.update(frame, missing) for recovery in recoveries)
        assert out.values.dtype == frame.dtype
        assert np.array_equal([out.filled, out.missing], [expected.filled, expected.missing])
        assert out.values[~out.filled].tobytes() == expected.values[~out.filled].tobytes()
        np.testing.assert_allclose(*(o.values * 1.0 for o in (out, expected)), atol=0.02 * top)


def test_half_precision_gives_the_same_picture(backend, photo, psnr, rng):
    frame = photo[60:108, 150:214]
    missing = rng.random(frame.shape[:2]) < 0.5
    outs = [
        ImageRecovery("lasso", d).update(frame * np.uint16(257), missing) for d in ("cpu", "cuda")
    ]
    expected, score = (psnr(out.values / 257, frame) for out in outs)
    assert score == pytest.approx(expected, abs=0.1)


def test_an_earlier_result_is_not_overwritten(backend, rng):
    recovery, missing = ImageRecovery("lasso", "cuda"), rng.random((24, 32)) < 0.5
    outs = [recovery.update(np.full((24, 32), level, np.uint8), missing) for level in (10, 200)]
    assert [set(out.values.ravel()) for out in outs] == [{10}, {200}]


def test_a_tolerance_is_met_in_full_precision(backend, rng):
    images, known = rng.random((2, 12, 16), np.float32), rng.random((12, 16)) < 0.5
    assert solve_lasso(images, known, backend, 1e-3, 1e-3).gap <= 1e-3
