"""Kernels for `training.head.sampling_head` with two outputs.

Draws lie along the lanes, so no sum crosses lanes, and rows x draws x width is never stored.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from sfumato.kernels.arrays import add_to, padded, scratch, transpose
from sfumato.kernels.bridge import as_rows, differentiable, empty, over_rows
from sfumato.kernels.functions import gelu
from sfumato.kernels.simd import LANES, Vec, helper, inline, kernel, load, sqrt, store, total, zeros
from sfumato.training.layers import NORM_EPSILON


@helper
def _workspace(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Room for one network's packed draws, for a transposition, and for one centred row."""
    groups, width = padded(draws.shape[1]) // LANES, draws.shape[2]
    packed = scratch(groups * (width + 1), LANES).reshape(groups, width + 1, LANES)
    return packed, scratch(LANES, LANES), np.empty(width, np.float32)


@helper
def _pack(draws: np.ndarray, normalise: bool, packed: np.ndarray, block: np.ndarray) -> None:
    """Lay draws [K, H] out as [K / LANES, H + 1, LANES]: centred if normalising, then their variance."""
    width = draws.shape[1]
    for group in range(len(packed)):
        transpose(draws[group * LANES : (group + 1) * LANES], packed[group], block)
        if normalise:
            mean = squares = zeros()
            for j in range(width):
                mean += load(packed, (group, j))
            for j in range(width):
                centred = load(packed, (group, j)) - mean * (1 / width)
                squares += centred * centred
                store(packed, (group, j), centred)
            store(packed, (group, width), squares * (1 / width))


@inline
def _centre(rows: np.ndarray, net: int, row: int, normalise: bool, centred: np.ndarray) -> float:
    """Copy a row, centred if normalising, and return its variance plus LayerNorm's epsilon."""
    width = len(centred)
    summed = squares = zeros()
    for j in range(0, width, LANES):
        summed += load(rows, (net, row, j))
    mean = total(summed) / width if normalise else 0
    for j in range(0, width, LANES):
        store(centred, (j,), load(rows, (net, row, j)) - mean)
        squares += load(centred, (j,)) * load(centred, (j,))
    return total(squares) / width + NORM_EPSILON


@inline
def _inverse_sd(centred: np.ndarray, variance: float, packed: np.ndarray, group: int) -> Vec:
    """Of row + draw over the width, from var(a + e) = var(a) + var(e) + 2 cov(a, e)."""
    width = len(centred)
    even = odd = zeros()
    for j in range(0, width - 1, 2):
        even += centred[j] * load(packed, (group, j))
        odd += centred[j + 1] * load(packed, (group, j + 1))
    if width % 2:
        even += centred[width - 1] * load(packed, (group, width - 1))
    return 1 / sqrt((even + odd) * (2 / width) + load(packed, (group, width)) + variance)


@kernel
def _forward(
    normalise: bool,
    rows: np.ndarray,
    draws: np.ndarray,
    units: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
) -> None:
    """units[net, j] holds gain, shift and the two output weights; units[net, H] ends with the two biases."""
    packed, block, centred = _workspace(draws)
    groups, width = len(packed), len(centred)
    for net in range(len(rows)):
        _pack(draws[net], normalise, packed, block)
        for row in range(rows.shape[1]):
            variance = _centre(rows, net, row, normalise, centred)
            for group in range(groups):
                inverse_sd = _inverse_sd(centred, variance, packed, group) if normalise else zeros() + 1
                out0, out1 = zeros() + units[net, width, 2], zeros() + units[net, width, 3]
                for j in range(width):
                    normed = (load(packed, (group, j)) + centred[j]) * inverse_sd
                    hidden = gelu(normed * units[net, j, 0] + units[net, j, 1])[0]
                    out0 += hidden * units[net, j, 2]
                    out1 += hidden * units[net, j, 3]
                store(first, (net, row, group * LANES), out0)
                store(second, (net, row, group * LANES), out1)


