"""Turning several networks' samples into one distribution, by rules chosen on out-of-fold rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from sfumato.forecasts.bandwidths import bandwidths
from sfumato.forecasts.distributions import GaussianMixture, Samples
from sfumato.forecasts.mixtures import mixture_log_prob
from sfumato.joint import JointSamples
from sfumato.methods.plus.draws import Draws, greedy_picks, mean_score
from sfumato.tensors import in_chunks

SPREADS = (0.4, 0.55, 0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.4, 1.7, 2.2)
NEARLY_BEST = 1.003  # times the lowest score
COVERAGES, COVERAGE_SLACK = np.array([0.5, 0.9]), 0.01
SMOOTHINGS = (1.0, 0.15, 0.25, 0.35, 0.5, 0.7, 1.4, 2.0, 3.0)
RADII = (0.0, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)  # in standard deviations of the target
REFIT_SHARE = 0.7  # of a prediction's mass
# The spread was chosen for a few networks, whose disagreement partly stands for the error of their mean.
# Many networks have less of that error and more disagreement, so it is scaled down. Not on a tiny table,
# where the held-out scores flatter the networks that were chosen on them.
DISAGREEMENT_BY_ROWS = (100, 250), (1.0, 0.7)


def choose_spread(draws: Draws, weights: np.ndarray, y: Tensor) -> float:
    """The score is nearly flat around its best spread, so the central intervals' coverage decides there."""
    scores, misses = [], []
    for spread in SPREADS:
        values, shares = draws.mixed(weights, spread)
        levels = (shares[..., None] * (values - y[:, None]).sign()).sum(1).abs().numpy(force=True)
        covered = (levels.reshape(-1, 1) < COVERAGES).mean(0)
        scores.append(mean_score(values, shares, y))
        misses.append(np.abs(covered - COVERAGES).clip(COVERAGE_SLACK).sum())
    too_costly = np.array(scores) > NEARLY_BEST * min(scores)
    return SPREADS[np.lexsort(np.array([scores, misses, too_costly]))[0]]


def find_atoms(y: np.ndarray) -> np.ndarray:
    """Values of y [N] that may deserve their own mass: all if new values are rare, else the common ones."""
    values, counts = np.unique(y, return_counts=True)
    return values if (counts == 1).sum() <= 0.02 * len(y) else values[counts >= max(5, 0.005 * len(y))]


def snap(values: Tensor, atoms: Tensor, radius: float) -> Tensor:
    """Move each value to the nearest of the sorted `atoms`, if that lies within `radius`."""
    if not radius:
        return values
    borders = (atoms[1:] + atoms[:-1]) / 2

    def of_rows(values: Tensor) -> Tensor:
        nearest = atoms[torch.bucketize(values.contiguous(), borders)]
        return torch.where((nearest - values).abs_() <= radius, nearest, values)

    return in_chunks(of_rows, values, row_size=4 * values.shape[1])


class SnappedSamples(Samples):
    """Samples whose density is the KDE of where they lay before snapping, so that no spike earns NLL."""

    def __init__(
        self, values: Tensor, shares: Tensor | None, unsnapped: Tensor, smoothing: float = 1
    ) -> None:
        super().__init__(values, shares)
        self._parts.append(unsnapped)
        self._smoothing = smoothing

    @cached_property
    def _kde(self) -> GaussianMixture:
        centres = self._parts[1]
        return self._as_mixture(centres, bandwidths(centres, self._p) * self._smoothing)


class SnappedJointSamples(JointSamples):
    """Their marginals are `SnappedSamples`."""

    def __init__(self, values: Tensor, shares: Tensor, unsnapped: Tensor) -> None:
        super().__init__(values, shares)
        self._parts.append(unsnapped)

    def _marginal(self, target: int, weights: Tensor | None) -> Samples:
        values, unsnapped = (part[..., target] for part in self._parts)
        return SnappedSamples(self._unflat(values), weights, unsnapped)


