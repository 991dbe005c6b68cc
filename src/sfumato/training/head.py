"""The part of a sampling network that turns features and noise into weighted samples."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sfumato.kernels import head as kernels
from sfumato.kernels.activations import NORM_EPSILON
from sfumato.kernels.bridge import accelerated
from sfumato.training.compiled import compiled_on_gpu
from sfumato.training.layers import Linear, NormGelu, affine, norm_gelu, uniform_parameter
from sfumato.training.noise import Noise

MAX_ACTIVATIONS = 2**26  # rows x draws x width at a time: 256 MB
_MAX_FUSED_OUTPUTS = 4  # each pair repeats the hidden layer; beyond this, storing it costs less


def sampling_head(
    rows: Tensor, draws: Tensor, weight: Tensor, bias: Tensor, gain: Tensor | None, shift: Tensor | None
) -> Tensor:
    """GELU(LayerNorm(row + draw)) @ weight + bias for rows [S, M, B, H] and draws [S, M, K, H].

    Returns [O, S, M, B, K]. Without gain and shift there is no LayerNorm.
    """
    outputs = weight.shape[-1]
    if outputs == 2:
        return _two_outputs(rows, draws, weight, bias, gain, shift)
    if outputs <= _MAX_FUSED_OUTPUTS:
        weights, biases = (functional.pad(part, (0, outputs % 2)).split(2, -1) for part in (weight, bias))
        pairs = [_two_outputs(rows, draws, w, b, gain, shift) for w, b in zip(weights, biases, strict=True)]
        return torch.cat(pairs)[:outputs]
    summed = (rows[:, :, :, None] + draws[:, :, None]).flatten(2, 3)
    hidden = functional.gelu(summed) if gain is None or shift is None else norm_gelu(summed, gain, shift)
    return affine(hidden, weight, bias).unflatten(2, (rows.shape[2], -1)).movedim(-1, 0)


@accelerated(kernels.sampling_head)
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


class SamplingHead(nn.Module):
    """Append noise to the features; Linear, LayerNorm, GELU; then values and a weight logit per head.

    The concatenation is never built: [h, noise] W = h W_h + noise W_noise, and the rows of a batch share
    their draws, which leaves each row's expected loss unchanged.
    """

    def __init__(
        self,
        init: Noise,
        members: int,
        inputs: int,
        noise_inputs: int,
        width: int,
        targets: int = 1,
        heads: int = 1,
        groups: int = 1,
    ) -> None:
        super().__init__()
        fan_in = inputs + noise_inputs
        self.layout = (targets + 1, groups, heads)
        self.from_features = Linear(init, members, inputs, width, fan_in)
        self.from_noise = uniform_parameter(init, fan_in**-0.5, members, noise_inputs, width)
        self.norm = NormGelu(init, members, width)
        self.output = Linear(init, members, width, (targets + 1) * groups * heads)

    def forward(self, features: Tensor, noise: Noise, draws: int) -> tuple[Tensor, Tensor]:
        """Values [S, M, B, groups, n, D] and logits [S, M, B, groups, n], where n = heads * draws."""
        members, noise_inputs = self.from_noise.shape[1:3]
        return self.transform(features, noise.normal(members, draws, noise_inputs))

    def transform(self, features: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
        """The same, for noise [S, M, draws, noise inputs] that the caller has drawn."""
        shifts = affine(draws, self.from_noise, None)
        output, norm = self.output, self.norm
        out = sampling_head(
            self.from_features(features), shifts, output.weight, output.bias, norm.gain, norm.shift
        )
        values, logits = out.unflatten(0, self.layout).split([self.layout[0] - 1, 1])
        order = (3, 4, 5, 1, 2, 6, 0)
        return values.permute(order).flatten(4, 5), logits.permute(order).flatten(4, 6)


def pool(values: Tensor, logits: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """Merge members and groups at equal weight: values [S, B, all, D] and shares [S, B, all]."""
    pooled = values.transpose(1, 2).flatten(2, 4)
    if logits is None:
        return pooled, None
    return pooled, torch.softmax(logits, -1).transpose(1, 2).flatten(2) / (values.shape[1] * values.shape[3])
