"""The sampling network of wcrps-plus."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sfumato.acceleration import accelerated
from sfumato.methods.plus.recipe import Candidate
from sfumato.methods.plus.warp import Warp
from sfumato.scoring import sample_score
from sfumato.training import Linear, Noise, Stack
from sfumato.training.compiled import compiled_on_gpu
from sfumato.training.head import sampling_head
from sfumato.training.layers import gelu_dropout
from sfumato.training.stack import mean_over_rows

COSINES, EMBEDDING = 16, 4  # per feature
SHARPNESS = 4  # multiplies the noise layer, so that gaps between modes open before the trunk overfits
STRATA = 16  # draws in each of the loss's two sets
VALIDATION_DRAWS = 64


@cache
def normal_grid(count: int, dimensions: int) -> Tensor:
    """Standard normal quantiles [count, dimensions]; each run of STRATA is stratified as in training."""
    sets = count // STRATA
    random = np.random.RandomState(0)  # its stream is frozen, so saved models keep their predictions
    ranks = random.rand(count, dimensions).argsort(0)
    ranks[:, 0] = (sets * np.arange(STRATA) + random.rand(sets, STRATA).argsort(0)).ravel()
    return torch.special.ndtri(torch.tensor((ranks + 0.5) / count))


@accelerated("plus:periodic_embedding")
def periodic_embedding(waves: Tensor, x: Tensor) -> Tensor:
    """Each feature of x [S, B, F], followed by E mixtures of its cosines: [S, B, F, 1 + E].

    waves [S, F, 2 + E, cosines] holds frequencies, phases (both in turns) and the mixing weights.
    """
    cosines = (math.tau * (waves[:, None, :, 0] * x[..., None] + waves[:, None, :, 1])).cos()
    return torch.cat([x[..., None], torch.einsum("sbfc,sfec->sbfe", cosines, waves[:, :, 2:])], -1)


@accelerated("plus:paired_loss")
@compiled_on_gpu(2, 2, 2)
def paired_loss(values: Tensor, logits: Tensor, y: Tensor) -> Tensor:
    """The CRPS, or energy score, at y [..., D] from two independent sets of values [..., 2, n, D].

    It is sum_ij p_i q_j (|x_i - y| + |x'_j - y| - |x_i - x'_j|) / 2, with p and q the softmax of each set's
    logits [..., 2, n]. No pair lies within one set, so it is unbiased however a set was stratified, and by
    the triangle inequality it is never negative, whatever the weights.
    """
    shares = logits.softmax(-1)
    errors = torch.linalg.vector_norm(values - y[..., None, None, :], dim=-1)
    gaps = torch.linalg.vector_norm(values[..., 0, :, None, :] - values[..., 1, None, :, :], dim=-1)
    pairs = shares[..., 0, :, None] * shares[..., 1, None, :]
    return ((shares * errors).sum((-2, -1)) - (pairs * gaps).sum((-2, -1))) / 2


class PlusNetwork(Stack):
    """A sample is location(x) + scale(x) * (z + g(x, z)) for standard normal z, and has a weight logit.

    Each entry of the stack is one candidate on one fold.
    """

    rates: Tensor
    factors: Tensor
    gate: Tensor
    linear: Tensor
    sparsity: Tensor

    def __init__(
        self,
        init: Noise,
        candidates: Sequence[Candidate],
        features: int,
        targets: int,
        widths: Sequence[int],
        muon: bool,
        indicators: int = 0,
    ) -> None:
        """The last of the features are `indicators` of two values, which need no embedding."""
        super().__init__()
        self.targets, self.muon, self.numeric = targets, muon, features - indicators
        self.indicator_scale = nn.Parameter(torch.ones(len(init), 1, indicators)) if indicators else None
        *widths, self.head_width = widths
        table = torch.tensor(candidates, dtype=torch.float32)
        frequencies, rates, factors = table[:, 0], table[:, 1], table[:, 2:4]
        waves = (2 * init.uniform(self.numeric, 2 + EMBEDDING, COSINES) - 1) * COSINES**-0.5
        waves[:, :, 0] = init.normal(self.numeric, COSINES) * frequencies[:, None, None]
        waves[:, :, 1] = init.uniform(self.numeric, COSINES)
        self.waves = nn.Parameter(waves)
        gate = torch.ones(len(init), 1, self.numeric, 1 + EMBEDDING)
        gate[frequencies == 0, :, :, 1:] = 0
        self.register_buffer("gate", gate)
        self.register_buffer("rates", rates.contiguous())
        self.register_buffer("factors", factors.contiguous())
        self.register_buffer("linear", table[:, 4].contiguous())
        self.register_buffer("sparsity", table[:, 5].contiguous())
        self.feature_warp, self.target_warp = Warp(len(init), features), Warp(len(init), targets)
        self.slopes = nn.Parameter(torch.zeros(len(init), features, targets))
        self.input_scale = nn.Parameter(torch.ones_like(gate))
        sizes = [self.numeric * (1 + EMBEDDING) + indicators, *widths]
        self.hidden = nn.ModuleList(Linear(init, 1, *pair) for pair in zip(sizes, widths, strict=False))
        self.to_head = Linear(init, 1, widths[-1], self.head_width + 2 * targets)
        self.from_noise = Linear(init, 1, targets, self.head_width)
        self.output = Linear(init, 1, self.head_width, targets + 1, fan_in=self.head_width * SHARPNESS**4)

    def muon_matrices(self) -> list[tuple[Tensor, Tensor]]:
        return [(layer.get_parameter("weight"), self.factors) for layer in self.hidden] if self.muon else []

    def inputs(self, x: Tensor) -> Tensor:
        """Standardised features [S, B, F] as the other methods take them: warped, then softly clipped."""
        x = self.feature_warp(x)
        return x / (1 + (x / 3).square()).sqrt()

    def forward(self, x: Tensor, z: Tensor, noise: Noise | None = None) -> tuple[Tensor, Tensor]:
        """Values [S, B, K, D] and logits [S, B, K] for draws z [S, K, D]. With `noise`, dropout is on."""
        embedded = periodic_embedding(self.waves, x[..., : self.numeric])
        hidden = (embedded * (self.input_scale * self.gate)).flatten(2)[:, None]
        if self.indicator_scale is not None:
            hidden = torch.cat([hidden, (x[..., self.numeric :] * self.indicator_scale)[:, None]], -1)
        for layer in self.hidden:
            hidden = layer(hidden)
            hidden = (
                functional.gelu(hidden) if noise is None else gelu_dropout(hidden, self.rates, noise.keys())
            )
        rows, location, scale = self.to_head(hidden).split([self.head_width, self.targets, self.targets], -1)
        draws = self.from_noise(z[:, None]) * SHARPNESS
        out = sampling_head(rows, draws, self.output).squeeze(2)
        shape, logits = out.split([self.targets, 1])
        spread = functional.softplus(scale).transpose(1, 2)
        centre = location.squeeze(1).baddbmm(x, self.slopes * self.linear[:, None, None])[:, :, None]
        return torch.addcmul(centre, spread, shape.movedim(0, -1) + z[:, None]), logits.squeeze(0)

    def loss(self, x: Tensor, y: Tensor, noise: Noise) -> Tensor:
        levels = noise.uniform(2, STRATA, self.targets)
        levels[..., 0] = (levels[..., 0] + torch.arange(STRATA, device=x.device)) / STRATA
        z = torch.special.ndtri(levels.clamp(1e-6, 1 - 1e-6)).flatten(1, 2)
        values, logits = self(x, z, noise)
        sizes = torch.linalg.vector_norm(self.input_scale, dim=-1).sum(-1)
        if self.indicator_scale is not None:
            sizes = sizes + self.indicator_scale.abs().sum(-1)
        penalty = self.sparsity[:, None] * sizes
        return paired_loss(values.unflatten(2, (2, -1)), logits.unflatten(2, (2, -1)), y) + penalty

    def on_grid(self, x: Tensor, draws: int, grid: int = 0) -> tuple[Tensor, Tensor]:
        """Values [S, B, draws, D] and shares [S, B, draws] at evenly spread noise.

        With a finer `grid`, the networks take its parts in turn.
        """
        parts = normal_grid(grid or draws, self.targets).to(x).view(-1, draws, self.targets)
        values, logits = self(x, parts[torch.arange(len(x), device=x.device) % len(parts)])
        # The network learnt its weights within sets of STRATA; one softmax over more would shift them.
        return values, logits.unflatten(-1, (-1, STRATA)).softmax(-1).flatten(-2) * (STRATA / draws)

    def validate(self, x: Tensor, y: Tensor, noise: Noise) -> Tensor:
        def score(x: Tensor, y: Tensor, noise: Noise) -> Tensor:
            values, shares = self.on_grid(x, VALIDATION_DRAWS)
            return sample_score(values, y, shares)[..., None]

        return mean_over_rows(score, x, y, noise, row_size=self.head_width * VALIDATION_DRAWS)
