"""A split's forecasts as one file, so that new metrics need no training.

A row keeps at most COMPONENTS points or Gaussians. More are merged with their neighbours, which preserves
the mean exactly.
"""

import math
from collections.abc import Callable
from functools import cached_property
from io import BytesIO
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from sfumato.errors import InputError
from sfumato.forecasts.distributions import GRID_TOLERANCE, Distribution, GaussianMixture, Samples
from sfumato.forecasts.foreign import LEVELS
from sfumato.forecasts.piecewise import Histogram, Piecewise
from sfumato.joint import JointDistribution, JointGaussianMixture, JointSamples
from sfumato.scoring import ascending
from sfumato.tensors import in_chunks

FORMAT = 1
COMPONENTS = 128
MAX_BINS = 300
JOINT_DRAWS = 500
_WIDTH_CLASSES = 4  # Gaussians merge only with those of a like width

Arrays = dict[str, np.ndarray]


class Forecasts(NamedTuple):
    distribution: Distribution | JointDistribution  # of shape [N]
    y: np.ndarray  # the test targets, [N] or [N, D]


def compact(forecast: Distribution | JointDistribution) -> Arrays:
    """Arrays [N, components, ...] that stand for forecasts of shape [N]."""
    forecast = forecast.rescaled(0, 1)
    if isinstance(forecast, JointDistribution):
        return _compact_joint(forecast)
    if isinstance(forecast, Piecewise):
        if forecast.weights.shape[1] > MAX_BINS:
            return {
                "edges": forecast.quantile(LEVELS),
                "weights": np.tile(np.diff(LEVELS), (*forecast.shape, 1)),
            }
        return {"edges": forecast.edges, "weights": forecast.weights}
    density: Any = forecast.density()
    means, sds, weights = _at_most(_merge_gaussians, density.means, density.sds, density.weights)
    arrays = {"means": means, "sds": sds, "weights": weights.astype(np.float32)}
    if isinstance(forecast, Samples):
        values, shares = _at_most(_merge_points, forecast.values, forecast.weights)
        arrays |= {"values": values, "shares": shares.astype(np.float32)}
    return arrays


def encode(parts: list[Arrays], y: np.ndarray) -> bytes:
    """The file for the `compact` forms of successive rows."""
    joined = {name: _join([part[name] for part in parts], name in ("weights", "shares")) for name in parts[0]}
    buffer = BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, format=FORMAT, y=y, **joined)
    return buffer.getvalue()


def decode(data: bytes) -> Forecasts:
    arrays = dict(np.load(BytesIO(data), allow_pickle=False))
    if (version := arrays.pop("format")) > FORMAT:
        raise InputError(f"the forecasts have format {version}, from a newer sfumato")
    y = arrays.pop("y")
    if "edges" in arrays:
        return Forecasts(Histogram(arrays["edges"], arrays["weights"]), y)
    if y.ndim == 1:
        return Forecasts(_SmoothedSamples(**arrays) if "values" in arrays else GaussianMixture(**arrays), y)
    if "factors" in arrays:
        return Forecasts(JointGaussianMixture(**arrays), y)
    return Forecasts(JointSamples(arrays["values"], arrays["shares"]), y)


class _SmoothedSamples(Samples):
    """Points that keep the density of the many samples that they replace."""

    def __init__(self, values: np.ndarray, shares: np.ndarray, **density: np.ndarray) -> None:
        super().__init__(values, shares)
        mixture = GaussianMixture(**density)
        self._parts += [*mixture._parts, mixture._p]

    @cached_property
    def _kde(self) -> GaussianMixture:
        mixture = self._as_mixture(*self._parts[1:3])
        mixture._p, mixture._even = self._parts[3], False
        return mixture

    def _log_mass(self, window: Tensor) -> Tensor:
        """Merging has parted the points from their kernels, so a row counts as masses only as a whole."""
        points = Samples(self._parts[0], self._p)
        places = (self._parts[0] - window.mean(1, keepdim=True)) / window.diff()
        on_grid = (self._p * ((places - places.round()).abs() < GRID_TOLERANCE)).sum(1) > 0.5
        return torch.where(on_grid, points._log_mass(window), self._kde._log_mass(window))


