"""Kernels for `training.muon`."""

import numpy as np
from torch import Tensor

from sfumato.kernels.arrays import scratch, transpose
from sfumato.kernels.bridge import array
from sfumato.kernels.linear import product
from sfumato.kernels.simd import LANES, inline, kernel, load, store, total, zeros
from sfumato.training.muon import MOMENTUM, NEWTON_SCHULZ, STEP_RMS


@inline
def _blend(target: np.ndarray, keep: float, source: np.ndarray, take: float) -> None:
    """target = keep * target + take * source."""
    for row in range(len(target)):
        for i in range(0, target.shape[1], LANES):
            store(target, (row, i), load(target, (row, i)) * keep + load(source, (row, i)) * take)


@kernel
def _update(
    value: np.ndarray, gradient: np.ndarray, moment: np.ndarray, shrinks: np.ndarray, steps: np.ndarray
) -> None:
    members, rows, columns = value.shape[1:]
    short, long = min(rows, columns), max(rows, columns)
    x, following, flipped = scratch(short, long), scratch(short, long), scratch(long, short)
    gram, factor, block = scratch(short, short), scratch(short, short), scratch(LANES, LANES)
    no_bias = np.zeros(0, np.float32)
    for split, member in np.ndindex(len(value), members):
        mean, slope = moment[split, 0].reshape(members, rows, columns)[member], gradient[split, member]
        direction, squares = flipped if rows > columns else x, zeros()
        _blend(mean, MOMENTUM, slope, 1 - MOMENTUM)
        for row in range(rows):
            for i in range(0, columns, LANES):
                ahead = load(mean, (row, i)) * MOMENTUM + load(slope, (row, i)) * (1 - MOMENTUM)
                squares += ahead * ahead
                store(direction, (row, i), ahead)
        _blend(direction, 1 / (np.sqrt(total(squares)) + 1e-20), direction, 0.0)
        if rows > columns:
            transpose(flipped, x, block)
        for a, b, c in NEWTON_SCHULZ:
            transpose(x, flipped, block)
            product(x, flipped, no_bias, gram)
            product(gram, gram, no_bias, factor)
            _blend(factor, c, gram, b)
            for i in range(short):
                factor[i, i] += a
            product(factor, x, no_bias, following)
            x, following = following, x
        if rows > columns:
            transpose(x, flipped, block)
        _blend(
            value[split, member],
            shrinks[split],
            flipped if rows > columns else x,
            -steps[split] * STEP_RMS * np.sqrt(long),
        )


def muon_step(coefficients: Tensor, value: Tensor, gradient: Tensor, moment: Tensor, factors: Tensor) -> None:
    (shrink, step), (rate_factor, decay) = coefficients.numpy()[:2], factors.numpy().T
    _update(value.numpy(), array(gradient), moment.numpy(), 1 - (1 - shrink) * decay, step * rate_factor)
