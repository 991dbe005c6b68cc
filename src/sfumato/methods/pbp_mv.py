"""PBP-MV (Sun, Chen & Carin, 2017): probabilistic backpropagation with Householder-structured weights.

A layer maps z, with a 1 appended, to P B Q z / sqrt(n). B has independent Gaussian entries, and P and Q are
reflections about Gaussian vectors. Every Gaussian is stored as [2, ...]: its means, then its variances.
The updates are sequential and tiny, so it runs on the CPU, in float64.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from joblib import Parallel, delayed
from torch import Tensor
from torch.nn.functional import pad

from sfumato.acceleration import accelerated
from sfumato.forecasts.distributions import GaussianMixture
from sfumato.forecasts.mixtures import LOG_SQRT_TAU
from sfumato.methods.base import Method, Progress, Workload, no_progress
from sfumato.methods.settings import Settings, within
from sfumato.methods.units import Units
from sfumato.training.checkpoint import resumable
from sfumato.training.noise import generator
from sfumato.training.resampling import epoch_order

LAYERS = 3
NOISE_PRIOR = (6.0, 6.0)  # shape and rate
WEIGHT_VARIANCE = 1.2
REFLECTION_VARIANCE = 0.1
MIN_VARIANCE = 1e-100


Posterior = dict[str, np.ndarray]


@dataclass(frozen=True)
class PbpSettings(Settings):
    width: int = within(50, 1, 1024)
    max_epochs: int = within(50, 1, 1_000_000)


def start_posterior(random: np.random.Generator, features: int, width: int) -> Posterior:
    def gaussian(sd: float, variance: float, *shape: int) -> np.ndarray:
        return np.stack([random.normal(0, sd, shape), np.full(shape, variance)])

    posterior = {"noise": np.array(NOISE_PRIOR)}
    for depth, (inputs, outputs) in enumerate(pairwise([features, width, width, 1])):
        posterior[f"weights{depth}"] = gaussian((inputs + 1) ** -0.5, WEIGHT_VARIANCE, outputs, inputs + 1)
        posterior[f"q{depth}"] = gaussian(1, REFLECTION_VARIANCE, inputs + 1)
        # Reflecting the single output would only flip its sign.
        posterior[f"p{depth}"] = gaussian(1, REFLECTION_VARIANCE, outputs if depth < LAYERS - 1 else 0)
    return posterior


def _reflected(u: Tensor, z: Tensor) -> Tensor:
    """(I - 2 E[u u'] / E[u'u]) z."""
    mean, variance = u
    return z - 2 * (mean * (mean @ z) + variance * z) / (mean.square() + variance).sum() if len(mean) else z


def _propagate(posterior: dict[str, Tensor], x: np.ndarray) -> tuple[Tensor, Tensor]:
    """The mean and variance of the output for one row, matching moments after each layer."""
    z, s = torch.tensor(x), torch.tensor(0 * x)
    for depth in range(LAYERS):
        z, s = _reflected(posterior[f"q{depth}"], pad(z, (0, 1), value=1)), pad(s, (0, 1))
        means, variances = posterior[f"weights{depth}"]
        mu = _reflected(posterior[f"p{depth}"], means @ z / math.sqrt(len(z)))
        nu = ((means.square() + variances) @ s + variances @ z.square()) / len(z)
        cdf, pdf = torch.special.ndtr(mu / nu.sqrt()), (-mu.square() / nu / 2 - LOG_SQRT_TAU).exp()
        z = mu * cdf + nu.sqrt() * pdf  # of the ReLU
        s = (nu * cdf + z * (mu - z)).clamp_min(0)
    return mu[0], nu[0]


@accelerated("pbp_mv:output_moments", when=lambda *args: True)
def output_moments(posterior: Posterior, X: np.ndarray) -> np.ndarray:
    """The output's mean and variance [2, N]."""
    tensors = {name: torch.from_numpy(values) for name, values in posterior.items()}
    return np.array([[moment.item() for moment in _propagate(tensors, x)] for x in X]).T