def _compact_joint(forecast: JointDistribution) -> Arrays:
    weights = forecast.weights.astype(np.float32)
    if isinstance(forecast, JointGaussianMixture) and weights.shape[1] <= COMPONENTS:
        return {"means": forecast.means, "factors": forecast.factors, "weights": weights}
    if isinstance(forecast, JointSamples) and weights.shape[1] <= JOINT_DRAWS:
        return {"values": forecast.values, "shares": weights}
    return {
        "values": forecast.sample(JOINT_DRAWS),
        "shares": np.ones((len(weights), JOINT_DRAWS), np.float32),
    }


def _at_most(merge: Callable[..., Tensor], *parts: np.ndarray) -> list[np.ndarray]:
    """Components [N, n], the first part being their positions, merged if they are too many."""
    if parts[0].shape[1] <= COMPONENTS:
        return list(parts)

    def of_rows(*parts: Tensor) -> Tensor:
        order = ascending(parts[0])
        return merge(*(part.gather(1, order) for part in parts))

    merged = in_chunks(of_rows, *map(torch.from_numpy, parts), row_size=8 * parts[0].shape[1])
    return list(np.moveaxis(merged.numpy(), -1, 0))


def _merge_points(values: Tensor, p: Tensor) -> Tensor:
    """Equal values stay together, and a row of few distinct values stays as it is."""
    ranks = pad(values.diff() > 0, (1, 0)).cumsum(1)
    tied = torch.zeros_like(p).scatter_add_(1, ranks, p)
    groups = torch.where(ranks[:, -1:] < COMPONENTS, ranks, _by_level(tied, COMPONENTS).gather(1, ranks))
    return torch.stack(_pooled(values, p, groups), -1)


def _merge_gaussians(means: Tensor, sds: Tensor, p: Tensor) -> Tensor:
    """Each group becomes the Gaussian with its mean and variance."""
    groups, logs = _by_level(p, COMPONENTS // _WIDTH_CLASSES), sds.log()
    low, high = (_reduced(logs, groups, extreme).gather(1, groups) for extreme in ("amin", "amax"))
    groups = groups * _WIDTH_CLASSES + (_WIDTH_CLASSES * (logs - low) / (high - low + 1e-6)).long()
    centres, mass = _pooled(means, p, groups)
    variances, _ = _pooled(sds.square() + (means - centres.gather(1, groups)).square(), p, groups)
    return torch.stack([centres, torch.where(variances > 0, variances.sqrt(), sds[:, :1]), mass], -1)


def _by_level(p: Tensor, count: int) -> Tensor:
    """Cut ordered shares into `count` groups, which are finest in the tails."""
    levels = (p.cumsum(1) - p / 2).clamp(0, 1)
    return ((1 - 2 * levels).arccos() * (count / math.pi)).long().clamp_max(count - 1)


def _pooled(values: Tensor, p: Tensor, groups: Tensor) -> tuple[Tensor, Tensor]:
    """Each group's mean, which is exact for equal values, and its mass. Empty groups repeat a value."""
    mass, least = _reduced(p, groups, "sum"), _reduced(values, groups, "amin")
    above = _reduced(p * (values - least.gather(1, groups)), groups, "sum")
    return torch.where(mass > 0, least + above / mass, values[:, :1]), mass


def _reduced(values: Tensor, groups: Tensor, how: str) -> Tensor:
    return values.new_zeros(len(values), COMPONENTS).scatter_reduce_(
        1, groups, values, how, include_self=False
    )


def _join(parts: list[np.ndarray], weightless: bool) -> np.ndarray:
    """Rows with fewer components get more, of no weight."""
    count = max(part.shape[1] for part in parts)
    widths = ([(0, (count - part.shape[1]) * (axis == 1)) for axis in range(part.ndim)] for part in parts)
    mode: Literal["constant", "edge"] = "constant" if weightless else "edge"
    return np.concatenate([np.pad(part, width, mode) for part, width in zip(parts, widths, strict=True)])
