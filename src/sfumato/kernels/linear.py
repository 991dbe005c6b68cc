"""Kernels for `training.layers.affine`: products of many small matrices, where BLAS is mostly overhead."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from sfumato.kernels.arrays import padded, scratch, transpose
from sfumato.kernels.bridge import as_rows, differentiable, empty
from sfumato.kernels.simd import LANES, TILE, helper, inline, kernel, load, load_tile, store, zeros


def _strip(read: Callable) -> Callable:
    """One strip of columns of `product`, as wide as `read` loads."""

    @inline
    def strip(a: np.ndarray, b: np.ndarray, bias: np.ndarray, out: np.ndarray, column: int) -> None:
        last = a.shape[0] - 1
        for i0 in range(0, last + 1, 4):
            i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
            sum0 = sum1 = sum2 = sum3 = read(bias, (column,))
            for k in range(a.shape[1]):
                row = read(b, (k, column))
                sum0 += a[i0, k] * row
                sum1 += a[i1, k] * row
                sum2 += a[i2, k] * row
                sum3 += a[i3, k] * row
            store(out, (i0, column), sum0)
            store(out, (i1, column), sum1)
            store(out, (i2, column), sum2)
            store(out, (i3, column), sum3)

    return strip


_wide_strip, _narrow_strip = _strip(load_tile), _strip(load)


@helper
def product(a: np.ndarray, b: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    """out = a @ b + bias. A bias that is too short counts as zero."""
    column = 0
    while out.shape[1] - column > TILE // 2:
        _wide_strip(a, b, bias, out, column)
        column += TILE
    for rest in range(column, out.shape[1], LANES):
        _narrow_strip(a, b, bias, out, rest)


@kernel
def _forward(x: np.ndarray, weight: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    for net in range(len(x)):
        product(x[net], weight[net], bias[net], out[net])


@kernel
def _weight_gradient(x: np.ndarray, d_out: np.ndarray, d_weight: np.ndarray, d_bias: np.ndarray) -> None:
    no_bias = np.zeros(0, np.float32)
    for net in range(len(x)):
        product(x[net].T, d_out[net], no_bias, d_weight[net])
        for column in range(0, d_out.shape[2], LANES):
            summed = zeros()
            for row in range(d_out.shape[1]):
                summed += load(d_out, (net, row, column))
            store(d_bias, (net, column), summed)


@kernel
def _input_gradient(weight: np.ndarray, d_out: np.ndarray, d_x: np.ndarray) -> None:
    no_bias = np.zeros(0, np.float32)
    flipped, block = scratch(weight.shape[2], padded(weight.shape[1])), scratch(LANES, LANES)
    for net in range(len(weight)):
        transpose(weight[net], flipped, block)
        product(d_out[net], flipped, no_bias, d_x[net])


_MAX_SMALL_WEIGHT = 2**17  # numbers; a larger matrix leaves the cache, where BLAS's blocking wins


def _suits_kernel(x: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    """Predictions always use it: BLAS rounds a row by its place in the batch, and the kernel does not."""
    faster = weight.shape[-2] * weight.shape[-1] <= _MAX_SMALL_WEIGHT
    return faster or not torch.is_grad_enabled()


@partial(differentiable, when=_suits_kernel)
def affine(x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None) -> tuple[np.ndarray, Callable]:
    out = empty(*x.shape[:-1], weight.shape[-1])
    inputs, weights = as_rows(x, 2), as_rows(weight, 2)
    _forward(inputs, weights, empty(len(inputs), 0) if bias is None else as_rows(bias), as_rows(out, 2))

    def pull_back(d_out: np.ndarray, wanted: tuple) -> tuple:
        d_x, d_weight = empty(*x.shape), empty(*weight.shape)
        d_bias = empty(*weight.shape[:-2], weight.shape[-1])
        _weight_gradient(inputs, as_rows(d_out, 2), as_rows(d_weight, 2), as_rows(d_bias))
        if wanted[0]:
            _input_gradient(weights, as_rows(d_out, 2), as_rows(d_x, 2))
        return d_x, d_weight, d_bias

    return out, pull_back
