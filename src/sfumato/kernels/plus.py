"""Kernels for the periodic embedding and the paired loss of wcrps-plus."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numba import types

from sfumato.kernels.arrays import scratch
from sfumato.kernels.bridge import as_rows, differentiable, empty
from sfumato.kernels.functions import cos_sin
from sfumato.kernels.losses import softmax, times
from sfumato.kernels.simd import Vec, constant, inline, kernel, loader, sqrt, store, total, where

FREQUENCY, PHASE, FIRST_MIX = range(3)
_WIDTH = 16  # cosines, or strata: one vector, on any processor
_load, _zeros = loader(_WIDTH), constant(types.float32, [0.0] * _WIDTH)


@kernel
def _embed(x: np.ndarray, waves: np.ndarray, out: np.ndarray) -> None:
    for net, row, feature in np.ndindex(x.shape):
        value = x[net, row, feature]
        cos = cos_sin(_load(waves, (net, feature, FREQUENCY)) * value + _load(waves, (net, feature, PHASE)))[
            0
        ]
        out[net, row, feature, 0] = value
        for k in range(1, out.shape[3]):
            out[net, row, feature, k] = total(cos * _load(waves, (net, feature, FIRST_MIX + k - 1)))


@kernel
def _embed_backward(x: np.ndarray, waves: np.ndarray, d_out: np.ndarray) -> np.ndarray:
    d_waves = np.zeros_like(waves)
    for net, row, feature in np.ndindex(x.shape):
        value = x[net, row, feature]
        cos, sin = cos_sin(
            _load(waves, (net, feature, FREQUENCY)) * value + _load(waves, (net, feature, PHASE))
        )
        d_cos = _zeros()
        for k in range(1, d_out.shape[3]):
            d_cos += _load(waves, (net, feature, FIRST_MIX + k - 1)) * d_out[net, row, feature, k]
            store(
                d_waves,
                (net, feature, FIRST_MIX + k - 1),
                _load(d_waves, (net, feature, FIRST_MIX + k - 1)) + cos * d_out[net, row, feature, k],
            )
        d_turns = d_cos * sin * (-2 * np.pi)
        store(d_waves, (net, feature, FREQUENCY), _load(d_waves, (net, feature, FREQUENCY)) + d_turns * value)
        store(d_waves, (net, feature, PHASE), _load(d_waves, (net, feature, PHASE)) + d_turns)
    return d_waves


@partial(differentiable, when=lambda waves, x: waves.shape[-1] == _WIDTH)
def periodic_embedding(waves: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, Callable]:
    out = empty(*x.shape, waves.shape[2] - 1)
    _embed(x, waves, out)
    return out, lambda d_out, wanted: (_embed_backward(x, waves, d_out),)


@inline
def _pull(own: np.ndarray, point: np.ndarray, weight: float, pulls: np.ndarray) -> Vec:
    """weight times the distances of own [D, _WIDTH] from point [D]. Their gradient is added to `pulls`."""
    squares = _zeros()
    for axis in range(len(point)):
        gap = _load(own, (axis,)) - point[axis]
        squares += gap * gap
    distance = sqrt(squares)
    strength = where(distance == 0, 0, weight / distance)
    for axis in range(len(point)):
        store(pulls, (axis,), _load(pulls, (axis,)) + (_load(own, (axis,)) - point[axis]) * strength)
    return distance * weight


@kernel
def _paired_loss(
    x: np.ndarray, logits: np.ndarray, y: np.ndarray, loss: np.ndarray, d_x: np.ndarray, d_logits: np.ndarray
) -> None:
    """x is [rows, 2, D, _WIDTH]."""
    p, pulls = scratch(2, _WIDTH), scratch(x.shape[2], _WIDTH)
    for row in range(len(x)):
        loss[row] = 0
        for own in range(2):
            store(p, (own,), _load(logits, (row, own)))
            softmax(p, own, _WIDTH)
        for own in range(2):
            values, others, share = x[row, own], x[row, 1 - own], _load(p, (own,))
            slope = error = _pull(values, y[row], 0.5, pulls)
            for j in range(_WIDTH):
                slope += _pull(values, others[:, j], -0.5 * p[1 - own, j], pulls)
            loss[row] += total(share * (error + slope)) / 2  # each pair is met from both sets
            store(d_logits, (row, own), share * (slope - total(share * slope)))
            for axis in range(len(pulls)):
                store(d_x, (row, own, axis), share * _load(pulls, (axis,)))
                store(pulls, (axis,), _zeros())


@partial(differentiable, when=lambda x, logits, y: x.shape[-2] == _WIDTH)
def paired_loss(x: np.ndarray, logits: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, Callable]:
    x = np.ascontiguousarray(x.mT)
    loss, d_x, d_logits = empty(*logits.shape[:-2]), empty(*x.shape), empty(*logits.shape)
    _paired_loss(
        as_rows(x, 3), as_rows(logits, 2), as_rows(y), loss.ravel(), as_rows(d_x, 3), as_rows(d_logits, 2)
    )
    return loss, lambda d_loss, wanted: (times(d_x, d_loss).mT, times(d_logits, d_loss))
