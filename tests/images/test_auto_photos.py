"""`auto` on single frames."""

import subprocess
import sys

import numpy as np
import pytest

from cs_recovery.images import ImageRecovery

CROP = np.s_[60:188, 150:278]


@pytest.mark.parametrize(
    ("share", "block"), [(0.5, (1, 1)), (0.9, (1, 1)), (0.3, (1, 128)), (0.2, (8, 8))]
)
def test_a_photo_beats_biharmonic_inpainting(grey, psnr, rng, share, block):
    restoration = pytest.importorskip("skimage.restoration")
    truth = grey[300:428, 100:228]
    lost = np.kron(rng.random((128 // block[0], 128 // block[1])) < share, np.ones(block, bool))
    peer = 255 * restoration.inpaint_biharmonic(truth, lost)
    assert psnr(ImageRecovery().update(truth, lost).values, truth) > psnr(peer, truth)


def test_colour_is_as_good_as_its_planes_one_by_one(photo, psnr, rng):
    truth, lost = photo[CROP], rng.random((128, 128)) < 0.7
    planes = [ImageRecovery().update(truth[..., channel], lost).values for channel in range(3)]
    together = ImageRecovery().update(truth, lost).values
    assert psnr(together, truth) > psnr(np.dstack(planes), truth) - 0.1


@pytest.mark.parametrize(
    ("dtype", "scale"), [("u2", 257), (">u2", 16), ("f4", 1 / 255), ("f8", 1e6)]
)
@pytest.mark.parametrize("share", [0.5, 0.9])
def test_by_default_every_pixel_type_gets_the_same_quality(grey, psnr, rng, dtype, scale, share):
    truth, lost = grey[CROP], rng.random((128, 128)) < share
    out = ImageRecovery().update((truth * float(scale)).astype(dtype), lost)
    expected = psnr(ImageRecovery().update(truth, lost).values, truth)
    assert psnr(out.values / scale, truth) == pytest.approx(expected, abs=0.05)


def test_an_opaque_alpha_channel_stays_opaque(photo, rng):
    frame = np.dstack([photo[CROP], np.full((128, 128), 255, np.uint8)])
    assert (ImageRecovery().update(frame, rng.random((128, 128)) < 0.5).values[..., 3] == 255).all()


def test_huge_values_are_passed_on_and_guide_no_fill(grey, psnr, rng):
    frame, lost = grey[CROP].astype(np.float32), rng.random((128, 128)) < 0.5
    frame[5, 5:8], lost[5, 5:8] = (np.inf, -np.inf, 1e38), False
    out = ImageRecovery().update(frame, lost)
    assert np.array_equal(out.values[5, 5:8], frame[5, 5:8])
    assert psnr(out.values[lost], frame[lost]) > 25


def test_auto_imports_no_torch():
    code = (
        "import sys; from cs_recovery.images import ImageRecovery; ImageRecovery(); "
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
