"""The training script computes what the library computes."""

import numpy as np
import pytest

from cs_recovery.images import evidence, fusion, network, spatial
from cs_recovery.images.canvas import to_canvas
from cs_recovery.images.warping import Prediction

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.usefixtures("benchmarks")
WEIGHTS = network.shipped_weights()


def refine(name, plane, trust):
    import images_autograd

    layers = [torch.tensor(layer) for layer in network.layers_of(WEIGHTS, name)]
    schedule = torch.tensor(WEIGHTS[f"{name}_schedule"])
    return images_autograd.refine(plane, trust, spatial.CELL_SIDES[name], layers, schedule)


@pytest.fixture
def canvas(grey, rng):
    known = rng.random((36, 44)) < 0.4
    return to_canvas((grey[None, 100:136, 200:244] * known).astype(np.float32), known)


def test_inpainting_agrees(canvas):
    plane, trust = torch.tensor(spatial.first_guess(canvas)[0]), torch.tensor(canvas.known)
    expected = refine("fine", refine("rough", plane, trust), trust)
    np.testing.assert_allclose(spatial.inpaint(canvas, WEIGHTS)[0], expected, atol=0.02)


def test_fusion_agrees(canvas, rng):
    import images_autograd

    support, age = rng.random((2, *canvas.known.shape), np.float32)
    found = evidence.weigh(canvas, Prediction(spatial.inpaint(canvas, WEIGHTS) + 3, support, age))
    layers = [canvas.samples[0], canvas.known, canvas.smooth[0], found.correction[0]]
    layers += [found.prediction.planes[0], support, age <= 0.8]
    gate_layers = [torch.tensor(layer) for layer in network.layers_of(WEIGHTS, "motion")]
    gates = images_autograd.open_gates(found.features, gate_layers)
    expected = refine("stream", *images_autograd.merge(torch.tensor(np.array(layers)), gates))
    np.testing.assert_allclose(fusion.fuse(canvas, found, 0.8, WEIGHTS)[0], expected, atol=0.02)
