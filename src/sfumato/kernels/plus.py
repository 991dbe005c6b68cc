"""Kernels for the periodic embedding and the paired loss of wcrps-plus. Both are one vector wide."""

from collections.abc import Callable

import numpy as np

from sfumato.kernels.arrays import add_to, scratch
from sfumato.kernels.bridge import as_rows, differentiable, empty
from sfumato.kernels.functions import cos_sin
from sfumato.kernels.losses import signed, softmax
from sfumato.kernels.simd import LANES, kernel, load, store, total, zeros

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


@differentiable
def periodic_embedding(waves: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, Callable]:
    out = empty(*x.shape, waves.shape[2] - 1)
    _embed(x, waves, out)
    return out, lambda d_out, wanted: (_embed_backward(x, waves, d_out),)


@kernel
def _paired_crps(
    x: np.ndarray, logits: np.ndarray, y: np.ndarray, loss: np.ndarray, d_x: np.ndarray, d_logits: np.ndarray
) -> None:
    p = scratch(2, LANES)
    for row in range(len(x)):
        loss[row] = 0
        for own in range(2):
            store(p, (own,), load(logits, (row, own)))
            softmax(p, own, LANES)
        for own in range(2):
            values, share = load(x, (row, own)), load(p, (own,))
            pull = distance = zeros()
            for j in range(LANES):
                gap = values - x[row, 1 - own, j]
                pull += signed(p[1 - own, j], gap)
                distance += abs(gap) * p[1 - own, j]
            error = values - y[row]
            loss[row] += total(share * (abs(error) - distance * 0.5)) / 2
            slope = (abs(error) - distance) * 0.5
            store(d_x, (row, own), (signed(share, error) - share * pull) * 0.5)
            store(d_logits, (row, own), share * (slope - total(share * slope)))


@differentiable
def paired_crps(x: np.ndarray, logits: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, Callable]:
    loss, d_x, d_logits = empty(*logits.shape[:-2]), empty(*logits.shape), empty(*logits.shape)
    pairs = x.reshape(-1, 2, LANES)
    _paired_crps(pairs, as_rows(logits, 2), y.ravel(), loss.ravel(), as_rows(d_x, 2), as_rows(d_logits, 2))

    def pull_back(d_loss: np.ndarray, wanted: tuple) -> tuple:
        return (d_x * d_loss[..., None, None])[..., None], d_logits * d_loss[..., None, None]

    return loss, pull_back