@accelerated("pbp_mv:absorb", when=lambda *args: True)
def absorb(posterior: Posterior, X: np.ndarray, y: np.ndarray) -> None:
    """Assumed-density filtering: update the posterior in place, row by row. An invalid update is left out.

    With Z the evidence of a row, a Gaussian (m, v) becomes (m + v g, v - v^2 (g^2 - 2 h)), where g and h are
    the slopes of log Z in m and v. The noise precision's Gamma takes the first two moments of its posterior.
    """
    for x, target in zip(X, y, strict=True):
        tensors = {name: torch.tensor(values, requires_grad=True) for name, values in posterior.items()}
        (mu, nu), (shape, rate) = _propagate(tensors, x), posterior["noise"]
        variances = nu + torch.tensor(rate / (shape - 1 + np.arange(3)))
        log_z = -(variances.log() + (target - mu).square() / variances) / 2
        log_z[0].backward()
        for name, tensor in tensors.items():
            if tensor.grad is not None:
                (m, v), (g, h) = posterior[name], tensor.grad.numpy()
                updated = np.stack([m + v * g, v - v * v * (g * g - 2 * h)])
                np.copyto(posterior[name], updated, where=updated[1] > MIN_VARIANCE)
        first, second = log_z.detach().diff().exp().numpy() * [shape, shape + 1] / rate
        if 0 < second - first < first:
            posterior["noise"][:] = np.array([first, 1]) / (second - first)


@dataclass
class _Run:
    """All that changes during a fit."""

    posterior: Posterior
    generators: list[np.random.Generator]
    epochs: int = 0

    def state_dict(self) -> dict[str, Any]:
        return {
            "posterior": {name: torch.from_numpy(values) for name, values in self.posterior.items()},
            "generators": [random.bit_generator.state for random in self.generators],
            "epochs": self.epochs,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, values in self.posterior.items():
            values[:] = state["posterior"][name].numpy()
        for random, saved in zip(self.generators, state["generators"], strict=True):
            random.bit_generator.state = saved
        self.epochs = state["epochs"]


class PbpMv(Method):
    defaults, workload, uses_gpu, weighs_rows = PbpSettings(), Workload(1), False, True

    def fit(
        self, X: np.ndarray, y: np.ndarray, seeds: Sequence[int], progress: Progress = no_progress
    ) -> None:
        self.units = Units.of(X, y)
        x, targets = self.units.features(X), self.units.targets(y)[..., 0]
        generators = [generator(seed, "pbp") for seed in seeds]
        starts = [start_posterior(random, X.shape[2], self.settings.width) for random in generators]
        self.posterior = {name: np.stack([start[name] for start in starts]) for name in starts[0]}

        def run_epoch(split: int) -> None:
            order = epoch_order(generators[split], X.shape[1], self.structure.weights)
            absorb(self._of_split(split), x[split, order], targets[split, order])

        run, threads = _Run(self.posterior, generators), min(torch.get_num_threads(), len(X))
        with resumable(run, list(seeds)) as checkpoint, Parallel(threads, require="sharedmem") as parallel:
            while run.epochs < self.settings.max_epochs:
                parallel(delayed(run_epoch)(split) for split in range(len(X)))
                run.epochs += 1
                progress(run.epochs / self.settings.max_epochs)
                checkpoint()
        self.epochs = [self.settings.max_epochs] * len(X)

    def predict(self, split: int, X: np.ndarray) -> GaussianMixture:
        posterior = self._of_split(split)
        mean, variance = output_moments(posterior, np.ascontiguousarray(self.units.features(X, split)))
        shape, rate = posterior["noise"]
        sd = np.sqrt(variance + rate / (shape - 1))
        return self.units.restore(GaussianMixture(mean[:, None], sd[:, None]), split)

    def state(self) -> dict[str, np.ndarray]:
        return self.units.state() | self.posterior

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.units = Units.from_state(state)
        # Filling arrays of the right shapes keeps a damaged file away from the unchecked kernels.
        start = start_posterior(generator(0, "pbp"), self.units.x_mean.shape[-1], self.settings.width)
        splits = len(self.units.x_mean)
        self.posterior = {
            name: state[name].astype(float).reshape(splits, *start[name].shape) for name in start
        }

    def _of_split(self, split: int) -> Posterior:
        return {name: values[split] for name, values in self.posterior.items()}
