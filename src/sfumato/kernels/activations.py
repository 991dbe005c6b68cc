"""Kernels for the elementwise functions of `training.layers`."""

from collections.abc import Callable

import numpy as np

from sfumato.kernels.arrays import inside, padded, scratch
from sfumato.kernels.bridge import as_rows, differentiable, empty
from sfumato.kernels.functions import gelu, softplus
from sfumato.kernels.noise import dropout_mask, normal_at
from sfumato.kernels.simd import LANES, kernel, load, sqrt, store, total, where, zeros
from sfumato.training.layers import NORM_EPSILON


@kernel
def _normalise(x: np.ndarray, normed: np.ndarray, inverse_sds: np.ndarray) -> None:
    """One short loop for each stage, so that the rows' long sums overlap in the processor."""
    width = x.shape[1]
    share = np.float32(1 / width)
    for row in range(len(x)):
        summed = zeros()
        for j in range(0, width, LANES):
            summed += load(x, (row, j))
        inverse_sds[row] = total(summed) * share
    for row in range(len(x)):
        squares = zeros()
        for j in range(0, width, LANES):
            centred = where(inside(j, width), load(x, (row, j)) - inverse_sds[row], 0)
            squares += centred * centred
            store(normed, (row, j), centred)
        inverse_sds[row] = total(squares)
    for row in range(0, len(x), LANES):
        store(inverse_sds, (row,), 1 / sqrt(load(inverse_sds, (row,)) * share + NORM_EPSILON))
    for row in range(len(x)):
        for j in range(0, padded(width), LANES):
            store(normed, (row, j), load(normed, (row, j)) * inverse_sds[row])


@kernel
def _gelu_of_normed(normed: np.ndarray, gain: np.ndarray, shift: np.ndarray, out: np.ndarray) -> None:
    for net in range(len(out)):
        for j in range(0, out.shape[2], LANES):
            gains, shifts = load(gain, (net, j)), load(shift, (net, j))
            for row in range(out.shape[1]):
                store(out, (net, row, j), gelu(load(normed, (net, row, j)) * gains + shifts)[0])


@kernel
def _norm_gelu_backward(
    normed: np.ndarray,
    inverse_sds: np.ndarray,
    gain: np.ndarray,
    shift: np.ndarray,
    d_out: np.ndarray,
    d_x: np.ndarray,
    d_units: np.ndarray,
) -> None:
    rows, width = d_out.shape[1:]
    share, d_normed = np.float32(1 / width), scratch(rows, padded(width))
    for net in range(len(d_out)):
        for j in range(0, width, LANES):
            gains, shifts = load(gain, (net, j)), load(shift, (net, j))
            d_gain = d_shift = zeros()
            for row in range(rows):
                value = load(normed, (net, row, j))
                d_input = gelu(value * gains + shifts)[1] * load(d_out, (net, row, j))
                d_gain, d_shift = d_gain + d_input * value, d_shift + d_input
                store(d_normed, (row, j), d_input * gains)
            store(d_units, (0, net, j), d_gain)
            store(d_units, (1, net, j), d_shift)
        for row in range(rows):
            along_mean = along_normed = zeros()
            for j in range(0, width, LANES):
                along_mean += load(d_normed, (row, j))
                along_normed += load(d_normed, (row, j)) * load(normed, (net, row, j))
            offset, stretch = total(along_mean) * share, total(along_normed) * share
            for j in range(0, width, LANES):
                slope = load(d_normed, (row, j)) - offset - load(normed, (net, row, j)) * stretch
                store(d_x, (net, row, j), slope * inverse_sds[net, row])


@differentiable
def norm_gelu(x: np.ndarray, gain: np.ndarray, shift: np.ndarray) -> tuple[np.ndarray, Callable]:
    inputs, units = as_rows(x, 2), (as_rows(gain), as_rows(shift))
    normed = empty(*inputs.shape[:2], -(-x.shape[-1] // LANES) * LANES)
    out, inverse_sds = empty(*x.shape), empty(*inputs.shape[:2])
    _normalise(as_rows(x), as_rows(normed), inverse_sds.ravel())
    _gelu_of_normed(normed, *units, as_rows(out, 2))

    def pull_back(d_out: np.ndarray, wanted: tuple) -> tuple:
        d_x, d_units = empty(*x.shape), empty(2, *units[0].shape)
        _norm_gelu_backward(normed, inverse_sds, *units, as_rows(d_out, 2), as_rows(d_x, 2), d_units)
        return d_x, *d_units.reshape(2, *gain.shape)

    return out, pull_back


@kernel
def _gelu_dropout(
    x: np.ndarray, rates: np.ndarray, keys: np.ndarray, out: np.ndarray, slopes: np.ndarray
) -> None:
    for split, rate in enumerate(rates):
        for i in range(0, x.shape[1], LANES):
            value, slope = gelu(load(x, (split, i)))
            if rate > 0:
                mask = dropout_mask(keys[split], i, rate)
                value, slope = value * mask, slope * mask
            store(out, (split, i), value)
            store(slopes, (split, i), slope)


@kernel
def _draw_weights(
    mean: np.ndarray, rho: np.ndarray, keys: np.ndarray, out: np.ndarray, slopes: np.ndarray
) -> None:
    for split, key in enumerate(keys):
        for i in range(0, mean.shape[1], LANES):
            sd, slope = softplus(load(rho, (split, i)))
            draw = normal_at(key, i)
            store(out, (split, i), load(mean, (split, i)) + sd * draw)
            store(slopes, (split, i), slope * draw)


def _with_slopes(run: Callable, x: np.ndarray, other: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """An elementwise kernel's values and slopes, [2, ...]."""
    both = empty(2, *x.shape)
    run(x.reshape(len(x), -1), other, keys, *both.reshape(2, len(x), -1))
    return both


@differentiable
def gelu_dropout(x: np.ndarray, rates: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, Callable]:
    out, slopes = _with_slopes(_gelu_dropout, x, rates, keys)
    return out, lambda d_out, wanted: (d_out * slopes,)


@differentiable
def draw_weights(mean: np.ndarray, rho: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, Callable]:
    out, slopes = _with_slopes(_draw_weights, mean, rho.reshape(len(rho), -1), keys)
    return out, lambda d_out, wanted: (d_out, d_out * slopes)
