"""The networks' loss and its gradient, in NumPy, so that training needs no torch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cs_recovery.sparse.arrays import Singles

_VALUE_WEIGHT = 0.2


class Batch(NamedTuple):
    features: Singles  # (states, features, n)
    policies: Singles  # (states, n + 1)
    rewards: Singles  # (states,)
    legal: NDArray[np.bool_]  # (states, n + 1)


def _run(layers: Sequence[Singles], inputs: Singles) -> list[Singles]:
    """Every layer's inputs, then the outputs. Each is (units, cases)."""
    activations = [inputs]
    for layer in layers:
        outputs = layer[:, :-1] @ activations[-1]
        outputs += layer[:, -1:]
        activations.append(outputs if layer is layers[-1] else np.maximum(outputs, 0, out=outputs))
    return activations


def _propagate(
    layers: Sequence[Singles], activations: list[Singles], slope: Singles
) -> list[Singles]:
    gradients: list[Singles] = []
    for layer, inputs in zip(layers[::-1], activations[-2::-1], strict=True):
        gradients.insert(0, np.column_stack([slope @ inputs.T, slope.sum(axis=1)]))
        if layer is not layers[0]:
            slope = layer[:, :-1].T @ slope
            slope *= inputs > 0
    return gradients


def _loss(outputs: Singles, batch: Batch) -> tuple[float, Singles]:
    """Cross entropy plus squared error, and its slope. A row of `outputs` is logits, then value."""
    logits = np.where(batch.legal, outputs[:, :-1], np.float32(-1e9))
    logits -= logits.max(axis=1, keepdims=True)
    odds = np.exp(np.maximum(logits, -30))  # Denormal numbers would slow every product down.
    total = odds.sum(axis=1, keepdims=True)
    mass = batch.policies.sum(axis=1, keepdims=True)
    error = outputs[:, -1] - batch.rewards
    loss = _VALUE_WEIGHT * error @ error - np.vdot(batch.policies, logits - np.log(total))
    slope = np.column_stack([odds * (mass / total) - batch.policies, 2 * _VALUE_WEIGHT * error])
    return float(loss), slope


def loss_and_gradients(layers: Sequence[Singles], batch: Batch) -> tuple[float, list[Singles]]:
    """The loss, summed over the batch, of the network that the compiled search evaluates."""
    states, features, n = batch.features.shape
    if len(layers) == 2:
        transposed = [layer.T for layer in layers]
        activations = _run(transposed, batch.features.reshape(states, -1).T)
        loss, slope = _loss(activations[-1].T, batch)
        return loss, [one.T for one in _propagate(transposed, activations, slope.T)]
    activations = _run(layers, batch.features.transpose(1, 0, 2).reshape(features, -1))
    heads = activations[-1].reshape(3, states, n)
    # The stop action and the value are read from the best column's units.
    best = np.arange(states), np.where(batch.legal[:, :-1], heads[0], -np.inf).argmax(axis=1)
    loss, slope = _loss(np.column_stack([heads[0], heads[1][best], heads[2][best]]), batch)
    spread = np.zeros_like(heads)
    spread[0], spread[1][best], spread[2][best] = slope[:, :n], slope[:, n], slope[:, n + 1]
    return loss, _propagate(layers, activations, spread.reshape(3, -1))
