"""Kernels for `training.adamw`."""

import numpy as np
from torch import Tensor

from sfumato.kernels.bridge import array
from sfumato.kernels.simd import LANES, kernel, load, sqrt, store, total, where, zeros
from sfumato.training.adamw import EPSILON


@kernel
def _add_squares(gradient: np.ndarray, squares: np.ndarray) -> None:
    for split in range(len(gradient)):
        summed = zeros()
        for i in range(0, gradient.shape[1], LANES):
            summed += load(gradient, (split, i)) * load(gradient, (split, i))
        squares[split] += total(summed)


@kernel
def _update(
    value: np.ndarray, gradient: np.ndarray, moments: np.ndarray, scales: np.ndarray, coefficients: np.ndarray
) -> None:
    shrink, step, unbias, gain1, gain2 = coefficients
    for split, scale in enumerate(scales):
        for i in range(0, value.shape[1], LANES):
            slope = load(gradient, (split, i)) * scale
            mean = load(moments, (split, 0, i)) * (1 - gain1) + slope * gain1
            square = load(moments, (split, 1, i)) * (1 - gain2) + slope * slope * gain2
            # A dead unit's moments would decay into denormal numbers, which are slow.
            store(moments, (split, 0, i), where(abs(mean) < 1e-30, 0, mean))
            store(moments, (split, 1, i), where(square < 1e-30, 0, square))
            change = mean * step / (sqrt(square) * unbias + EPSILON)
            store(value, (split, i), load(value, (split, i)) * shrink - change)


def adamw_step(
    coefficients: Tensor,
    values: list[Tensor],
    gradients: list[Tensor],
    moments: list[Tensor],
    clip: float | None,
) -> None:
    splits = len(values[0])
    slopes = [array(gradient).reshape(splits, -1) for gradient in gradients]
    scales, numbers = np.ones(splits, np.float32), coefficients.numpy()
    if clip is not None:
        squares = np.zeros(splits, np.float32)
        for slope in slopes:
            _add_squares(slope, squares)
        scales = np.minimum(scales, clip / (np.sqrt(squares) + 1e-6))
    for value, slope, moment in zip(values, slopes, moments, strict=True):
        _update(value.numpy().reshape(splits, -1), slope, moment.numpy(), scales, numbers)
