"""Turning several networks' samples into one distribution, by rules chosen on out-of-fold rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from sfumato.density import bandwidths
from sfumato.distributions import GaussianMixture, Samples
from sfumato.joint import JointSamples
from sfumato.methods.plus.network import score_terms

STRETCHES = (1.0, 0.7, 0.85, 1.15, 1.3, 1.5, 1.8, 2.2)
SMOOTHINGS = (1.0, 0.15, 0.25, 0.35, 0.5, 0.7, 1.4, 2.0, 3.0)
RADII = (0.0, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)  # in standard deviations of the target


class Draws(NamedTuple):
    """Samples of C networks for N rows."""

    values: Tensor  # [C, N, K, D]
    shares: Tensor  # [C, N, K]

    def stretched(self, factor: float) -> Self:
        """Each network's samples, moved away from their mean by `factor`."""
        means = (self.shares[..., None] * self.values).sum(2, keepdim=True)
        return self._replace(values=means.lerp(self.values, factor))

    def mixed(self, weights: Sequence[float] | np.ndarray) -> tuple[Tensor, Tensor]:
        """Values [N, n, D] and shares [N, n] of the mixture of the networks that have weight."""
        used = np.flatnonzero(weights)
        scale = self.shares.new_tensor(np.asarray(weights)[used] / np.sum(weights))[:, None, None]
        return self.values[used].transpose(0, 1).flatten(1, 2), (self.shares[used] * scale).transpose(
            0, 1
        ).flatten(1)


def mean_score(values: Tensor, shares: Tensor, y: Tensor) -> float:
    accuracy, spread = score_terms(values, shares, y)
    return (accuracy - spread / 2).double().mean().item()


def greedy_picks(draws: Draws, y: Tensor, count: int) -> list[int]:
    """Pick networks one by one, repeats allowed, each time the one that most improves their mixture.

    A mixture's score is a quadratic form w' G w in its weights, and G follows from the scores of pairs.
    """
    unit = np.eye(len(draws.values))
    pairs = np.empty_like(unit)
    for i, j in combinations_with_replacement(range(len(unit)), 2):
        pairs[i, j] = pairs[j, i] = mean_score(*draws.mixed(unit[i] + unit[j]), y)
    form = 2 * pairs - (pairs.diagonal()[:, None] + pairs.diagonal()) / 2
    picks: list[int] = []
    for _ in range(count):
        counts = unit[picks].sum(0) + unit
        picks.append(int(np.einsum("ci,ij,cj->c", counts, form, counts).argmin()))
    return picks


def find_atoms(y: np.ndarray) -> np.ndarray:
    """Values of y [N] that may deserve their own mass: all if new values are rare, else the common ones."""
    values, counts = np.unique(y, return_counts=True)
    return values if (counts == 1).sum() <= 0.02 * len(y) else values[counts >= max(5, 0.005 * len(y))]


def snap(values: Tensor, atoms: Tensor, radius: float) -> Tensor:
    """Move each value to the nearest of the sorted `atoms`, if that lies within `radius`."""
    if not radius:
        return values
    nearest = atoms[torch.bucketize(values.contiguous(), (atoms[1:] + atoms[:-1]) / 2)]
    return torch.where((nearest - values).abs() <= radius, nearest, values)


class SnappedSamples(Samples):
    """Samples whose density is the KDE of where they lay before snapping, so that no spike earns NLL."""

    def __init__(self, values: Tensor, shares: Tensor, unsnapped: Tensor, smoothing: float) -> None:
        super().__init__(values, shares)
        self._parts.append(unsnapped)
        self._smoothing = smoothing

    @cached_property
    def _kde(self) -> GaussianMixture:
        centres = self._parts[1]
        return self._as_mixture(centres, bandwidths(centres, self._p) * self._smoothing)


@dataclass(frozen=True)
class Blend:
    """One split's rules. Networks answer in standard units, and distributions in the target's own."""

    mean: np.ndarray  # [D]
    sd: np.ndarray  # [D]
    weights: np.ndarray  # [C]
    stretch: float
    smoothing: float
    radii: np.ndarray  # [D]
    atoms: list[np.ndarray]  # D sorted arrays

    @classmethod
    def choose(
        cls,
        draws: Draws,
        y: np.ndarray,
        atoms: list[np.ndarray],
        mean: np.ndarray,
        sd: np.ndarray,
        calibrate: bool,
    ) -> "Blend":
        """From out-of-fold draws and their targets y [N, D]. Each rule is chosen given those before it."""
        standard, targets = (
            draws.values.new_tensor((y - mean) / sd),
            torch.tensor(y, device=draws.values.device),
        )
        weights = np.bincount(greedy_picks(draws, standard, 20), minlength=len(draws.values)) / 20

        def best(options: Sequence[float], score: Callable[[float], float]) -> float:
            return min(options, key=score) if calibrate else options[0]

        stretch = best(
            STRETCHES, lambda factor: mean_score(*draws.stretched(factor).mixed(weights), standard)
        )
        blend = cls(mean, sd, weights, stretch, 1.0, np.zeros(len(mean)), atoms)
        values, shares = blend._mixed(draws, stretch)
        for target in (target for target, found in enumerate(atoms) if len(found)):

            def snapped_score(radius: float, target: int = target) -> float:
                snapped = snap(values[..., target], values.new_tensor(atoms[target]), radius * sd[target])
                return mean_score(snapped[..., None], shares, targets[:, target, None])

            blend.radii[target] = min(RADII, key=snapped_score)
        if len(mean) > 1 or not values.isfinite().all():  # a diverged split fails alone, when it predicts
            return blend
        density = Samples(values[..., 0], shares).density()

        def nll(factor: float) -> float:
            return (
                -GaussianMixture(density.means, density.sds * factor, shares).log_prob(targets).mean().item()
            )

        return replace(blend, smoothing=best(SMOOTHINGS, nll))

    def distribution(self, draws: Draws, stretch: float) -> Samples | JointSamples:
        """From the draws of the C finalists, or of each finalist's several folds in turn."""
        values, shares = self._mixed(draws, stretch)
        columns = zip(values.unbind(-1), self.atoms, self.radii * self.sd, strict=True)
        snapped = [snap(column, values.new_tensor(atoms), radius) for column, atoms, radius in columns]
        if len(snapped) > 1:
            return JointSamples(torch.stack(snapped, -1), shares).rescaled(0, 1)
        return SnappedSamples(snapped[0], shares, values[..., 0], self.smoothing).rescaled(0, 1)

    def _mixed(self, draws: Draws, stretch: float) -> tuple[Tensor, Tensor]:
        weights = self.weights.repeat(len(draws.values) // len(self.weights))
        values, shares = (part.double() for part in draws.stretched(stretch).mixed(weights))
        return values * values.new_tensor(self.sd) + values.new_tensor(self.mean), shares

    def state(self, prefix: str) -> dict[str, np.ndarray]:
        arrays = {
            "weights": self.weights,
            "factors": np.array([self.stretch, self.smoothing]),
            "radii": self.radii,
        }
        arrays |= {f"atoms{target}": atoms for target, atoms in enumerate(self.atoms)}
        return {prefix + name: values for name, values in arrays.items()}

    @classmethod
    def from_state(
        cls, state: dict[str, np.ndarray], prefix: str, mean: np.ndarray, sd: np.ndarray
    ) -> "Blend":
        stretch, smoothing = state[f"{prefix}factors"].tolist()
        atoms = [state[f"{prefix}atoms{target}"] for target in range(len(mean))]
        return cls(mean, sd, state[f"{prefix}weights"], stretch, smoothing, state[f"{prefix}radii"], atoms)
