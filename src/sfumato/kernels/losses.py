"""Kernels for the losses of the paper. Each computes its gradient along with its value."""

from collections.abc import Callable
from functools import partial

import numpy as np
from torch import Tensor

from sfumato.acceleration import needs_gradient
from sfumato.forecasts.mixtures import LOG_SQRT_TAU
from sfumato.kernels.arrays import inside, padded, scratch
from sfumato.kernels.bridge import as_rows, differentiable, empty
from sfumato.kernels.functions import exp, softplus
from sfumato.kernels.scoring import sorting_orders
from sfumato.kernels.simd import (
    LANES,
    WIDE,
    Vec,
    copysign,
    helper,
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
from sfumato.methods.mdn import CLAMP

MAX_PAIRWISE = 256  # samples; beyond this, sorting beats visiting every pair


@inline
def softmax(values: np.ndarray, row: int, count: int) -> None:
    """Replace values[row, :count] by its softmax and the padding by zeros."""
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


@inline
def _signed(size: Vec, by: Vec) -> Vec:
    return where(by == 0, 0, copysign(size, by))


def times(slopes: np.ndarray, d_loss: np.ndarray) -> np.ndarray:
    """The chain rule, which costs nothing when the losses are simply summed."""
    return (
        slopes
        if (d_loss == 1).all()
        else slopes * d_loss.reshape(d_loss.shape + (1,) * (slopes.ndim - d_loss.ndim))
    )


@helper
def crps_workspace(count: int) -> tuple[np.ndarray, np.ndarray]:
    return scratch(3, padded(count)), np.empty(count, np.int32)


@helper
def rank_row(x: np.ndarray, row: int, ranks: np.ndarray, order: np.ndarray) -> None:
    """The order of a few samples, by counting the smaller ones. `ranks` is scratch, [1 or more, padded]."""
    count = x.shape[1]
    for i in range(0, count, WIDE):
        own = load_wide(x, (row, i))
        rank = where(own < own, own, 0)
        ones = rank + 1
        for j in range(count):
            rank += where(x[row, j] < own, ones, 0)
        store(ranks, (0, i), rank)
    order[:] = -1
    for i in range(count):
        place = int(ranks[0, i])
        while order[place] >= 0:  # equal samples take the places that follow
            place += 1
        order[place] = i


@helper
def crps_of_row(
    x: np.ndarray, y: float, logits: np.ndarray, row: int, d_x: np.ndarray, d_logits: np.ndarray, space: tuple
) -> float:
    """`space` holds the row's order. Logits that are too few count as zero, and get no gradient."""
    count, (work, order) = x.shape[1], space
    unbias = np.float32(count / (count - 1))
    p, pulls, distances = range(3)
    for i in range(0, count, LANES):
        store(work, (p, i), load(logits, (row, i)))
    softmax(work, p, count)
    mean = np.float32(0)
    for i in range(0, count, LANES):
        mean += total(load(work, (p, i)) * (load(x, (row, i)) - y))
    below = moment = np.float32(0)
    for at in order:
        share, error = work[p, at], x[row, at] - y
        work[pulls, at] = (below + below + share - np.float32(1)) * unbias
        below, moment = below + share, moment + share * error
        work[distances, at] = (error * (below + below - np.float32(1)) - (moment + moment - mean)) * unbias
    accuracy = spread = zeros()
    for i in range(0, count, LANES):
        share, error = load(work, (p, i)), load(x, (row, i)) - y
        accuracy += share * abs(error)
        spread += share * load(work, (distances, i))
        store(d_x, (row, i), _signed(share, error) - share * load(work, (pulls, i)))
    mean_slope = total(accuracy) - total(spread)
    for i in range(0, logits.shape[1], LANES):
        slope = abs(load(x, (row, i)) - y) - load(work, (distances, i))
        store(d_logits, (row, i), load(work, (p, i)) * (slope - mean_slope))
    return total(accuracy) - total(spread) / 2


@kernel
def _crps_loss(
    x: np.ndarray,
    y: np.ndarray,
    logits: np.ndarray,
    orders: np.ndarray,
    loss: np.ndarray,
    d_x: np.ndarray,
    d_logits: np.ndarray,
) -> None:
    work, order = crps_workspace(x.shape[1])
    for row in range(len(x)):
        if not orders.size:
            rank_row(x, row, work, order)
        space = work, orders[row] if orders.size else order
        loss[row] = crps_of_row(x, y[row], logits, row, d_x, d_logits, space)


@partial(differentiable, when=lambda x, y, logits: x.shape[-1] == 1)
def sample_loss(x: np.ndarray, y: np.ndarray, logits: np.ndarray | None) -> tuple[np.ndarray, Callable]:
    loss, d_x, d_logits = empty(*x.shape[:-2]), empty(*x.shape), empty(*x.shape[:-1])
    values, rows = as_rows(x[..., 0]), empty(loss.size, 0) if logits is None else as_rows(logits)
    orders = sorting_orders(values) if x.shape[-2] > MAX_PAIRWISE else np.empty((0, 0), np.int32)
    _crps_loss(values, y.ravel(), rows, orders, loss.ravel(), as_rows(d_x[..., 0]), as_rows(d_logits))
    return loss, lambda d_loss, wanted: (times(d_x, d_loss), None, times(d_logits, d_loss))


@kernel
def _mixture_nll(raw: np.ndarray, y: np.ndarray, loss: np.ndarray, d_raw: np.ndarray) -> None:
    """The clamps bound weights and precisions, so only the Gaussians' exponents need shifting."""
    count = raw.shape[2]
    prior, z_score, precision, posterior = range(4)
    work = scratch(4, padded(count))
    for row in range(len(raw)):
        top, priors, posteriors = zeros() - np.inf, zeros(), zeros()
        for k in range(0, count, LANES):
            inverse_sd = 1 / softplus(maximum(load(raw, (row, 1, k)), -CLAMP))[0]
            store(work, (precision, k), inverse_sd)
            z = where(inside(k, count), (y[row] - load(raw, (row, 0, k))) * inverse_sd, 1e18)
            store(work, (z_score, k), z)
            top = maximum(z * z * -0.5, top)
        peak = largest(top)
        for k in range(0, count, LANES):
            weight = where(inside(k, count), exp(minimum(maximum(load(raw, (row, 2, k)), -CLAMP), CLAMP)), 0)
            z = load(work, (z_score, k))
            joint = weight * load(work, (precision, k)) * exp(z * z * -0.5 - peak)
            priors, posteriors = priors + weight, posteriors + joint
            store(work, (prior, k), weight)
            store(work, (posterior, k), joint)
        prior_sum, posterior_sum = total(priors), total(posteriors)
        loss[row] = np.log(prior_sum / posterior_sum) - peak + LOG_SQRT_TAU
        for k in range(0, count if len(d_raw) else 0, LANES):
            share, z = load(work, (posterior, k)) * (1 / posterior_sum), load(work, (z_score, k))
            pull, raw_sd = share * load(work, (precision, k)), load(raw, (row, 1, k))
            store(d_raw, (row, 0, k), -pull * z)
            store(d_raw, (row, 1, k), where(raw_sd < -CLAMP, 0, (pull - pull * z * z) * softplus(raw_sd)[1]))
            d_logit = load(work, (prior, k)) * (1 / prior_sum) - share
            store(d_raw, (row, 2, k), where(abs(load(raw, (row, 2, k))) > CLAMP, 0, d_logit))


@differentiable
def _fused_nll(raw: np.ndarray, y: np.ndarray, with_gradient: bool) -> tuple[np.ndarray, Callable]:
    rows = raw.reshape(y.size, 3, -1)
    loss, d_rows = empty(*y.shape[:-1]), empty(y.size * with_gradient, *rows.shape[1:])
    _mixture_nll(rows, y.ravel(), loss.ravel(), d_rows)
    return loss, lambda d_loss, wanted: (times(d_rows.reshape(raw.shape), d_loss),)


def mixture_nll(raw: Tensor, y: Tensor) -> Tensor:
    return _fused_nll(raw, y, needs_gradient(raw)) if y.shape[-1] == 1 else NotImplemented
