"""The tiny perceptrons' arithmetic, and the file that holds what `auto` has learned."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from cs_recovery.images.base import Floats, empty, kernel
from cs_recovery.storage import load_arrays

WEIGHTS_PATH = Path(__file__).with_name("auto.npz")
WEIGHTS_KIND = "set of image weights"
WEIGHTS_VERSION = 1
LAYERS = 3

_COLUMNS_IN_CACHE = 256


@kernel
def _dense(weights: Floats, inputs: Floats, floor: np.float32, outputs: Floats) -> None:
    """One layer. It is as fast as BLAS at this size, and never wakes a pool of threads."""
    rows, count = weights.shape[0], inputs.shape[1]
    for start in range(0, count, _COLUMNS_IN_CACHE):
        columns = range(np.uint64(start), np.uint64(min(start + _COLUMNS_IN_CACHE, count)))
        for row in range(rows):
            total, bias = outputs[row], weights[row, -1]
            for x in columns:
                total[x] = bias
            for first in range(0, len(inputs), 8):
                w, group = weights[row, first:], inputs[first:]
                w0, w1, w2, w3, w4, w5, w6, w7 = w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]
                least = floor if first + 8 == len(inputs) else np.float32(-np.inf)
                for x in columns:
                    low = w0 * group[0, x] + w1 * group[1, x] + w2 * group[2, x] + w3 * group[3, x]
                    high = w4 * group[4, x] + w5 * group[5, x] + w6 * group[6, x] + w7 * group[7, x]
                    value = total[x] + low + high
                    total[x] = value if value > least else least


def perceive(layers: Sequence[Floats], features: Floats) -> Floats:
    """Run a ReLU perceptron on each column of `features`.

    A layer is (outputs, inputs + 1), with the bias last and a multiple of 8 inputs.
    """
    for layer in layers:
        outputs = empty(len(layer), features.shape[1])
        _dense(layer, features, np.float32(-np.inf if layer is layers[-1] else 0), outputs)
        features = outputs
    return features


@cache
def shipped_weights() -> Mapping[str, Floats]:
    """Written by benchmarks/images_training.py."""
    return load_arrays(WEIGHTS_PATH, WEIGHTS_KIND, WEIGHTS_VERSION)[1]


def layers_of(weights: Mapping[str, Floats], network: str) -> list[Floats]:
    return [weights[f"{network}_layer{index}"] for index in range(LAYERS)]
