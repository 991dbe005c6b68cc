"""Muon (Jordan et al., 2024): momentum whose singular values are all pushed towards one."""

import math

import torch
from torch import Tensor

from sfumato.acceleration import accelerated

MOMENTUM = 0.95
STEP_RMS = 0.2  # of a step's entries per unit of learning rate: about Adam's, so both can share one rate
# Quintics that take singular values from [0.02, 1] to within 13% of one
NEWTON_SCHULZ = ((7.5025, -19.9521, 13.6631), (3.3184, -2.4885, 0.51), (2.3007, -1.6689, 0.4188))


@accelerated("muon:muon_step")
def muon_step(coefficients: Tensor, value: Tensor, gradient: Tensor, moment: Tensor, factors: Tensor) -> None:
    """Update matrices [S, M, I, O] in place. factors [S, 2] multiply the step and the weight decay."""
    rate_factor, decay = factors.T[..., None, None, None]
    shrink, step = 1 - (1 - coefficients[0]) * decay, coefficients[1] * rate_factor
    mean = moment[:, 0].view_as(value).lerp_(gradient, 1 - MOMENTUM)
    direction = gradient.lerp(mean, MOMENTUM)
    tall = value.shape[-2] > value.shape[-1]
    x = direction.mT if tall else direction
    x = x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-20)
    for a, b, c in NEWTON_SCHULZ:
        gram = x @ x.mT
        x = a * x + (b * gram + c * gram @ gram) @ x
    value.mul_(shrink).sub_((x.mT if tall else x) * (step * STEP_RMS * math.sqrt(max(value.shape[-2:]))))
