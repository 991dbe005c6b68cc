"""Monte Carlo dropout (Gal & Ghahramani, 2016), with the grid search and refit of their 2018 rerun."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from sfumato.acceleration import accelerated
from sfumato.forecasts.distributions import GaussianMixture
from sfumato.forecasts.mixtures import mixture_log_prob
from sfumato.methods.base import Progress, Workload, no_progress
from sfumato.methods.network import NetworkMethod, Predictor
from sfumato.methods.settings import Settings, within
from sfumato.tensors import in_chunks
from sfumato.training import Noise, Rows, Schedule, train
from sfumato.training.layers import dropout_mask
from sfumato.training.noise import uniform

LEARNING_RATE = 1e-3
SQUARED_LENGTH_SCALE = 1e-4
# Without a given grid: the precisions tried, in units of 1 / (validation MSE), and the penalty's.
DERIVED_PRECISIONS = 2.0 ** (np.arange(-1, 7) / 2)
PENALTY_PRECISION = 10.0
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class DropoutSettings(Settings):
    width: int = within(50, 1, 8192)
    max_epochs: int = within(4000, 1, 1_000_000)
    batch_size: int = within(128, 1, 1_000_000)
    rates: tuple[float, ...] = within((0.005, 0.01, 0.05, 0.1), 0, 0.9)
    taus: tuple[float, ...] = within((), 1e-30, 1e30)  # noise precisions; empty: derived from the data
    network_per_tau: bool = False  # true: one network for each (rate, tau), as Gal trains them
    test_draws: int = within(10_000, 2, 100_000)


def _outputs(x: Tensor, weights: Tensor, input_masks: Tensor, hidden_masks: Tensor) -> Tensor:
    """The rows of weights [..., F + 3, H]: input weights, hidden biases, output weights, output bias."""
    hidden = ((x * input_masks) @ weights[..., :-3, :] + weights[..., -3:-2, :]).relu()
    return (hidden * hidden_masks * weights[..., -2:-1, :]).sum(-1) + weights[..., -1, :1]


@accelerated("dropout:gradient")
def _gradient(
    x: Tensor, y: Tensor, keys: Tensor, rates: Tensor, penalties: Tensor, weights: Tensor
) -> Tensor:
    """Of each member's mean squared error plus its penalty times the sum of squared weights."""
    (rows, features), width = x.shape[1:], weights.shape[-1]
    levels = uniform(keys, rates.shape[1] * rows * (features + width)).view(*rates.shape, -1)
    masks = dropout_mask(levels, rates[..., None]).split([rows * features, rows * width], -1)
    outputs = _outputs(x[:, None], weights, *(mask.unflatten(-1, (rows, -1)) for mask in masks))
    squares = weights[:, :, :-3].square().sum((2, 3)) + weights[:, :, -2].square().sum(2)
    loss = (outputs - y[:, None, :, 0]).square().mean(-1) + penalties * squares
    return torch.autograd.grad(loss.sum(), weights)[0]


@accelerated("dropout:passes")
def _passes(x: Tensor, weights: Tensor, masks: Tensor) -> Tensor:
    """Outputs [B, T] of one network for x [B, F] under T sets of masks [F + H, T]."""
    input_masks, hidden_masks = masks.T.split([x.shape[1], weights.shape[1]], 1)
    return in_chunks(
        lambda x: _outputs(x[:, None], weights, input_masks, hidden_masks), x, row_size=masks.numel()
    )


class DropoutNetwork(Predictor):
    """One ReLU layer, with dropout on inputs and hidden units. Members are the cells of the grid."""

    rates: Tensor
    penalties: Tensor
    noise_sd: Tensor

    def __init__(self, init: Noise, members: int, features: int, width: int, passes: int) -> None:
        super().__init__()
        glorot = [math.sqrt(6 / (features + width))] * features + [0, math.sqrt(6 / (width + 1)), 0]
        self.weights = nn.Parameter(
            (2 * init.uniform(members, features + 3, width) - 1) * torch.tensor(glorot)[:, None]
        )
        for name in ("rates", "penalties", "noise_sd"):
            self.register_buffer(name, torch.zeros(len(init), members))
        self.passes = passes

    def gradients(self, values: list[Tensor], x: Tensor, y: Tensor, noise: Noise) -> Sequence[Tensor]:
        return [_gradient(x, y, noise.keys(), self.rates, self.penalties, *values)]

    def sample(self, x: Tensor, noise: Noise, member: int = 0) -> Tensor:
        """The stochastic passes [B, T] of a one-split stack for x [B, F]."""
        levels = noise.uniform(x.shape[1] + self.weights.shape[-1], self.passes)[0]
        return _passes(x, self.weights[0, member], dropout_mask(levels, self.rates[0, member]))

    def predict(self, x: Tensor, noise: Noise) -> GaussianMixture:
        return GaussianMixture(self.sample(x[0], noise), self.noise_sd[0, 0])


