"""Kernels for the elementwise functions of `training.layers`."""

from collections.abc import Callable

import numpy as np

from sfumato.kernels.arrays import add_to, inside
from sfumato.kernels.bridge import as_rows, differentiable, empty
from sfumato.kernels.functions import gelu, softplus
from sfumato.kernels.noise import normal_at, uniform_at
from sfumato.kernels.simd import LANES, inline, kernel, load, store, total, where, zeros

NORM_EPSILON = 1e-5


@inline
def _mean_and_inverse_sd(x: np.ndarray, net: int, row: int) -> tuple[float, float]:
    width = x.shape[2]
    summed = squares = zeros()
    for j in range(0, width, LANES):
        summed += load(x, (net, row, j))
    mean = total(summed) / width
    for j in range(0, width, LANES):
        centred = where(inside(j, width), load(x, (net, row, j)) - mean, 0)
        squares += centred * centred
    return mean, 1 / np.sqrt(total(squares) / width + NORM_EPSILON)


@kernel
def _norm_gelu_forward(x: np.ndarray, gain: np.ndarray, shift: np.ndarray, out: np.ndarray) -> None:
    for net, row in np.ndindex(x.shape[:2]):
        mean, inverse_sd = _mean_and_inverse_sd(x, net, row)
        for j in range(0, x.shape[2], LANES):
            normed = (load(x, (net, row, j)) - mean) * inverse_sd
            store(out, (net, row, j), gelu(normed * load(gain, (net, j)) + load(shift, (net, j)))[0])


@kernel
def _norm_gelu_backward(
    x: np.ndarray, gain: np.ndarray, shift: np.ndarray, d_out: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    d_x, d_gain, d_shift = np.empty_like(x), np.zeros_like(gain), np.zeros_like(shift)
    width = x.shape[2]
    for net, row in np.ndindex(x.shape[:2]):
        mean, inverse_sd = _mean_and_inverse_sd(x, net, row)
        along_mean = along_normed = zeros()
        for j in range(0, width, LANES):
            normed = (load(x, (net, row, j)) - mean) * inverse_sd
            slope = gelu(normed * load(gain, (net, j)) + load(shift, (net, j)))[1]
            d_input = slope * load(d_out, (net, row, j))
            add_to(d_gain, (net, j), d_input * normed)
            add_to(d_shift, (net, j), d_input)
            d_normed = d_input * load(gain, (net, j))
            along_mean += d_normed
            along_normed += d_normed * normed
            store(d_x, (net, row, j), d_normed)
        offset, stretch = total(along_mean) / width, total(along_normed) / width
        for j in range(0, width, LANES):
            normed = (load(x, (net, row, j)) - mean) * inverse_sd
            store(d_x, (net, row, j), (load(d_x, (net, row, j)) - offset - normed * stretch) * inverse_sd)
    return d_x, d_gain, d_shift


@differentiable
def norm_gelu(x: np.ndarray, gain: np.ndarray, shift: np.ndarray) -> tuple[np.ndarray, Callable]:
    out = empty(*x.shape)
    inputs = as_rows(x, 2), as_rows(gain), as_rows(shift)
    _norm_gelu_forward(*inputs, as_rows(out, 2))

    def pull_back(d_out: np.ndarray, wanted: tuple) -> tuple:
        d_x, d_gain, d_shift = _norm_gelu_backward(*inputs, as_rows(d_out, 2))
        return d_x.reshape(x.shape), d_gain.reshape(gain.shape), d_shift.reshape(shift.shape)

    return out, pull_back


@kernel
def _gelu_dropout(
    x: np.ndarray, rates: np.ndarray, keys: np.ndarray, out: np.ndarray, slopes: np.ndarray
) -> None:
    for split, rate in enumerate(rates):
        for i in range(0, x.shape[1], LANES):
            value, slope = gelu(load(x, (split, i)))
            if rate > 0:
                mask = where(uniform_at(keys[split], i) < rate, zeros(), 1 / (1 - rate))
                value, slope = value * mask, slope * mask
            store(out, (split, i), value)
            store(slopes, (split, i), slope)


@differentiable
def gelu_dropout(x: np.ndarray, rates: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, Callable]:
    out, slopes = empty(*x.shape), empty(*x.shape)
    _gelu_dropout(x.reshape(len(x), -1), rates, keys, out.reshape(len(x), -1), slopes.reshape(len(x), -1))
    return out, lambda d_out, wanted: (d_out * slopes,)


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


@differentiable
def draw_weights(mean: np.ndarray, rho: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, Callable]:
    out, slopes = empty(*mean.shape), empty(*mean.shape)
    flat = [values.reshape(len(keys), -1) for values in (mean, rho, out, slopes)]
    _draw_weights(*flat[:2], keys, *flat[2:])
    return out, lambda d_out, wanted: (d_out, d_out * slopes)
