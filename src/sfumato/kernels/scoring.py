"""Kernels for `sfumato.scoring`, in float32 and float64."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from sfumato.acceleration import needs_gradient
from sfumato.kernels.bridge import array, differentiable, over_rows
from sfumato.kernels.simd import WIDE, kernel, load_wide, sqrt, store, where

_IN_CACHE = 32_768  # numbers


@kernel
def _tag(x: np.ndarray, y: np.ndarray, keys: np.ndarray, mask: int) -> None:
    """x - y in float64, with each sample's position in its lowest bits, where a plain sort carries it."""
    bits = keys.view(np.int64)
    for row in range(len(x)):
        for i in range(x.shape[1]):
            keys[row, i] = np.float64(x[row, i]) - y[row]
        for i in range(x.shape[1]):
            bits[row, i] = bits[row, i] & ~mask | i


@kernel
def _weighted_terms(keys: np.ndarray, p: np.ndarray, mask: int, out: np.ndarray) -> None:
    bits = keys.view(np.int64)
    for row in range(len(keys)):
        accuracy = mean = moment = below = 0.0
        for i in range(keys.shape[1]):
            position = min(bits[row, i] & mask, keys.shape[1] - 1)  # sorting may rewrite a NaN's bits
            error, share = keys[row, i], np.float64(p[row, np.uint64(position)])
            accuracy += share * abs(error)
            mean += share * error
            moment += share * error * (2 * below + share)
            below += share
        out[row, 0], out[row, 1] = accuracy / below, 2 * (moment - mean * below) / below**2


def _sorted_keys(x: np.ndarray, y: np.ndarray) -> Iterator[tuple[slice, np.ndarray, int]]:
    """For a few rows at a time: which they are, their sorted keys, and the mask of the keys' positions."""
    count = x.shape[1]
    mask, step = (1 << count.bit_length()) - 1, max(1, _IN_CACHE // count)
    memory = np.empty((step, count))
    for start in range(0, len(x), step):
        part = slice(start, start + step)
        keys = memory[: len(x[part])]
        _tag(x[part], y[part], keys, mask)
        keys.sort()
        yield part, keys, mask


def sorting_orders(x: np.ndarray) -> np.ndarray:
    """`x.argsort()` of float32 rows, several times faster."""
    orders = np.empty(x.shape, np.int32)
    for part, keys, mask in _sorted_keys(x, np.zeros(len(x), x.dtype)):
        np.bitwise_and(keys.view(np.int64), mask, out=orders[part], casting="unsafe")
    return orders.clip(max=x.shape[1] - 1, out=orders)  # sorting may rewrite a NaN's bits


def _weighted_rows(x: np.ndarray, y: np.ndarray, p: np.ndarray, out: np.ndarray) -> None:
    for part, keys, mask in _sorted_keys(x, y):
        _weighted_terms(keys, p[part], mask, out[part])


@kernel
def _even_terms(ordered: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    count = ordered.shape[1]
    for row in range(len(ordered)):
        accuracy = spread = 0.0
        for i in range(count):
            error = np.float64(ordered[row, i]) - y[row]
            accuracy += abs(error)
            spread += error * (2 * i + 1 - count)
        out[row, 0], out[row, 1] = accuracy / count, 2 * spread / count**2


def _even_rows(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    step = max(1, _IN_CACHE // x.shape[1])
    for start in range(0, len(x), step):
        part = slice(start, start + step)
        _even_terms(np.sort(x[part]), y[part], out[part])


def crps_terms(x: Tensor, y: Tensor, p: Tensor | None) -> tuple[Tensor, Tensor]:
    out = np.empty((len(x), 2))
    if p is None:
        over_rows(_even_rows, array(x), array(y), out, steps=2 * x.numel())
    else:
        over_rows(_weighted_rows, array(x), array(y), array(p), out, steps=4 * x.numel())
    accuracy, spread = torch.from_numpy(out).to(x.dtype).unbind(-1)
    return accuracy, spread


@kernel
def _mean_distances(x: np.ndarray, p: np.ndarray, distances: np.ndarray, pulls: np.ndarray) -> None:
    """distances_i = sum_j p_j |x_i - x_j|, and pulls_i its gradient in x_i (if pulls has room for it)."""
    count, dimensions = x.shape[1:]
    own, pull = np.zeros((dimensions, WIDE), x.dtype), np.zeros((dimensions, WIDE), x.dtype)
    for row in range(len(x)):
        for start in range(0, count, WIDE):
            size = min(WIDE, count - start)
            for i, axis in np.ndindex(size, dimensions):
                own[axis, i] = x[row, start + i, axis]
            pull.fill(0)
            summed = nothing = load_wide(pull, (0,))
            for j in range(count):
                squares = nothing
                for axis in range(dimensions):
                    gap = load_wide(own, (axis,)) - x[row, j, axis]
                    squares += gap * gap
                distance = sqrt(squares)
                summed += distance * p[row, j]
                strength = where(distance == 0, 0, p[row, j] / distance)
                for axis in range(pulls.shape[2]):
                    gap = load_wide(own, (axis,)) - x[row, j, axis]
                    store(pull, (axis,), load_wide(pull, (axis,)) + gap * strength)
            store(distances, (row, start), summed)
            for i, axis in np.ndindex(size, pulls.shape[2]):
                pulls[row, start + i, axis] = pull[axis, i]


@differentiable
def _energy_spread(x: np.ndarray, p: np.ndarray, with_gradient: bool) -> tuple[np.ndarray, Callable]:
    distances, pulls = np.empty_like(p), np.empty((*p.shape, x.shape[2] * with_gradient), x.dtype)
    over_rows(_mean_distances, x, p, distances, pulls, steps=x.size * x.shape[1] // 8)

    def pull_back(d_spread: np.ndarray, wanted: tuple) -> tuple:
        twice = 2 * d_spread[:, None]
        return (twice * p)[..., None] * pulls, twice * distances

    return (p * distances).sum(-1), pull_back


def energy_spread(x: Tensor, p: Tensor) -> Tensor:
    return _energy_spread(x, p, needs_gradient(x, p))
