"""AdamW for a stack. Unlike PyTorch's, it clips each split's gradient on its own and can drop splits."""

import numpy as np
import torch
from torch import Tensor

from sfumato.acceleration import accelerated

EPSILON = 1e-8


def start_moments(values: list[Tensor]) -> list[Tensor]:
    """For each parameter, its gradient's running mean and mean square: [S, 2, size]."""
    return [value.new_zeros(len(value), 2, value[0].numel()) for value in values]


def step_coefficients(
    steps: np.ndarray, rates: np.ndarray, decay: float, betas: tuple[float, float]
) -> np.ndarray:
    """The numbers that `adamw_step` needs, one row for each step (counted from 1) and its learning rate."""
    columns = 1 - rates * decay, rates / (1 - betas[0] ** steps), (1 - betas[1] ** steps) ** -0.5
    return np.stack(np.broadcast_arrays(*columns, 1 - betas[0], 1 - betas[1]), 1)


@accelerated("adamw:adamw_step")
def adamw_step(
    coefficients: Tensor,
    values: list[Tensor],
    gradients: list[Tensor],
    moments: list[Tensor],
    clip: float | None,
) -> None:
    """Update `values` and `moments` in place, after limiting each split's gradient norm to `clip`."""
    shrink, step, unbias, gain1, gain2 = coefficients
    slopes = [gradient.reshape(len(gradient), -1) for gradient in gradients]
    if clip is not None:
        norms = torch.linalg.vector_norm(torch.cat(slopes, 1), dim=1, keepdim=True)
        scales = (clip / (norms + 1e-6)).clamp_max(1)
        slopes = [slope * scales for slope in slopes]
    for value, slope, moment in zip(values, slopes, moments, strict=True):
        mean, square = moment[:, 0].lerp_(slope, gain1), moment[:, 1].lerp_(slope.square(), gain2)
        value.mul_(shrink).sub_((mean * step / (square.sqrt() * unbias + EPSILON)).view_as(value))
