"""Mixture density networks, with point weights or Gaussian ones."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from sfumato.distributions import GaussianMixture
from sfumato.joint import JointGaussianMixture
from sfumato.methods.network import NetworkMethod, Predictor
from sfumato.methods.settings import BayesianMixtureSettings
from sfumato.training import Linear, Noise, NormGelu
from sfumato.training.layers import GaussianLinear
from sfumato.training.losses import mixture_nll, mixture_outputs, mixture_parameters
from sfumato.training.stack import mean_over_rows

WORST_NLL = 20.0  # of one training row
GRADIENT_CLIP = 10.0


class MixtureNetwork(Predictor):
    """`body` maps [S, 1, B, F] to the raw outputs of a mixture. Passes of a random body are averaged."""

    validation_passes = test_passes = 1

    def __init__(self, body: nn.Module, components: int, targets: int) -> None:
        super().__init__()
        self.body, self.components, self.targets = body, components, targets

    def forward(self, x: Tensor, noise: Noise) -> Tensor:
        """Raw outputs [S, 1, B, outputs]."""
        return self.body(x[:, None])

    def loss(self, x: Tensor, y: Tensor, noise: Noise) -> Tensor:
        return mixture_nll(self(x, noise), y[:, None]).clamp_max(WORST_NLL)

    def validate(self, x: Tensor, y: Tensor, noise: Noise) -> Tensor:
        def nll(x: Tensor, y: Tensor, noise: Noise) -> Tensor:
            passes = [mixture_nll(self(x, noise), y[:, None])[:, 0] for _ in range(self.validation_passes)]
            return math.log(len(passes)) - (-torch.stack(passes, -1).double()).logsumexp(-1, keepdim=True)

        return mean_over_rows(nll, x, y, noise, row_size=self.components * mixture_outputs(self.targets))

    def predict(self, x: Tensor, noise: Noise) -> GaussianMixture | JointGaussianMixture:
        # In float64, as PyTorch rounds the numbers at the end of a batch differently from the rest.
        raws = (self(x, noise)[0, 0].double() for _ in range(self.test_passes))
        passes = [mixture_parameters(raw, self.targets) for raw in raws]
        means, factors, log_weights = (torch.cat(parts, 1) for parts in zip(*passes, strict=True))
        return as_mixture(means.float(), factors.float(), log_weights.exp().float())


class BayesianMixtureNetwork(MixtureNetwork):
    body: nn.ModuleList

    def __init__(self, init: Noise, features: int, targets: int, settings: BayesianMixtureSettings) -> None:
        sizes = features, settings.width, settings.width, settings.components * mixture_outputs(targets)
        body = nn.ModuleList(GaussianLinear(init, inputs, outputs) for inputs, outputs in pairwise(sizes))
        super().__init__(body, settings.components, targets)
        self.validation_passes, self.test_passes = settings.validation_draws, settings.test_draws
        self.kl_coefficient = settings.kl_coefficient

    def forward(self, x: Tensor, noise: Noise) -> Tensor:
        first, second, output = self.body
        return output(second(first(x[:, None], noise).relu(), noise).relu(), noise)

    def loss(self, x: Tensor, y: Tensor, noise: Noise) -> Tensor:
        """Each row's NLL, plus `kl_coefficient` times the weights' divergence from their prior."""
        nll = super().loss(x, y, noise)
        if not self.kl_coefficient:
            return nll
        divergences = [layer.divergence() for layer in self.modules() if isinstance(layer, GaussianLinear)]
        return nll + self.kl_coefficient * torch.stack(divergences).sum(0)[:, None, None]


def as_mixture(
    means: Tensor, factors: Tensor, weights: Tensor | None
) -> GaussianMixture | JointGaussianMixture:
    """Of means [B, K, D] and Cholesky factors [B, K, D, D]."""
    if means.shape[-1] == 1:
        return GaussianMixture(means[..., 0].contiguous(), factors[..., 0, 0], weights)
    return JointGaussianMixture(means, factors, weights)


class Mdn(NetworkMethod):
    clip = GRADIENT_CLIP

    def build(self, init: Noise, features: int, targets: int) -> MixtureNetwork:
        width, components = self.settings.width, self.settings.components
        body = nn.Sequential(
            Linear(init, 1, features, width),
            NormGelu(init, 1, width),
            Linear(init, 1, width, width),
            NormGelu(init, 1, width),
            Linear(init, 1, width, components * mixture_outputs(targets)),
        )
        return MixtureNetwork(body, components, targets)


class MdnBnn(NetworkMethod):
    clip = GRADIENT_CLIP

    def build(self, init: Noise, features: int, targets: int) -> MixtureNetwork:
        return BayesianMixtureNetwork(init, features, targets, self.settings)