class Dropout(NetworkMethod):
    defaults, workload = DropoutSettings(), Workload(1.2)
    _members = 1

    def build(self, init: Noise, features: int, targets: int) -> DropoutNetwork:
        return DropoutNetwork(init, self._members, features, self.settings.width, self.settings.test_draws)

    def fit(
        self, X: np.ndarray, y: np.ndarray, seeds: Sequence[int], progress: Progress = no_progress
    ) -> None:
        settings = self.settings
        groups = [(tau,) for tau in settings.taus] if settings.network_per_tau else []
        grid = [(rate, taus) for rate in settings.rates for taus in groups or [settings.taus]]
        rates = np.tile([rate for rate, _ in grid], (len(X), 1))
        middle_taus = np.array([np.median(taus or PENALTY_PRECISION) for _, taus in grid])
        search, validation = self._train(
            X, y, seeds, self.fit_count(X.shape[1]), rates, middle_taus, lambda done: progress(0.7 * done)
        )
        best = [self._choose(search, validation, split, grid) for split in range(len(X))]
        rates, taus = np.array(best).T[..., None]
        penalty_taus = taus if settings.taus else np.array(PENALTY_PRECISION)
        network, _ = self._train(
            X, y, seeds, X.shape[1], rates, penalty_taus, lambda done: progress(0.7 + 0.3 * done)
        )
        network.noise_sd = self.tensor(taus**-0.5 / self.units.y_sd[:, 0])

    def _train(
        self,
        X: np.ndarray,
        y: np.ndarray,
        seeds: Sequence[int],
        fitted: int,
        rates: np.ndarray,
        taus: np.ndarray,
        progress: Progress,
    ) -> tuple[DropoutNetwork, Rows]:
        """Train a member for each of rates [S, M] on the first rows. Returns the rows left over too."""
        self._members = rates.shape[1]
        rows, rest = self.prepare(X, y, seeds, fitted)
        network, size = self.network, self.settings.batch_size
        assert isinstance(network, DropoutNetwork)
        network.rates = self.tensor(rates)
        network.penalties = self.tensor(SQUARED_LENGTH_SCALE * (1 - rates) / (2 * fitted * taus))
        batches = [min(size, fitted - start) for start in range(0, fitted, size)]
        schedule = Schedule(self.settings.max_epochs, batches, lambda done: np.full_like(done, LEARNING_RATE))
        self.epochs = train(network, rows, None, schedule, seeds, progress).epochs
        return network, rest

    @torch.no_grad()
    def _choose(
        self, search: DropoutNetwork, validation: Rows, split: int, grid: list
    ) -> tuple[float, float]:
        """The rate and precision with the best validation log likelihood."""
        network, x, y = search.select([split]), validation.x[split], validation.y[split]
        noise = Noise.seeded([self.seeds[split]], "grid search", self.device)
        y_sd = self.units.y_sd[split].item()
        cells: list[tuple[float, float, float]] = []
        for member, (rate, taus) in enumerate(grid):

            def passes(x: Tensor, member: int = member) -> Tensor:
                return network.sample(x, noise.replay(), member)

            if not taus:
                means = torch.cat([passes(part).mean(1, keepdim=True) for part in x.split(_ROWS_AT_ONCE)])
                taus = DERIVED_PRECISIONS / (max((means - y).square().mean().item(), 1e-12) * y_sd**2)
            sds = [tau**-0.5 / y_sd for tau in taus]
            parts = zip(x.split(_ROWS_AT_ONCE), y.split(_ROWS_AT_ONCE), strict=True)
            totals = np.sum([_log_likelihoods(passes(rows), targets, sds) for rows, targets in parts], 0)
            cells += zip(np.nan_to_num(totals, nan=-np.inf), [rate] * len(sds), taus, strict=True)
        return max(cells)[1:]


def _log_likelihoods(means: Tensor, y: Tensor, sds: list[float]) -> list[float]:
    """The summed log likelihood of y [B, 1] under equal mixtures at means [B, T], for each sd."""
    p = torch.full_like(means, 1 / means.shape[1])
    return [mixture_log_prob(means, torch.full_like(means, sd), p, y).sum().item() for sd in sds]
