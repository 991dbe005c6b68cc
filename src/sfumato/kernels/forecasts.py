"""Kernels for the KDE and for Gaussian mixtures."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from sfumato.forecasts.bandwidths import BINS_PER_BANDWIDTH, REACH, TAPS
from sfumato.forecasts.mixtures import LOG_SQRT_TAU
from sfumato.kernels.arrays import inside, padded, scratch
from sfumato.kernels.bridge import array, as_rows, empty, over_rows
from sfumato.kernels.functions import exp, log, normal_cdf_and_gelu_slope
from sfumato.kernels.simd import (
    LANES,
    WIDE,
    inline,
    kernel,
    largest,
    load,
    load_wide,
    maximum,
    rint,
    sqrt,
    store,
    total,
    where,
    zeros,
)

_TINY = 1e-35


@inline
def _place(u: np.ndarray, row: int, bins: np.ndarray, spline: np.ndarray) -> int:
    """Each sample's first bin and its three B-spline shares. Returns the grid's length, 0 if not finite."""
    count = u.shape[1]
    low = high = poison = zeros()
    for i in range(0, count, LANES):
        position = load(u, (row, i)) * BINS_PER_BANDWIDTH
        nearest = rint(position)
        t = position - nearest
        low, high, poison = maximum(low, -nearest), maximum(high, nearest), poison + t
        store(spline, (0, i), (0.5 - t) * (0.5 - t) * 0.5)
        store(spline, (1, i), 0.75 - t * t)
        store(spline, (2, i), (0.5 + t) * (0.5 + t) * 0.5)
        store(spline, (3, i), nearest)
    if np.isnan(total(poison)):
        return 0
    origin = largest(low)
    for i in range(count):
        bins[i] = np.int32(spline[3, i] + origin)
    return int(origin + largest(high)) + 3


@kernel
def _local_factors(u: np.ndarray, p: np.ndarray, out: np.ndarray) -> None:
    count = u.shape[1]
    weighted = p.shape[1] > 0
    bins, spline, pilot = np.empty(count, np.uint32), scratch(4, padded(count)), np.zeros(count, np.float32)
    mass = smooth = np.empty(0, np.float32)
    for row in range(len(u)):
        length = _place(u, row, bins, spline)
        if not length:
            out[row] = np.nan
            continue
        if length > len(smooth):
            mass = np.empty(2 * length + 2 * REACH + WIDE, np.float32)
            smooth = np.empty(2 * length, np.float32)
        mass[: length + 2 * REACH + WIDE] = 0
        for i in range(count):
            weight = p[row, i] if weighted else np.float32(1)
            for side in range(3):
                mass[np.uint32(bins[i] + REACH + side)] += weight * spline[side, i]
        for start in range(0, length, WIDE):
            summed = load_wide(mass, (start,)) * TAPS[0]
            for tap in range(1, len(TAPS)):
                summed += load_wide(mass, (start + tap,)) * TAPS[tap]
            store(smooth, (start,), summed)
        for i in range(count):
            left = smooth[bins[i]]
            middle = smooth[np.uint32(bins[i] + 1)]
            right = smooth[np.uint32(bins[i] + 2)]
            pilot[i] = left * spline[0, i] + middle * spline[1, i] + right * spline[2, i]
        logs = zeros()
        for i in range(0, count, LANES):
            share = load(p, (row, i)) if weighted else where(inside(i, count), zeros() + 1 / count, 0)
            logs += share * log(maximum(load(pilot, (i,)), _TINY))
        typical = np.exp(total(logs))
        for i in range(0, count, LANES):
            store(out, (row, i), sqrt(typical / maximum(load(pilot, (i,)), _TINY)))


def local_factors(u: Tensor, p: Tensor | None) -> Tensor:
    out = empty(*u.shape)
    shares = empty(len(u), 0) if p is None else array(p.float())
    over_rows(_local_factors, array(u.float()), shares, out, steps=3 * out.size)
    return torch.from_numpy(out).to(u.dtype)


@kernel
def _log_prob(means: np.ndarray, sds: np.ndarray, p: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    count = means.shape[1]
    work = scratch(2, padded(count))
    for row, point in np.ndindex(y.shape):
        top, summed = zeros() - np.inf, zeros()
        for k in range(0, count, LANES):
            share, precision = load(p, (row, k)), 1 / load(sds, (row, k))
            z = (load(means, (row, k)) - y[row, point]) * precision
            exponent = where(share == 0, -np.inf, z * z * -0.5)
            store(work, (0, k), exponent)
            store(work, (1, k), where(share == 0, 0, share * precision))
            top = maximum(exponent, top)
        peak = largest(top)
        for k in range(0, count, LANES):
            summed += load(work, (1, k)) * exp(load(work, (0, k)) - peak)
        out[row, point] = peak if peak == -np.inf else peak + np.log(total(summed)) - LOG_SQRT_TAU


@kernel
def _cdf(means: np.ndarray, sds: np.ndarray, p: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    count = means.shape[1]
    precisions = np.empty(count, np.float32)
    for row in range(len(y)):
        for k in range(0, count, LANES):
            store(precisions, (k,), 1 / load(sds, (row, k)))
        for point in range(y.shape[1]):
            summed = zeros()
            for k in range(0, count, LANES):
                z = (y[row, point] - load(means, (row, k))) * load(precisions, (k,))
                below = where(z < -4.5, 0, where(z > 4.5, 1, normal_cdf_and_gelu_slope(z)[0]))
                summed += load(p, (row, k)) * below
            out[row, point] = total(summed)


def _at_points(run: Callable) -> Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]:
    def evaluate(means: Tensor, sds: Tensor, p: Tensor, y: Tensor) -> Tensor:
        out = empty(*y.shape)
        arrays = [as_rows(array(values)) for values in (means, sds, p, y)]
        over_rows(run, *arrays, as_rows(out), steps=means.numel() * y.shape[-1] // 4)
        return torch.from_numpy(out)

    return evaluate


mixture_log_prob, mixture_cdf = _at_points(_log_prob), _at_points(_cdf)
