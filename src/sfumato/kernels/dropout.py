"""Kernels for `methods.dropout`, whose millions of tiny steps would otherwise be mostly overhead."""

import numpy as np
import torch
from torch import Tensor

from sfumato.kernels.arrays import add_to, padded, scratch
from sfumato.kernels.bridge import array, empty
from sfumato.kernels.linear import product
from sfumato.kernels.noise import dropout_mask
from sfumato.kernels.simd import LANES, WIDE, kernel, load, load_wide, maximum, store, total, where, zeros


@kernel
def _gradients(
    x: np.ndarray,
    y: np.ndarray,
    keys: np.ndarray,
    rates: np.ndarray,
    penalties: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    rows, features = x.shape[1:]
    width = weights.shape[3]
    hidden_bias, output_weights, output_bias = features, features + 1, features + 2
    kept, hidden, sums = scratch(rows, features), scratch(rows, padded(width)), scratch(2, padded(width))
    flat, no_bias = kept.reshape(-1), np.zeros(0, np.float32)
    for split, member in np.ndindex(rates.shape):
        net, d_net, inputs = weights[split, member], out[split, member], x[split].reshape(-1)
        rate, key, start = rates[split, member], keys[split], member * rows * (features + width)
        boost = 1 / (1 - rate)
        for i in range(0, len(flat), LANES):
            store(flat, (i,), load(inputs, (i,)) * dropout_mask(key, start + i, rate))
        product(kept, net[:features], net[hidden_bias], hidden)
        d_net[features:] = 0
        for row in range(rows):
            summed, first = zeros(), start + len(flat) + row * width
            for j in range(0, width, LANES):
                active = maximum(load(hidden, (row, j)), 0) * dropout_mask(key, first + j, rate)
                summed += active * load(net, (output_weights, j))
                store(hidden, (row, j), active)
            d_output = np.float32(2 / rows * (total(summed) + net[output_bias, 0] - y[split, row, 0]))
            d_net[output_bias, 0] += d_output
            for j in range(0, width, LANES):
                active = load(hidden, (row, j))
                slope = load(net, (output_weights, j)) * (d_output * boost)
                store(hidden, (row, j), where(active > 0, slope, 0))
                add_to(sums, (0, j), active * d_output)
                add_to(sums, (1, j), load(hidden, (row, j)))
        product(kept.T, hidden, no_bias, d_net[:features])
        for j in range(0, width, LANES):
            store(d_net, (output_weights, j), load(sums, (0, j)))
            store(d_net, (hidden_bias, j), load(sums, (1, j)))
            for i in range(output_bias):
                if i != hidden_bias:
                    add_to(d_net, (i, j), load(net, (i, j)) * (2 * penalties[split, member]))
        sums.fill(0)


def gradient(x: Tensor, y: Tensor, keys: Tensor, rates: Tensor, penalties: Tensor, weights: Tensor) -> Tensor:
    out = empty(*weights.shape)
    _gradients(*map(array, (x, y, keys, rates, penalties, weights)), out)
    return torch.from_numpy(out)


@kernel
def _passes(x: np.ndarray, net: np.ndarray, masks: np.ndarray, out: np.ndarray) -> None:
    features, width = x.shape[1], net.shape[1]
    kept = scratch(features + width, WIDE)
    for start in range(0, masks.shape[1], WIDE):
        for j in range(width):
            store(kept, (features + j,), load_wide(masks, (features + j, start)) * net[features + 1, j])
        for row in range(len(x)):
            for i in range(features):
                store(kept, (i,), load_wide(masks, (i, start)) * x[row, i])
            nothing = load_wide(kept, (0,)) * 0
            summed = nothing + net[features + 2, 0]
            for j in range(width):
                hidden = nothing + net[features, j]
                for i in range(features):
                    hidden += load_wide(kept, (i,)) * net[i, j]
                summed += maximum(hidden, 0) * load_wide(kept, (features + j,))
            store(out, (row, start), summed)


def passes(x: Tensor, weights: Tensor, masks: Tensor) -> Tensor:
    out = empty(len(x), masks.shape[1])
    _passes(array(x), array(weights), array(masks), out)
    return torch.from_numpy(out)
