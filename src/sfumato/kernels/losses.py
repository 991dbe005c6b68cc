"""Kernels for `training.losses`. Each computes its gradient along with its value."""

from collections.abc import Callable

import numpy as np

from sfumato.kernels.arrays import inside, padded, scratch
from sfumato.kernels.bridge import as_rows, differentiable, empty
from sfumato.kernels.functions import LOG_SQRT_TAU, exp, log, softplus
from sfumato.kernels.simd import (
    LANES,
    WIDE,
    Vec,
    copysign,
    inline,
    kernel,
    largest,
    load,
    load_wide,
    maximum,
    minimum,
    store,
    total,
    where,
    zeros,
)

MAX_PAIRWISE = 1024  # samples; beyond this, sorting beats visiting every pair
CLAMP = 15.0  # of a mixture's raw sd from below, and of its logits from both sides


@inline
def softmax(values: np.ndarray, row: int, count: int) -> float:
    """Replace values[row, :count] by its softmax and the padding by zeros; return the log of the divisor."""
    top, summed = zeros() - np.inf, zeros()
    for i in range(0, count, LANES):
        top = maximum(where(inside(i, count), load(values, (row, i)), -np.inf), top)
    peak = largest(top)
    for i in range(0, count, LANES):
        share = where(inside(i, count), exp(load(values, (row, i)) - peak), 0)
        summed += share
        store(values, (row, i), share)
    divisor = total(summed)
    for i in range(0, count, LANES):
        store(values, (row, i), load(values, (row, i)) * (1 / divisor))
    return peak + np.log(divisor)


@inline
def signed(size: Vec, by: Vec) -> Vec:
    return where(by == 0, 0, copysign(size, by))


@kernel
def _crps_loss(
    x: np.ndarray, y: np.ndarray, logits: np.ndarray, loss: np.ndarray, d_x: np.ndarray, d_logits: np.ndarray
) -> None:
    count = x.shape[1]
    unbias = count / (count - 1)
    p, pulls, distances = 0, 1, 2
    work = scratch(3, padded(count))
    for row in range(len(x)):
        for i in range(0, count, LANES):
            store(work, (p, i), load(logits, (row, i)))
        softmax(work, p, count)
        for i in range(0, count, WIDE):
            own = load_wide(x, (row, i))
            pull = distance = own * 0
            for j in range(count):
                gap = own - x[row, j]
                directed = signed(work[p, j], gap)
                pull += directed
                distance += directed * gap
            store(work, (pulls, i), pull * unbias)
            store(work, (distances, i), distance * unbias)
        accuracy = spread = zeros()
        for i in range(0, count, LANES):
            share, error = load(work, (p, i)), load(x, (row, i)) - y[row]
            accuracy += share * abs(error)
            spread += share * load(work, (distances, i))
            store(d_x, (row, i), signed(share, error) - share * load(work, (pulls, i)))
        loss[row] = total(accuracy) - total(spread) / 2
        mean_slope = total(accuracy) - total(spread)
        for i in range(0, count, LANES):
            slope = abs(load(x, (row, i)) - y[row]) - load(work, (distances, i))
            store(d_logits, (row, i), load(work, (p, i)) * (slope - mean_slope))


@differentiable
def crps_loss(x: np.ndarray, y: np.ndarray, logits: np.ndarray | None) -> tuple[np.ndarray, Callable]:
    loss, d_x, d_logits = empty(*x.shape[:-1]), empty(*x.shape), empty(*x.shape)
    rows = empty(loss.size, 0) if logits is None else as_rows(logits)
    _crps_loss(as_rows(x), y.ravel(), rows, loss.ravel(), as_rows(d_x), as_rows(d_logits))

    def pull_back(d_loss: np.ndarray, wanted: tuple) -> tuple:
        if (d_loss == 1).all():  # summed losses
            return d_x, None, d_logits
        return d_x * d_loss[..., None], None, d_logits * d_loss[..., None]

    return loss, pull_back


@kernel
def _mixture_nll(raw: np.ndarray, y: np.ndarray, loss: np.ndarray, d_raw: np.ndarray) -> None:
    count = raw.shape[2]
    prior, posterior, d_mean, d_sd = 0, 1, 2, 3
    work = scratch(4, padded(count))
    for row in range(len(raw)):
        for k in range(0, count, LANES):
            raw_sd = load(raw, (row, 1, k))
            sd, slope = softplus(maximum(raw_sd, -CLAMP))
            precision = 1 / sd
            z = (y[row] - load(raw, (row, 0, k))) * precision
            logit = minimum(maximum(load(raw, (row, 2, k)), -CLAMP), CLAMP)
            store(work, (prior, k), logit)
            store(work, (posterior, k), logit - log(sd) - z * z * 0.5)
            store(work, (d_mean, k), -z * precision)
            store(work, (d_sd, k), where(raw_sd < -CLAMP, 0, (1 - z * z) * (precision * slope)))
        loss[row] = softmax(work, prior, count) - softmax(work, posterior, count) + LOG_SQRT_TAU
        for k in range(0, count, LANES):
            share = load(work, (posterior, k))
            store(d_raw, (row, 0, k), share * load(work, (d_mean, k)))
            store(d_raw, (row, 1, k), share * load(work, (d_sd, k)))
            store(
                d_raw,
                (row, 2, k),
                where(abs(load(raw, (row, 2, k))) > CLAMP, 0, load(work, (prior, k)) - share),
            )


@differentiable
def mixture_nll(raw: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, Callable]:
    loss, d_raw = empty(*y.shape[:-1]), empty(*raw.shape)
    _mixture_nll(raw.reshape(y.size, 3, -1), y.ravel(), loss.ravel(), d_raw.reshape(y.size, 3, -1))
    return loss, lambda d_loss, wanted: (d_raw if (d_loss == 1).all() else d_raw * d_loss[..., None],)
