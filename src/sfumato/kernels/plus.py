"""Kernels for the periodic embedding and the paired loss of wcrps-plus. Both are one vector wide."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sfumato.kernels.arrays import add_to, scratch
from sfumato.kernels.bridge import as_rows, differentiable, empty
from sfumato.kernels.functions import cos_sin
from sfumato.kernels.losses import softmax, times
from sfumato.kernels.simd import LANES, Vec, inline, kernel, load, sqrt, store, total, where, zeros

FREQUENCY, PHASE, FIRST_MIX = range(3)


@kernel
def _embed(x: np.ndarray, waves: np.ndarray, out: np.ndarray) -> None:
    for net, row, feature in np.ndindex(x.shape):
        value = x[net, row, feature]
        cos = cos_sin(load(waves, (net, feature, FREQUENCY)) * value + load(waves, (net, feature, PHASE)))[0]
        out[net, row, feature, 0] = value
        for k in range(1, out.shape[3]):
            out[net, row, feature, k] = total(cos * load(waves, (net, feature, FIRST_MIX + k - 1)))


@kernel
def _embed_backward(x: np.ndarray, waves: np.ndarray, d_out: np.ndarray) -> np.ndarray:
    d_waves = np.zeros_like(waves)
    for net, row, feature in np.ndindex(x.shape):
        value = x[net, row, feature]
        cos, sin = cos_sin(
            load(waves, (net, feature, FREQUENCY)) * value + load(waves, (net, feature, PHASE))
        )
        d_cos = zeros()
        for k in range(1, d_out.shape[3]):
            d_cos += load(waves, (net, feature, FIRST_MIX + k - 1)) * d_out[net, row, feature, k]
            add_to(d_waves, (net, feature, FIRST_MIX + k - 1), cos * d_out[net, row, feature, k])
        d_turns = d_cos * sin * (-2 * np.pi)
        add_to(d_waves, (net, feature, FREQUENCY), d_turns * value)
        add_to(d_waves, (net, feature, PHASE), d_turns)
    return d_waves


@partial(differentiable, when=lambda waves, x: waves.shape[-1] == LANES)
def periodic_embedding(waves: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, Callable]:
    out = empty(*x.shape, waves.shape[2] - 1)
    _embed(x, waves, out)
    return out, lambda d_out, wanted: (_embed_backward(x, waves, d_out),)


@inline
def _pull(own: np.ndarray, point: np.ndarray, weight: float, pulls: np.ndarray) -> Vec:
    """weight times the distances of own [D, LANES] from point [D]. Their gradient is added to `pulls`."""
    squares = zeros()
    for axis in range(len(point)):
        gap = load(own, (axis,)) - point[axis]
        squares += gap * gap
    distance = sqrt(squares)
    strength = where(distance == 0, 0, weight / distance)
    for axis in range(len(point)):
        add_to(pulls, (axis,), (load(own, (axis,)) - point[axis]) * strength)
    return distance * weight


@kernel
def _paired_loss(
    x: np.ndarray, logits: np.ndarray, y: np.ndarray, loss: np.ndarray, d_x: np.ndarray, d_logits: np.ndarray
) -> None:
    """x is [rows, 2, D, LANES]."""
    p, pulls = scratch(2, LANES), scratch(x.shape[2], LANES)
    for row in range(len(x)):
        loss[row] = 0
        for own in range(2):
            store(p, (own,), load(logits, (row, own)))
            softmax(p, own, LANES)
        for own in range(2):
            values, others, share = x[row, own], x[row, 1 - own], load(p, (own,))
            slope = error = _pull(values, y[row], 0.5, pulls)
            for j in range(LANES):
                slope += _pull(values, others[:, j], -0.5 * p[1 - own, j], pulls)
            loss[row] += total(share * (error + slope)) / 2  # each pair is met from both sets
            store(d_logits, (row, own), share * (slope - total(share * slope)))
            for axis in range(len(pulls)):
                store(d_x, (row, own, axis), share * load(pulls, (axis,)))
                store(pulls, (axis,), zeros())


@partial(differentiable, when=lambda x, logits, y: x.shape[-2] == LANES)
def paired_loss(x: np.ndarray, logits: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, Callable]:
    x = np.ascontiguousarray(x.mT)
    loss, d_x, d_logits = empty(*logits.shape[:-2]), empty(*x.shape), empty(*logits.shape)
    _paired_loss(
        as_rows(x, 3), as_rows(logits, 2), as_rows(y), loss.ravel(), as_rows(d_x, 3), as_rows(d_logits, 2)
    )
    return loss, lambda d_loss, wanted: (times(d_x, d_loss).mT, times(d_logits, d_loss))
