"""Muon (Jordan et al., 2024): momentum whose singular values are all pushed towards one."""

import math

import torch
from torch import Tensor

from sfumato.kernels import muon as kernels
from sfumato.kernels.bridge import accelerated, cpu_float32
from sfumato.kernels.linear import HAS_REGISTERS
from sfumato.kernels.muon import MOMENTUM, NEWTON_SCHULZ, STEP_RMS


@accelerated(kernels.muon_step, when=lambda *args: HAS_REGISTERS and cpu_float32(*args))
def muon_step(coefficients: Tensor, value: Tensor, gradient: Tensor, moment: Tensor, factors: Tensor) -> None:
    """Update matrices [S, M, I, O] in place. factors [S, 2] multiply the step and the weight decay."""
    pace, decay = factors.T[..., None, None, None]
    shrink, step = 1 - (1 - coefficients[0]) * decay, coefficients[1] * pace
    mean = moment[:, 0].view_as(value).lerp_(gradient, 1 - MOMENTUM)
    direction = gradient.lerp(mean, MOMENTUM)
    tall = value.shape[-2] > value.shape[-1]
    x = direction.mT if tall else direction
    x = x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-20)
    for a, b, c in NEWTON_SCHULZ:
        gram = x @ x.mT
        x = a * x + (b * gram + c * gram @ gram) @ x
    value.mul_(shrink).sub_((x.mT if tall else x) * (step * STEP_RMS * math.sqrt(max(value.shape[-2:]))))
