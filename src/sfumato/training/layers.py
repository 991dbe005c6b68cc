"""Layers for S splits of M members each. Activations are [S, M, B, width]."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sfumato.acceleration import accelerated
from sfumato.training.noise import Noise, uniform

NORM_EPSILON = 1e-5


@accelerated("linear:affine")
def affine(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """x [S, M, B, I] @ weight [S, M, I, O] + bias [S, M, O]."""
    return x @ weight if bias is None else x @ weight + bias[:, :, None]


def layer_norm(x: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], eps=NORM_EPSILON) * gain[:, :, None] + shift[:, :, None]


@accelerated("activations:norm_gelu")
def norm_gelu(x: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
    return functional.gelu(layer_norm(x, gain, shift))


@accelerated("activations:gelu_dropout")
def gelu_dropout(x: Tensor, rates: Tensor, keys: Tensor) -> Tensor:
    """GELU, then dropout at each split's rate [S]."""
    return functional.gelu(x) * dropout_mask(uniform(keys, x[0].numel()), rates[:, None]).view_as(x)


def dropout_mask(levels: Tensor, rates: Tensor) -> Tensor:
    """0 where the uniform `levels` fall below the rate, else 1 / (1 - rate)."""
    return (levels >= rates) / (1 - rates)


def for_members(rows: Tensor, members: int) -> Tensor:
    """Show the same rows [S, B, ...] to each member: [S, M, B, ...]."""
    return rows[:, None].expand(-1, members, *rows.shape[1:])


def uniform_parameter(init: Noise, bound: float, *shape: int) -> nn.Parameter:
    return nn.Parameter((2 * init.uniform(*shape) - 1) * bound)


class Linear(nn.Module):
    """x @ weight + bias, from [S, M, B, inputs] to [S, M, B, outputs]. It starts as `torch.nn.Linear` does.

    `fan_in` is for a layer that is one block of a wider one.

    >>> Linear(Noise.seeded([0, 1], "example"), 5, 3, 8)(torch.ones(2, 5, 10, 3)).shape
    torch.Size([2, 5, 10, 8])
    """

    def __init__(
        self, init: Noise, members: int, inputs: int, outputs: int, fan_in: int | None = None
    ) -> None:
        super().__init__()
        bound = (fan_in or inputs) ** -0.5
        self.weight = uniform_parameter(init, bound, members, inputs, outputs)
        self.bias = uniform_parameter(init, bound, members, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return affine(x, self.weight, self.bias)


class NormActivation(nn.Module):
    """LayerNorm, then an activation: by default GELU, which has a kernel."""

    def __init__(self, init: Noise, members: int, width: int, activation: nn.Module | None = None) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(len(init), members, width))
        self.shift = nn.Parameter(torch.zeros(len(init), members, width))
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        if self.activation is None:
            return norm_gelu(x, self.gain, self.shift)
        return self.activation(layer_norm(x, self.gain, self.shift))
