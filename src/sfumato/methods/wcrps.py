"""WCRPS (Kelen et al., 2025): a network that turns a row and noise into a weighted sample of its target.

Tensors run over S splits, M members, B rows, n samples and D targets.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from sfumato.errors import InputError
from sfumato.forecasts.bandwidths import bandwidths
from sfumato.forecasts.distributions import Samples
from sfumato.forecasts.mixtures import mixture_log_prob
from sfumato.joint import JointSamples, samples_forecast
from sfumato.methods.base import Workload
from sfumato.methods.network import NetworkMethod, Predictor
from sfumato.methods.settings import MAX_SAMPLES, NetworkSettings, within
from sfumato.scoring import sample_score
from sfumato.training import Linear, Noise, NormActivation
from sfumato.training.head import head_loss, sampling_head
from sfumato.training.layers import affine, for_members, uniform_parameter
from sfumato.training.losses import sample_loss
from sfumato.training.stack import mean_over_rows


@dataclass(frozen=True)
class WcrpsSettings(NetworkSettings):
    members: int = within(1, 1, 100)
    weighted: bool = True
    heads: int = within(1, 1, 1000)
    groups: int = within(1, 1, 100)
    noise_inputs: int = within(100, 1, 8192)
    train_draws: int = within(100, 2, 10_000)
    validation_draws: int = within(1000, 2, 100_000)
    test_draws: int = within(1000, 2, 100_000)
    crps_patience: bool = True  # a better validation CRPS also resets the patience

    def __post_init__(self) -> None:
        super().__post_init__()
        draws = max(self.train_draws, self.validation_draws, self.test_draws)
        samples = draws * self.members * self.groups * self.heads
        if samples > MAX_SAMPLES:
            raise InputError(f"these settings give {samples:,} samples a row; the limit is {MAX_SAMPLES:,}")


class WcrpsNetwork(Predictor):
    """A trunk [S, M, B, F] -> [S, M, B, H], then a sampling head."""

    def __init__(self, trunk: nn.Module, head: "SamplingHead", settings: WcrpsSettings) -> None:
        super().__init__()
        self.trunk, self.head, self.settings = trunk, head, settings

    def forward(self, x: Tensor, noise: Noise, draws: int) -> tuple[Tensor, Tensor | None]:
        """Values [S, M, B, groups, n, D], and logits [S, M, B, groups, n] if weighted."""
        values, logits = self.head(self.trunk(for_members(x, self.settings.members)), noise, draws)
        return values, logits if self.settings.weighted else None

    def loss(self, x: Tensor, y: Tensor, noise: Noise) -> Tensor:
        """The weighted CRPS of each row, for each member and group on its own.

        For values x_i with weights p = softmax(logits), it is
        sum_i p_i |x_i - y| - n / (n - 1) sum_ij p_i p_j |x_i - x_j| / 2.
        """
        settings, head, y = self.settings, self.head, for_members(y, self.settings.members)
        if head.layout == (2, 1, 1) and not head.norm.activation:  # the same, in a form that has a kernel
            parts = head.inputs(
                self.trunk(for_members(x, settings.members)), head.draw(noise, settings.train_draws)
            )
            return head_loss(*parts, head.output, head.norm, y[..., 0], settings.weighted)
        values, logits = self(x, noise, settings.train_draws)
        return sample_loss(values, y[:, :, :, None].expand(*values.shape[:4], -1), logits)

    def validate(self, x: Tensor, y: Tensor, noise: Noise) -> Tensor:
        """The stopping rule's criteria: the pooled prediction's KDE NLL, then its CRPS.

        The epoch with the best NLL gives the final weights. Training stops after more than `patience` epochs
        that improve neither criterion. With several targets, the one criterion is the energy score.
        """
        settings = self.settings

        def criteria(x: Tensor, y: Tensor, noise: Noise) -> Tensor:
            values, p = pooled(*self(x, noise, settings.validation_draws))
            scores = [kde_nll(values[..., 0], y, p)] if y.shape[-1] == 1 else []
            if settings.crps_patience or not scores:
                scores.append(sample_score(values, y, p))
            return torch.stack(scores, -1)

        samples = settings.members * settings.groups * settings.heads * settings.validation_draws
        return mean_over_rows(criteria, x, y, noise, row_size=4 * samples * y.shape[-1])

    def predict(self, x: Tensor, noise: Noise) -> Samples | JointSamples:
        values, p = pooled(*self(x, noise, self.settings.test_draws))
        return samples_forecast(values[0], None if p is None else p[0], paper_kde=True)


class SamplingHead(nn.Module):
    """Append noise to the features; Linear, LayerNorm, activation; then values and a weight logit per head.

    The concatenation is never built: [h, noise] W = h W_h + noise W_noise, and the rows of a batch share
    their draws, which leaves each row's expected loss unchanged.
    """

    def __init__(
        self,
        init: Noise,
        inputs: int,
        targets: int,
        shape: WcrpsSettings,
        activation: nn.Module | None = None,
    ) -> None:
        super().__init__()
        members, width, fan_in = shape.members, shape.width, inputs + shape.noise_inputs
        self.layout = (targets + 1, shape.groups, shape.heads)
        self.from_features = Linear(init, members, inputs, width, fan_in)
        self.from_noise = uniform_parameter(init, fan_in**-0.5, members, shape.noise_inputs, width)
        self.norm = NormActivation(init, members, width, activation)
        self.output = Linear(init, members, width, math.prod(self.layout))

    def forward(self, features: Tensor, noise: Noise, draws: int) -> tuple[Tensor, Tensor]:
        """Values [S, M, B, groups, n, D] and logits [S, M, B, groups, n], where n = heads * draws."""
        return self.transform(features, self.draw(noise, draws))

    def draw(self, noise: Noise, draws: int) -> Tensor:
        members, noise_inputs = self.from_noise.shape[1:3]
        return noise.normal(members, draws, noise_inputs)

    def inputs(self, features: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
        """h W_h [S, M, B, H] and noise W_noise [S, M, draws, H]."""
        return self.from_features(features), affine(draws, self.from_noise, None)

    def transform(self, features: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
        """The same, for noise [S, M, draws, noise inputs] that the caller has drawn."""
        out = sampling_head(*self.inputs(features, draws), self.output, self.norm)
        values, logits = out.unflatten(0, self.layout).split([self.layout[0] - 1, 1])
        order = (3, 4, 5, 1, 2, 6, 0)
        return values.permute(order).flatten(4, 5), logits.permute(order).flatten(4, 6)


def pooled(values: Tensor, logits: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """Merge members and groups at equal weight: values [S, B, all, D] and shares [S, B, all]."""
    merged = values.transpose(1, 2).flatten(2, 4)
    if logits is None:
        return merged, None
    return merged, torch.softmax(logits, -1).transpose(1, 2).flatten(2) / (values.shape[1] * values.shape[3])


def kde_nll(values: Tensor, y: Tensor, p: Tensor | None) -> Tensor:
    """At y [S, B, 1], of the adaptive KDE of values [S, B, n]. Its bandwidths ignore the shares p."""
    x = values.flatten(0, 1)
    shares = torch.full_like(x, 1 / x.shape[1]) if p is None else p.flatten(0, 1)
    return -mixture_log_prob(x, bandwidths(x), shares, y.flatten(0, 1)).view(y.shape[:2])


class Wcrps(NetworkMethod):
    """Linear, LayerNorm and GELU, then the sampling head. `NetworkMethod` has the paper's schedule.

    A variant is a subclass with other `defaults`, or another `activation`, such as this one:

    >>> import sfumato
    >>> @sfumato.register("wcrps-silu")
    ... class WcrpsSilu(Wcrps):
    ...     activation = nn.SiLU()
    """

    defaults = WcrpsSettings()
    activation: nn.Module | None = None  # None is GELU
    workload, several_targets = Workload(3), True

    def build(self, init: Noise, features: int, targets: int) -> WcrpsNetwork:
        settings = self.settings
        first = Linear(init, settings.members, features, settings.width)
        trunk = nn.Sequential(first, NormActivation(init, settings.members, settings.width, self.activation))
        return WcrpsNetwork(
            trunk, SamplingHead(init, settings.width, targets, settings, self.activation), settings
        )


class WcrpsEnsemble(Wcrps):
    defaults, workload = WcrpsSettings(members=5, validation_draws=200), Workload(12)


class Crps(Wcrps):
    defaults = WcrpsSettings(weighted=False)


class MultiHead(Wcrps):
    defaults = WcrpsSettings(heads=20, train_draws=20, validation_draws=50, crps_patience=False)
    workload = Workload(10)


class LayeredMultiHead(Wcrps):
    defaults, workload = WcrpsSettings(heads=20, groups=10, validation_draws=5, test_draws=5), Workload(150)
