"""Layers for S splits of M members each. Activations are [S, M, B, width]."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from sfumato.kernels import activations, linear, plus
from sfumato.kernels.activations import NORM_EPSILON
from sfumato.kernels.bridge import accelerated, cpu_float32
from sfumato.kernels.simd import LANES
from sfumato.training.noise import Noise, normal, uniform

_MAX_SMALL_WEIGHT = 2**17  # numbers; a larger matrix leaves the cache, where BLAS's blocking wins


def _suits_kernel(x: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    """Predictions always use it: BLAS rounds a row by its place in the batch, and the kernel does not."""
    faster = linear.HAS_REGISTERS and weight.shape[-2] * weight.shape[-1] <= _MAX_SMALL_WEIGHT
    return cpu_float32(x) and (faster or not torch.is_grad_enabled())


@accelerated(linear.affine, when=_suits_kernel)
def affine(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """x [S, M, B, I] @ weight [S, M, I, O] + bias [S, M, O]."""
    return x @ weight if bias is None else x @ weight + bias[:, :, None]


@accelerated(activations.norm_gelu)
def norm_gelu(x: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
    normed = functional.layer_norm(x, x.shape[-1:], eps=NORM_EPSILON)
    return functional.gelu(normed * gain[:, :, None] + shift[:, :, None])


@accelerated(activations.gelu_dropout)
def gelu_dropout(x: Tensor, rates: Tensor, keys: Tensor) -> Tensor:
    """GELU, then dropout at each split's rate [S]."""
    return functional.gelu(x) * dropout_mask(uniform(keys, x[0].numel()), rates[:, None]).view_as(x)


def dropout_mask(levels: Tensor, rates: Tensor) -> Tensor:
    """0 where the uniform `levels` fall below the rate, else 1 / (1 - rate)."""
    return (levels >= rates) / (1 - rates)


@accelerated(activations.draw_weights)
def draw_weights(mean: Tensor, rho: Tensor, keys: Tensor) -> Tensor:
    """A draw from N(mean, softplus(rho)^2)."""
    return mean + functional.softplus(rho) * normal(keys, mean[0].numel()).view_as(mean)


@accelerated(plus.periodic_embedding, when=lambda waves, x: cpu_float32(x) and waves.shape[-1] == LANES)
def periodic_embedding(waves: Tensor, x: Tensor) -> Tensor:
    """Each feature of x [S, B, F], followed by E mixtures of its cosines: [S, B, F, 1 + E].

    waves [S, F, 2 + E, cosines] holds frequencies, phases (both in turns) and the mixing weights.
    """
    cosines = (math.tau * (waves[:, None, :, 0] * x[..., None] + waves[:, None, :, 1])).cos()
    return torch.cat([x[..., None], torch.einsum("sbfc,sfec->sbfe", cosines, waves[:, :, 2:])], -1)


def for_members(rows: Tensor, members: int) -> Tensor:
    """Show the same rows [S, B, ...] to each member: [S, M, B, ...]."""
    return rows[:, None].expand(-1, members, *rows.shape[1:])


def uniform_parameter(init: Noise, bound: float, *shape: int) -> nn.Parameter:
    return nn.Parameter((2 * init.uniform(*shape) - 1) * bound)


class Linear(nn.Module):
    """Starts as `torch.nn.Linear` does; `fan_in` is for a layer that is one block of a wider one."""

    def __init__(
        self, init: Noise, members: int, inputs: int, outputs: int, fan_in: int | None = None
    ) -> None:
        super().__init__()
        bound = (fan_in or inputs) ** -0.5
        self.weight = uniform_parameter(init, bound, members, inputs, outputs)
        self.bias = uniform_parameter(init, bound, members, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return affine(x, self.weight, self.bias)


class NormGelu(nn.Module):
    """LayerNorm, then GELU."""

    def __init__(self, init: Noise, members: int, width: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(len(init), members, width))
        self.shift = nn.Parameter(torch.zeros(len(init), members, width))

    def forward(self, x: Tensor) -> Tensor:
        return norm_gelu(x, self.gain, self.shift)


class GaussianLinear(nn.Module):
    """One member's linear layer with independent Gaussian weights. The last input row holds the biases."""

    def __init__(self, init: Noise, inputs: int, outputs: int, start_sd: float = 0.1) -> None:
        super().__init__()
        self.mean = nn.Parameter(init.normal(1, inputs + 1, outputs) / math.sqrt(outputs))
        self.rho = nn.Parameter(torch.full_like(self.mean, math.log(math.expm1(start_sd))))

    def forward(self, x: Tensor, noise: Noise) -> Tensor:
        """All rows share one draw of the weights."""
        weights = draw_weights(self.mean, self.rho, noise.keys())
        return affine(functional.pad(x, (0, 1), value=1), weights, None)

    def divergence(self) -> Tensor:
        """KL from N(0, 1) weights, [S]."""
        sd = functional.softplus(self.rho)
        return ((self.mean.square() + sd.square() - 1) / 2 - sd.log()).sum((1, 2, 3))
