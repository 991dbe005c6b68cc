"""The five models of a picture's rows. An input is a row's features, and its target a histogram of columns.

Columns lie in [-1, 1]. Every model starts as the flat picture, with its heads or components side by side.
"""

import math
from dataclasses import replace
from typing import cast

import torch
from torch import Tensor, nn

from sfumato.benchmarks.experiments.fitting import hidden_layers
from sfumato.benchmarks.experiments.repeated import bin_centres, histogram_distances, mean_sample_loss
from sfumato.forecasts.distributions import GaussianMixture
from sfumato.methods.mdn import MixtureNetwork, mixture_nll, mixture_outputs
from sfumato.methods.wcrps import SamplingHead, WcrpsNetwork, WcrpsSettings, pooled
from sfumato.training import Linear, Noise

SAMPLERS = {
    "simple": WcrpsSettings(noise_inputs=1, train_draws=100, weighted=False),
    "weighted": WcrpsSettings(noise_inputs=1, train_draws=100),
    "mh": WcrpsSettings(noise_inputs=1, train_draws=20, heads=50),
    "lmh": WcrpsSettings(noise_inputs=1, train_draws=10, heads=50, groups=5),
}
MODELS = ("mdn", *SAMPLERS)
COMPONENTS = 100
NLL_DRAWS = 125  # of a row's draws, in each of the MDN's steps
SAMPLES_PER_PIXEL = 100  # in each group, behind a panel
NOISE_GAIN = 15.0  # lets one noise input count beside a hundred features
VALUE_GAIN = 0.1  # small moves keep neighbouring heads from tearing apart


def build(name: str, init: Noise, features: int, width: int) -> "RowMixture | RowSampler":
    """All five have the same trunk, then one hidden layer of their own."""
    trunk = hidden_layers(init, features, width, width)
    return RowMixture(init, trunk, width) if name == "mdn" else RowSampler(init, trunk, width, SAMPLERS[name])


def strata(noise: Noise, count: int, like: Tensor) -> Tensor:
    """One uniform draw from each of `count` equal parts of [-1, 1]."""
    return bin_centres(count, like) + (2 * noise.uniform(count)[0] - 1) / count


class RowSampler(WcrpsNetwork):
    def __init__(self, init: Noise, trunk: nn.Module, width: int, shape: WcrpsSettings) -> None:
        head = SamplingHead(init, width, 1, replace(shape, width=width))
        head.from_noise.detach().mul_(NOISE_GAIN)
        for value in head.output.parameters():
            nn.init.zeros_(value)
        super().__init__(trunk, head, shape)

    def forward(self, x: Tensor, noise: Noise, draws: int) -> tuple[Tensor, Tensor | None]:
        """The noise sweeps each head across its own part of the row, and the network corrects that."""
        groups, heads = self.settings.groups, self.settings.heads
        levels = strata(noise, draws, x)
        moves, logits = self.head.transform(self.trunk(x[:, None]), levels.view(1, 1, draws, 1))
        places = (bin_centres(heads, x)[:, None] + levels / heads).view(-1, 1)
        # Groups are staggered, so that their seams differ; less so towards the frame, which they share.
        starts = places + bin_centres(groups, x).view(-1, 1, 1) * (1 - places**4) / heads
        return starts + moves * (VALUE_GAIN / heads), logits if self.settings.weighted else None

    def loss(self, x: Tensor, y: Tensor, noise: Noise) -> Tensor:
        values, logits = self(x, noise, self.settings.train_draws)
        distances = histogram_distances(values.flatten(3)[:, 0], y).view(values.shape[:-1])
        return mean_sample_loss(values, distances, logits, stratified=True)

    def histograms(self, x: Tensor, noise: Noise, columns: int) -> Tensor:
        """Each column's share [B, columns] for x [1, B, F]. What falls outside the frame is lost."""
        draws = math.ceil(SAMPLES_PER_PIXEL * columns / self.settings.heads)

        def of_row(row: Tensor) -> Tensor:
            values, shares = pooled(*self(row, noise, draws))
            bins = ((values.flatten() + 1) * (columns / 2) + 1).clamp(0, columns + 1).long()
            masses = bins.bincount(None if shares is None else shares.flatten(), columns + 2)
            return masses[1:-1] / masses.sum()

        return torch.stack([of_row(row) for row in x.split(1, 1)])


class RowMixture(MixtureNetwork):
    def __init__(self, init: Noise, trunk: nn.Module, width: int) -> None:
        output = Linear(init, 1, width, COMPONENTS * mixture_outputs(1))
        for value in output.parameters():
            nn.init.zeros_(value)
        super().__init__(nn.Sequential(trunk, hidden_layers(init, width, width), output), COMPONENTS, 1)

    def forward(self, x: Tensor, noise: Noise) -> Tensor:
        moves, sds, logits = super().forward(x, noise).chunk(3, -1)
        means = bin_centres(COMPONENTS, x) + moves / COMPONENTS
        return torch.cat([means, sds + math.log(2 / COMPONENTS), logits], -1)

    def loss(self, x: Tensor, y: Tensor, noise: Noise) -> Tensor:
        """The mean NLL of a stratified part of the draws. Each lies anywhere in its pixel, or spikes win."""
        levels = ((strata(noise, NLL_DRAWS, y) + 1) / 2).repeat(*y.shape[:2], 1)
        columns = torch.searchsorted(y[..., :-1].cumsum(-1), levels, right=True)
        points = 2 * (columns + noise.uniform(*levels.shape[1:])) / y.shape[-1] - 1
        raw = self(x, noise)[:, 0, :, None].expand(-1, -1, NLL_DRAWS, -1)
        return mixture_nll(raw, points[..., None]).mean(-1)

    def histograms(self, x: Tensor, noise: Noise, columns: int) -> Tensor:
        edges = torch.linspace(-1, 1, columns + 1, device=x.device).expand(x.shape[1], -1)
        return cast(GaussianMixture, self.predict(x, noise)).cdf(edges).diff().clamp_min(0)