@kernel
def _backward(
    normalise: bool,
    rows: np.ndarray,
    draws: np.ndarray,
    units: np.ndarray,
    d_first: np.ndarray,
    d_second: np.ndarray,
    d_rows: np.ndarray,
    d_draws: np.ndarray,
    d_units: np.ndarray,
) -> None:
    packed, block, centred = _workspace(draws)
    groups, width = len(packed), len(centred)
    d_packed = scratch(groups * width, LANES).reshape(groups, width, LANES)
    unit_sums = scratch((width + 1) * 4, LANES).reshape(width + 1, 4, LANES)
    row_sums, d_normeds = scratch(width, LANES), scratch(width, LANES)
    for net in range(len(rows)):
        _pack(draws[net], normalise, packed, block)
        d_packed.fill(0)
        unit_sums.fill(0)
        for row in range(rows.shape[1]):
            variance = _centre(rows, net, row, normalise, centred)
            for group in range(groups):
                inverse_sd = _inverse_sd(centred, variance, packed, group) if normalise else zeros() + 1
                d0, d1 = load(d_first, (net, row, group * LANES)), load(d_second, (net, row, group * LANES))
                add_to(unit_sums, (width, 2), d0)
                add_to(unit_sums, (width, 3), d1)
                along_mean = along_normed = zeros()
                for j in range(width):
                    normed = (load(packed, (group, j)) + centred[j]) * inverse_sd
                    gain = units[net, j, 0]
                    hidden, slope = gelu(normed * gain + units[net, j, 1])
                    d_input = (d0 * units[net, j, 2] + d1 * units[net, j, 3]) * slope
                    d_gain = d_input * normed
                    add_to(unit_sums, (j, 0), d_gain)
                    add_to(unit_sums, (j, 1), d_input)
                    add_to(unit_sums, (j, 2), d0 * hidden)
                    add_to(unit_sums, (j, 3), d1 * hidden)
                    along_mean += d_input * gain
                    along_normed += d_gain * gain
                    store(d_normeds, (j,), d_input * gain)
                share = inverse_sd * (normalise / width)
                offset, stretch = along_mean * share, along_normed * share * inverse_sd
                for j in range(width):
                    summed = load(packed, (group, j)) + centred[j]
                    d_summed = load(d_normeds, (j,)) * inverse_sd - offset - summed * stretch
                    add_to(d_packed, (group, j), d_summed)
                    add_to(row_sums, (j,), d_summed)
            for j in range(width):
                d_rows[net, row, j] = total(load(row_sums, (j,)))
                store(row_sums, (j,), zeros())
        for group in range(groups):
            transpose(d_packed[group], d_draws[net, group * LANES : (group + 1) * LANES], block)
        for j, part in np.ndindex(width + 1, 4):
            d_units[net, j, part] = total(load(unit_sums, (j, part)))


@differentiable
def sampling_head(
    rows: np.ndarray,
    draws: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    gain: np.ndarray | None,
    shift: np.ndarray | None,
) -> tuple[np.ndarray, Callable]:
    normalise = gain is not None
    units = np.zeros((*rows.shape[:-2], rows.shape[-1] + 1, 4), np.float32)
    units[..., :-1, 0], units[..., :-1, 1] = (gain, shift) if normalise else (1, 0)
    units[..., :-1, 2:], units[..., -1, 2:] = weight, bias
    inputs = [as_rows(values, 2) for values in (rows, draws, units)]
    out = empty(2, *rows.shape[:-1], draws.shape[-2])
    steps = rows.size * draws.shape[-2] // 8
    over_rows(partial(_forward, normalise), *inputs, as_rows(out[0], 2), as_rows(out[1], 2), steps=steps)

    def pull_back(d_out: np.ndarray, wanted: tuple) -> tuple:
        d_rows, d_draws, d_units = (empty(*values.shape) for values in (rows, draws, units))
        gradients = [as_rows(values, 2) for values in (*d_out, d_rows, d_draws, d_units)]
        over_rows(partial(_backward, normalise), *inputs, *gradients, steps=2 * steps)
        d_hidden = d_units[..., :-1, :]
        return d_rows, d_draws, d_hidden[..., 2:], d_units[..., -1, 2:], d_hidden[..., 0], d_hidden[..., 1]

    return out, pull_back
