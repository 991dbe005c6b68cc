"""Kernels for `training.noise`."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from sfumato.kernels.bridge import array, empty
from sfumato.kernels.functions import cos_sin, log
from sfumato.kernels.simd import LANES, Vec, inline, kernel, lane_numbers, sqrt, store, to_float, where, zeros
from sfumato.training.noise import ANGLE_BITS, MULTIPLIERS


@inline
def _scramble(bits: Vec) -> Vec:
    bits = (bits ^ (bits >> 16)) * MULTIPLIERS[0]
    bits = (bits ^ (bits >> 15)) * MULTIPLIERS[1]
    return bits ^ (bits >> 15)


@inline
def _bits(key: int, position: int) -> Vec:
    return _scramble(_scramble((lane_numbers() + position) ^ key) + (key >> 32))


@inline
def uniform_at(key: int, position: int) -> Vec:
    return to_float(_bits(key, position) >> 8) * 2.0**-24


@inline
def dropout_mask(key: int, position: int, rate: float) -> Vec:
    return where(uniform_at(key, position) < rate, zeros(), 1 / (1 - rate))


@inline
def normal_at(key: int, position: int) -> Vec:
    bits = _bits(key, position)
    radius = sqrt(log((to_float(bits >> ANGLE_BITS) + 0.5) * 2.0 ** (ANGLE_BITS - 32)) * -2)
    return radius * cos_sin((to_float(bits & (2**ANGLE_BITS - 1)) + 0.5) * 2.0**-ANGLE_BITS)[0]


@kernel
def _fill(keys: np.ndarray, gaussian: bool, out: np.ndarray) -> None:
    for row, key in enumerate(keys):
        for i in range(0, out.shape[1], LANES):
            store(out, (row, i), normal_at(key, i) if gaussian else uniform_at(key, i))


def _draw(keys: Tensor, count: int, gaussian: bool) -> Tensor:
    out = empty(len(keys), count)
    _fill(array(keys), gaussian, out)
    return torch.from_numpy(out)


normal, uniform = partial(_draw, gaussian=True), partial(_draw, gaussian=False)
