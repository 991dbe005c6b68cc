"""The paraboloid: (u, v) is uniform on a disc. Given u^2 + v^2, its law is uniform on a circle."""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from sfumato.benchmarks.experiments.fitting import as_stack, fit, hidden_layers
from sfumato.benchmarks.experiments.repeated import bag_loss
from sfumato.benchmarks.experiments.settings import ParaboloidSettings
from sfumato.joint import JointDistribution
from sfumato.methods.mdn import MixtureNetwork, mixture_outputs
from sfumato.methods.network import Predictor
from sfumato.methods.wcrps import SamplingHead, WcrpsNetwork, WcrpsSettings
from sfumato.results.figures import Arrays, Scores
from sfumato.training import Linear, Noise, Rows
from sfumato.training.noise import generator

MODELS = ("crps", "wcrps", "mdn-10", "mdn-100")
RADIUS = 2.0
TRAINING_ROWS = 100_000
TRAIN_DRAWS = 256
NOISE_GAIN = 40.0  # lets one noise input count beside 64 features
BAG = 250  # points
PREDICTIONS = 20  # of 1,000 draws each, behind the scores at input 1
ROWS_AT_A_TIME = 100
GRID_RADII = np.linspace(RADIUS / 16, RADIUS, 16)
PANEL_POINTS, GRID_POINTS = 1000, 300


def run(settings: ParaboloidSettings, device: str) -> tuple[Scores, Arrays]:
    training = disc(TRAINING_ROWS, generator(settings.seed, "training rows"))
    held_out = disc(settings.held_out, generator(settings.seed, "held-out rows"))
    # On a circle of radius r, two points lie 4 r / pi apart on average.
    best = float(2 * np.hypot(*held_out.T).mean() / np.pi)
    scores, arrays = {}, {"radii": GRID_RADII}
    for name in MODELS:
        network = learn(name, training, settings, device)
        law = Law(network, Noise.seeded([settings.seed], "prediction", device), device)
        points = law.points(1.0)
        arrays[f"panel-{name}"] = points[:PANEL_POINTS].astype(np.float32)
        if name == "wcrps":
            arrays["grid"] = np.array([law.points(r)[:GRID_POINTS] for r in GRID_RADII], np.float32)
        energy = law.energy_score(held_out)
        scores[name] = {"energy": energy, "energy_ratio": energy / best, **ring_scores(points)}
    return scores | {"truth": {"energy": best}}, arrays


def disc(count: int, random: np.random.Generator) -> np.ndarray:
    radii, angles = RADIUS * np.sqrt(random.random(count)), 2 * np.pi * random.random(count)
    return radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], 1)


def features(radii: np.ndarray) -> np.ndarray:
    """The input u^2 + v^2, which is uniform, standardised: [N, 1]."""
    return ((radii / RADIUS) ** 2 - 0.5)[:, None] * 12**0.5


def learn(name: str, points: np.ndarray, settings: ParaboloidSettings, device: str) -> Predictor:
    """A sampler's training row is a bag of points with nearly the same input. An MDN's is one point."""
    points = points[np.hypot(*points.T).argsort()]
    x = features(np.hypot(*points.T))
    if name.startswith("mdn-"):
        settings = replace(settings, batch_size=settings.mdn_batch_size, learning_rate=settings.mdn_rate)
    else:
        x, points = x.reshape(-1, BAG).mean(1, keepdims=True), points.reshape(-1, 2 * BAG)
    rows = Rows(as_stack(x, device), as_stack(points, device))
    return fit(name, partial(build, name, settings=settings), rows, settings)


class BagSampler(WcrpsNetwork):
    def loss(self, x: Tensor, y: Tensor, noise: Noise) -> Tensor:
        values, logits = self(x, noise, self.settings.train_draws)
        return bag_loss(values, y.view(*values.shape[:4], BAG, 2), logits)


def build(name: str, init: Noise, settings: ParaboloidSettings) -> Predictor:
    first, width = settings.width // 2, settings.width
    if name.startswith("mdn-"):
        components = int(name.removeprefix("mdn-"))
        output = Linear(init, 1, width, components * mixture_outputs(2))
        return MixtureNetwork(nn.Sequential(hidden_layers(init, 1, first, width), output), components, 2)
    trunk = hidden_layers(init, 1, first)
    shape = WcrpsSettings(
        width, weighted=name == "wcrps", noise_inputs=settings.noise_inputs, train_draws=TRAIN_DRAWS
    )
    head = SamplingHead(init, first, 2, shape)
    head.from_noise.detach().mul_(NOISE_GAIN)
    return BagSampler(trunk, head, shape)


class Law:
    """A trained network's predictions, each from fresh noise."""

    def __init__(self, network: Predictor, noise: Noise, device: str) -> None:
        self.network, self.noise, self.device = network, noise, device

    @torch.no_grad()
    def at(self, radii: np.ndarray) -> JointDistribution:
        predicted = self.network.predict(as_stack(features(radii), self.device), self.noise)
        return cast(JointDistribution, predicted)

    def energy_score(self, targets: np.ndarray) -> float:
        parts = np.split(targets, range(ROWS_AT_A_TIME, len(targets), ROWS_AT_A_TIME))
        return torch.cat([self.at(np.hypot(*y.T)).energy_score(y) for y in parts]).mean().item()

    def points(self, radius: float) -> np.ndarray:
        """Draws [n, 2] of equal weight. Neighbours come from different predictions, so few repeat."""
        draws = [self.at(np.array([radius])).sample(1000, seed)[0] for seed in range(PREDICTIONS)]
        return torch.stack(draws, 1).flatten(0, 1).double().numpy(force=True)


def ring_scores(points: np.ndarray) -> dict[str, float]:
    """The mean distance of points [n, 2] from the unit circle, and Kuiper's statistic for their angles.

    That is the largest gap, over all arcs, between an arc's share of the points and its share of the circle.
    """
    turns = np.sort(np.arctan2(points[:, 1], points[:, 0])) / (2 * np.pi)
    kuiper = np.ptp(np.arange(len(turns)) / len(turns) - turns) + 1 / len(turns)
    return {"radial_error": float(np.abs(np.hypot(*points.T) - 1).mean()), "angle_error": float(kuiper)}
