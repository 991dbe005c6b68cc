"""Deep ensembles (Lakshminarayanan et al., 2017), as the paper runs them."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from sfumato.forecasts.distributions import GaussianMixture
from sfumato.forecasts.mixtures import joint_gaussian_log_prob
from sfumato.joint import JointGaussianMixture, mixture_forecast
from sfumato.methods.base import Workload
from sfumato.methods.mdn import GRADIENT_CLIP, mixture_nll, mixture_outputs, mixture_parameters
from sfumato.methods.network import NetworkMethod, Predictor
from sfumato.methods.settings import NetworkSettings, within
from sfumato.training import Linear, Noise
from sfumato.training.layers import for_members
from sfumato.training.stack import mean_over_rows


@dataclass(frozen=True)
class EnsembleSettings(NetworkSettings):
    members: int = within(5, 1, 100)


def matched_gaussian(means: Tensor, factors: Tensor) -> tuple[Tensor, Tensor]:
    """Mean and Cholesky factor of an equal mixture: means [..., M, D], factors [..., M, D, D]."""
    mean = means.mean(-2)
    deviations = (means - mean[..., None, :])[..., None]
    covariance = (
        (factors[..., None, :] * factors[..., None, :, :]).sum(-1) + deviations * deviations.mT
    ).mean(-3)
    return mean, covariance.sqrt() if mean.shape[-1] == 1 else torch.linalg.cholesky_ex(covariance).L


class GaussianEnsemble(Predictor):
    """Each member is a mixture of one component."""

    def __init__(self, init: Noise, members: int, features: int, width: int, targets: int) -> None:
        super().__init__()
        self.members, self.width, self.targets = members, width, targets
        self.body = nn.Sequential(
            Linear(init, members, features, width),
            nn.ReLU(),
            Linear(init, members, width, width),
            nn.ReLU(),
            Linear(init, members, width, mixture_outputs(targets)),
        )

    def loss(self, x: Tensor, y: Tensor, noise: Noise) -> Tensor:
        return mixture_nll(self.body(for_members(x, self.members)), for_members(y, self.members))

    def validate(self, x: Tensor, y: Tensor, noise: Noise) -> Tensor:
        def nll(x: Tensor, y: Tensor, noise: Noise) -> Tensor:
            return -joint_gaussian_log_prob(*self._pooled(x), y)[..., None]

        return mean_over_rows(nll, x, y, noise, row_size=2 * self.members * self.width)

    def predict(self, x: Tensor, noise: Noise) -> GaussianMixture | JointGaussianMixture:
        mean, factor = self._pooled(x)
        return mixture_forecast(mean[0, :, None], factor[0, :, None], None)

    def _pooled(self, x: Tensor) -> tuple[Tensor, Tensor]:
        raw = self.body(for_members(x, self.members)).transpose(1, 2).double()
        means, factors, _ = mixture_parameters(raw, self.targets)
        return matched_gaussian(means.squeeze(3), factors.squeeze(3))


class Ensembles(NetworkMethod):
    defaults, workload, clip, several_targets = EnsembleSettings(), Workload(0.6), GRADIENT_CLIP, True

    def build(self, init: Noise, features: int, targets: int) -> GaussianEnsemble:
        return GaussianEnsemble(init, self.settings.members, features, self.settings.width, targets)
