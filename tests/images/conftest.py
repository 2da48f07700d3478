from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def photo():
    """A colour photo that `auto` was not trained on."""
    return pytest.importorskip("skimage.data").astronaut()


@pytest.fixture(scope="session")
def grey(photo):
    return photo[..., 1].copy()


@pytest.fixture
def benchmarks(monkeypatch):
    """Makes the scripts in benchmarks/ importable."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")


@pytest.fixture(scope="session")
def psnr():
    def score(estimate, truth):
        return 10 * np.log10(255**2 / (np.mean((estimate - truth.astype(float)) ** 2) + 1e-3))

    return score


@pytest.fixture(scope="session")
def blur_psnr(psnr):
    """The score of the mask-aware blur, at its best width."""

    def score(frame, lost):
        def fill(sigma):
            total, weight = (gaussian_filter(a * 1.0, sigma) for a in (frame * ~lost, ~lost))
            return np.where(lost, total / (weight + 1e-30), frame)

        return max(psnr(fill(sigma), frame) for sigma in (0.6, 1.0, 1.5, 2.5))

    return score
