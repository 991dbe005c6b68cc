"""PBP-MV (Sun, Chen & Carin, 2017): probabilistic backpropagation with Householder-structured weights.

Its updates are sequential and tiny, so it runs as compiled CPU code on every device.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from joblib import Parallel, delayed

from sfumato.distributions import GaussianMixture
from sfumato.kernels.pbp import Layer, filter_rows, moments
from sfumato.methods.base import Method, Progress, no_progress
from sfumato.methods.units import Units
from sfumato.training.checkpoint import resumable
from sfumato.training.noise import generator
from sfumato.training.resampling import epoch_order

LAYERS = 3
NOISE_PRIOR = (6.0, 6.0)  # shape and rate
WEIGHT_VARIANCE = 1.2
REFLECTION_VARIANCE = 0.1
_PARTS = ("weights", "q", "p")


def start_posterior(random: np.random.Generator, features: int, width: int) -> dict[str, np.ndarray]:
    def gaussian(sd: float, variance: float, *shape: int) -> np.ndarray:
        return np.stack([random.normal(0, sd, shape), np.full(shape, variance)])

    posterior = {"noise": np.array(NOISE_PRIOR)}
    for depth, (inputs, outputs) in enumerate(pairwise([features, width, width, 1])):
        posterior[f"weights{depth}"] = gaussian((inputs + 1) ** -0.5, WEIGHT_VARIANCE, outputs, inputs + 1)
        posterior[f"q{depth}"] = gaussian(1, REFLECTION_VARIANCE, inputs + 1)
        # Reflecting the single output would only flip its sign.
        posterior[f"p{depth}"] = gaussian(1, REFLECTION_VARIANCE, outputs if depth < LAYERS - 1 else 0)
    return posterior


def layers_of(posterior: dict[str, np.ndarray]) -> tuple[Layer, ...]:
    """Views of the posterior, with scratch space, as the kernels take them."""
    parts = ([posterior[f"{part}{depth}"] for part in _PARTS] for depth in range(LAYERS))
    return tuple(Layer(w, q, p, np.zeros((5, w.shape[2])), np.zeros((8, w.shape[1]))) for w, q, p in parts)


@dataclass
class _Run:
    """All that changes during a fit."""

    posterior: dict[str, np.ndarray]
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
    weighs_rows = True

    def fit(
        self, X: np.ndarray, y: np.ndarray, seeds: Sequence[int], progress: Progress = no_progress
    ) -> None:
        self.units = Units.of(X, y)
        x, targets = self.units.features(X), self.units.targets(y)[..., 0]
        generators = [generator(seed, "pbp") for seed in seeds]
        starts = [start_posterior(random, X.shape[2], self.settings.width) for random in generators]
        self.posterior = {name: np.stack([start[name] for start in starts]) for name in starts[0]}

        def run_epoch(split: int) -> None:
            posterior, order = (
                self._of_split(split),
                epoch_order(generators[split], X.shape[1], self.structure.weights),
            )
            filter_rows(layers_of(posterior), posterior["noise"], x[split, order], targets[split, order])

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
        mean, variance = moments(layers_of(posterior), np.ascontiguousarray(self.units.features(X, split)))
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

    def _of_split(self, split: int) -> dict[str, np.ndarray]:
        return {name: values[split] for name, values in self.posterior.items()}
