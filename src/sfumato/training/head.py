"""The last layers of a sampling network, for every pair of a row and a draw of noise."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.functional import pad

from sfumato.acceleration import accelerated
from sfumato.training.compiled import compiled_on_gpu
from sfumato.training.layers import NORM_EPSILON, Linear, NormActivation
from sfumato.training.losses import sample_loss

MAX_ACTIVATIONS = 2**26  # rows x draws x width at a time: 256 MB
_MAX_FUSED_OUTPUTS = 4  # each pair repeats the hidden layer; beyond this, storing it costs less


def sampling_head(rows: Tensor, draws: Tensor, output: Linear, norm: NormActivation | None = None) -> Tensor:
    """output(norm(row + draw)) [O, S, M, B, K] for rows [S, M, B, H] and draws [S, M, K, H].

    Without `norm`, GELU stands in its place.
    """
    outputs = output.weight.shape[-1]
    if outputs > _MAX_FUSED_OUTPUTS or (norm and norm.activation):
        hidden = (norm or functional.gelu)((rows[:, :, :, None] + draws[:, :, None]).flatten(2, 3))
        return output(hidden).unflatten(2, (rows.shape[2], -1)).movedim(-1, 0)
    units = (norm.gain, norm.shift) if norm else (None, None)
    if outputs == 2:
        return _two_outputs(rows, draws, output.weight, output.bias, *units)
    weights, biases = (pad(part, (0, outputs % 2)).split(2, -1) for part in (output.weight, output.bias))
    pairs = [_two_outputs(rows, draws, *pair, *units) for pair in zip(weights, biases, strict=True)]
    return torch.cat(pairs)[:outputs]


def head_loss(
    rows: Tensor, draws: Tensor, output: Linear, norm: NormActivation, y: Tensor, weighted: bool
) -> Tensor:
    """`sample_loss` at y [S, M, B], summed over the rows, of a GELU head with one value and logit."""
    return _head_loss(rows, draws, output.weight, output.bias, norm.gain, norm.shift, y, weighted)


@accelerated("head:head_loss")
def _head_loss(*args: Any) -> Tensor:
    *layers, y, weighted = args
    values, logits = _two_outputs(*layers)
    return sample_loss(values[..., None], y[..., None], logits if weighted else None).sum(-1)


@accelerated("head:sampling_head")
def _two_outputs(
    rows: Tensor, draws: Tensor, weight: Tensor, bias: Tensor, gain: Tensor | None, shift: Tensor | None
) -> Tensor:
    """A few rows at a time, which bounds the memory where no compiler fuses the work."""
    shared = [part.flatten(0, 1) for part in (draws, weight, bias, gain, shift) if part is not None]
    parts = rows.flatten(0, 1).split(max(1, MAX_ACTIVATIONS // draws.numel()), 1)
    return torch.cat([_of_networks(part, *shared) for part in parts], 2).unflatten(1, rows.shape[:2])


@compiled_on_gpu(2, 2, 1, 1, 1, 1)
def _of_networks(rows: Tensor, draws: Tensor, weight: Tensor, bias: Tensor, *norm: Tensor) -> Tensor:
    """[2, N, B, K] for N networks, as one reduction over the width: a compiler need not store B x K x H."""
    if not norm:
        summed = rows[:, :, None] + draws[:, None]
    else:
        rows, draws = rows - rows.mean(-1, keepdim=True), draws - draws.mean(-1, keepdim=True)
        squares = rows.square().sum(-1)[..., None] + draws.square().sum(-1)[:, None] + 2 * rows @ draws.mT
        inverse_sd = (squares / rows.shape[-1] + NORM_EPSILON).rsqrt()
        gain, shift = (part[:, None, None] for part in norm)
        summed = (rows[:, :, None] + draws[:, None]) * inverse_sd[..., None] * gain + shift
    outputs = (functional.gelu(summed) * weight.movedim(-1, 0)[:, :, None, None]).sum(-1)
    return outputs + bias.T[..., None, None]
