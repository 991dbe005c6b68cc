"""Mixture density networks, with point weights or Gaussian ones."""

import math
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from sfumato.acceleration import accelerated
from sfumato.forecasts.distributions import GaussianMixture
from sfumato.forecasts.mixtures import joint_gaussian_log_prob
from sfumato.joint import JointGaussianMixture, mixture_forecast
from sfumato.methods.base import Workload
from sfumato.methods.network import NetworkMethod, Predictor
from sfumato.methods.settings import NetworkSettings, within
from sfumato.training import Linear, Noise, NormActivation
from sfumato.training.layers import affine
from sfumato.training.noise import normal
from sfumato.training.stack import mean_over_rows

WORST_NLL = 20.0  # of one training row
GRADIENT_CLIP = 10.0
CLAMP = 15.0  # of a mixture's raw sd from below, and of its logits from both sides


@dataclass(frozen=True)
class MixtureSettings(NetworkSettings):
    components: int = within(100, 1, 1000)


@dataclass(frozen=True)
class BayesianMixtureSettings(MixtureSettings):
    kl_coefficient: float = within(0.0, 0, 1e6)
    validation_draws: int = within(20, 1, 1000)
    test_draws: int = within(100, 1, 1000)


def mixture_outputs(targets: int) -> int:
    """Network outputs per component: means, sds, a logit, and the factor's entries below its diagonal."""
    return 2 * targets + 1 + targets * (targets - 1) // 2


def mixture_parameters(raw: Tensor, targets: int) -> tuple[Tensor, Tensor, Tensor]:
    """Means [..., K, D], Cholesky factors [..., K, D, D] and log weights [..., K] from raw outputs."""
    per_component = raw.unflatten(-1, (mixture_outputs(targets), -1)).mT
    means, sds, logits, below = per_component.tensor_split([targets, 2 * targets, 2 * targets + 1], -1)
    diagonal = functional.softplus(sds.clamp_min(-CLAMP))
    rows = [
        torch.cat([below[..., i * (i - 1) // 2 : i * (i + 1) // 2], diagonal[..., i : i + 1]], -1)
        for i in range(targets)
    ]
    factors = torch.stack([functional.pad(row, (0, targets - row.shape[-1])) for row in rows], -2)
    return means, factors, logits.squeeze(-1).clamp(-CLAMP, CLAMP).log_softmax(-1)


@accelerated("losses:mixture_nll")
def mixture_nll(raw: Tensor, y: Tensor) -> Tensor:
    """The negative log likelihood of y [..., D] under the Gaussian mixture that `raw` describes."""
    means, factors, log_weights = mixture_parameters(raw, y.shape[-1])
    return -(log_weights + joint_gaussian_log_prob(means, factors, y[..., None, :])).logsumexp(-1)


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
        return mixture_forecast(means.float(), factors.float(), log_weights.exp().float())


@accelerated("activations:draw_weights")
def draw_weights(mean: Tensor, rho: Tensor, keys: Tensor) -> Tensor:
    """A draw from N(mean, softplus(rho)^2)."""
    return mean + functional.softplus(rho) * normal(keys, mean[0].numel()).view_as(mean)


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


class Mdn(NetworkMethod):
    defaults, workload, clip, several_targets = MixtureSettings(), Workload(1.5), GRADIENT_CLIP, True

    def build(self, init: Noise, features: int, targets: int) -> MixtureNetwork:
        width, components = self.settings.width, self.settings.components
        body = nn.Sequential(
            Linear(init, 1, features, width),
            NormActivation(init, 1, width),
            Linear(init, 1, width, width),
            NormActivation(init, 1, width),
            Linear(init, 1, width, components * mixture_outputs(targets)),
        )
        return MixtureNetwork(body, components, targets)


class MdnBnn(Mdn):
    defaults, workload = BayesianMixtureSettings(), Workload(4)

    def build(self, init: Noise, features: int, targets: int) -> MixtureNetwork:
        return BayesianMixtureNetwork(init, features, targets, self.settings)