@dataclass(frozen=True)
class Blend:
    """One split's rules. Networks answer in standard units, and distributions in the target's own."""

    mean: np.ndarray  # [D]
    sd: np.ndarray  # [D]
    weights: np.ndarray  # [C]
    spread: float
    disagreement: float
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
        standard = draws.values.new_tensor((y - mean) / sd)
        targets = torch.tensor(y, device=draws.values.device)
        weights = np.bincount(greedy_picks(draws, standard, 20), minlength=len(draws.values)) / 20
        spread = choose_spread(draws, weights, standard) if calibrate else 1.0
        disagreement = float(np.interp(len(y), *DISAGREEMENT_BY_ROWS)) if calibrate else 1.0
        blend = cls(mean, sd, weights, spread, disagreement, 1.0, np.zeros(len(mean)), atoms)
        values, shares = blend._in_own_units(*draws.mixed(weights, spread))
        for target in (target for target, found in enumerate(atoms) if len(found)):

            def snapped_score(radius: float, target: int = target) -> float:
                snapped = snap(values[..., target], values.new_tensor(atoms[target]), radius * sd[target])
                return mean_score(snapped[..., None], shares, targets[:, target, None])

            blend.radii[target] = min(RADII, key=snapped_score)
        diverged = not values.isfinite().all()  # such a split fails alone, when it predicts
        if len(mean) > 1 or diverged or not calibrate:
            return blend
        centres = values[..., 0]
        widths = bandwidths(centres, shares)

        def nll(factor: float) -> float:
            return -mixture_log_prob(centres, widths * factor, shares, targets).mean().item()

        return replace(blend, smoothing=min(SMOOTHINGS, key=nll))

    def of_one_fold(self, draws: Draws) -> Samples | JointSamples:
        """From the draws of the C finalists."""
        return self._distribution(*draws.mixed(self.weights, self.spread))

    def of_all_networks(self, *groups: Draws) -> Samples | JointSamples:
        """From the draws of each finalist's folds in turn, and then of its refits, if it has any."""
        weights = []
        for draws, share in zip(groups, (1 - REFIT_SHARE, REFIT_SHARE), strict=False):
            each = len(draws.values) // len(self.weights)
            weights += list(self.weights.repeat(each) * share / each)
        return self._distribution(*Draws.joined(groups, 0).mixed(weights, self.spread, self.disagreement))

    def _distribution(self, standard: Tensor, shares: Tensor) -> Samples | JointSamples:
        values, shares = self._in_own_units(standard, shares)
        if len(self.mean) > 1 and not self.radii.any():
            return JointSamples(values, shares).rescaled(0, 1)
        columns = zip(values.unbind(-1), self.atoms, self.radii * self.sd, strict=True)
        snapped = [snap(column, values.new_tensor(atoms), radius) for column, atoms, radius in columns]
        if len(snapped) > 1:
            return SnappedJointSamples(torch.stack(snapped, -1), shares, values).rescaled(0, 1)
        return SnappedSamples(snapped[0], shares, values[..., 0], self.smoothing).rescaled(0, 1)

    def _in_own_units(self, standard: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
        values = standard.double()
        return values.mul_(values.new_tensor(self.sd)).add_(values.new_tensor(self.mean)), shares.double()

    def state(self, prefix: str) -> dict[str, np.ndarray]:
        arrays = {
            "weights": self.weights,
            "factors": np.array([self.spread, self.disagreement, self.smoothing]),
            "radii": self.radii,
        }
        arrays |= {f"atoms{target}": atoms for target, atoms in enumerate(self.atoms)}
        return {prefix + name: values for name, values in arrays.items()}

    @classmethod
    def from_state(
        cls, state: dict[str, np.ndarray], prefix: str, mean: np.ndarray, sd: np.ndarray
    ) -> "Blend":
        spread, disagreement, smoothing = state[f"{prefix}factors"].tolist()
        atoms = [state[f"{prefix}atoms{target}"] for target in range(len(mean))]
        weights, radii = state[f"{prefix}weights"], state[f"{prefix}radii"]
        return cls(mean, sd, weights, spread, disagreement, smoothing, radii, atoms)
