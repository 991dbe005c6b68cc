"""The paper's sampling networks: crps, wcrps, its ensemble, and the multi-head forms."""

import torch
from torch import Tensor, nn

from sfumato.density import bandwidths
from sfumato.distributions import Samples
from sfumato.joint import JointSamples
from sfumato.methods.network import NetworkMethod, Predictor
from sfumato.methods.settings import SamplingSettings
from sfumato.mixtures import mixture_log_prob
from sfumato.scoring import crps_terms, energy_terms
from sfumato.training import Linear, Noise, NormGelu
from sfumato.training.head import SamplingHead, pool
from sfumato.training.layers import for_members
from sfumato.training.losses import sample_loss
from sfumato.training.stack import mean_over_rows


class SamplingNetwork(Predictor):
    """A trunk [S, M, B, F] -> [S, M, B, H], then a sampling head."""

    def __init__(self, trunk: nn.Module, head: SamplingHead, settings: SamplingSettings) -> None:
        super().__init__()
        self.trunk, self.head, self.settings = trunk, head, settings

    def forward(self, x: Tensor, noise: Noise, draws: int) -> tuple[Tensor, Tensor | None]:
        """Values [S, M, B, groups, n, D], and logits [S, M, B, groups, n] if weighted."""
        values, logits = self.head(self.trunk(for_members(x, self.settings.members)), noise, draws)
        return values, logits if self.settings.weighted else None

    def loss(self, x: Tensor, y: Tensor, noise: Noise) -> Tensor:
        values, logits = self(x, noise, self.settings.train_draws)
        return sample_loss(values, y[:, None, :, None].expand(*values.shape[:4], -1), logits)

    def validate(self, x: Tensor, y: Tensor, noise: Noise) -> Tensor:
        settings = self.settings
        samples = settings.members * settings.groups * settings.heads * settings.validation_draws
        return mean_over_rows(self._criteria, x, y, noise, row_size=4 * samples * y.shape[-1])

    def predict(self, x: Tensor, noise: Noise) -> Samples | JointSamples:
        values, shares = pool(*self(x, noise, self.settings.test_draws))
        return as_distribution(values[0], None if shares is None else shares[0], paper_kde=True)

    def _criteria(self, x: Tensor, y: Tensor, noise: Noise) -> Tensor:
        """Per row of the pooled prediction: KDE NLL, then CRPS. For several targets, the energy score."""
        pooled, shares = pool(*self(x, noise, self.settings.validation_draws))
        values, targets = pooled.flatten(0, 1), y.flatten(0, 1)
        p = None if shares is None else shares.flatten(0, 1)
        if y.shape[-1] > 1:
            accuracy, spread = energy_terms(values, targets, p)
            return (accuracy - spread / 2).view(*x.shape[:2], 1)
        values = values.squeeze(-1)
        weights = torch.full_like(values, 1 / values.shape[1]) if p is None else p
        criteria = [-mixture_log_prob(values, bandwidths(values), weights, targets)[:, 0]]
        if self.settings.crps_patience:
            accuracy, spread = crps_terms(values, targets[:, 0], p)
            criteria.append(accuracy - spread / 2)
        return torch.stack(criteria, -1).unflatten(0, x.shape[:2])


def as_distribution(values: Tensor, shares: Tensor | None, paper_kde: bool = False) -> Samples | JointSamples:
    """Of values [B, n, D]."""
    if values.shape[-1] == 1:
        return Samples(values[..., 0], shares, paper_kde)
    return JointSamples(values, shares, paper_kde)


class Sampling(NetworkMethod):
    def build(self, init: Noise, features: int, targets: int) -> SamplingNetwork:
        settings = self.settings
        members, width = settings.members, settings.width
        trunk = nn.Sequential(Linear(init, members, features, width), NormGelu(init, members, width))
        head = SamplingHead(
            init, members, width, settings.noise_inputs, width, targets, settings.heads, settings.groups
        )
        return SamplingNetwork(trunk, head, settings)
