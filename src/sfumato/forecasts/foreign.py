"""Turns the distributions of scipy and torch into ours.

Gaussians stay exact. Another continuous law becomes a fine histogram, and a discrete one its point masses.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor, distributions

from sfumato.errors import InputError
from sfumato.forecasts.distributions import Distribution, GaussianMixture, Samples
from sfumato.forecasts.piecewise import Histogram

LEVELS = ndtr(np.linspace(-5.6, 5.6, 281))
MAX_SUPPORT = 2048  # whole numbers; a wider discrete law is thinned to its quantiles
DRAWS = 2000  # that place the bins of a torch law without a quantile function
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(4)


def converted(law: Any) -> Distribution | None:
    """For a law of batch shape [N] or [N, 1]. None if it comes from neither library."""
    if isinstance(law, distributions.Distribution):
        with torch.no_grad(), torch.random.fork_rng([]):
            torch.manual_seed(0)
            return _from_torch(law)
    if not any(kind.__module__.startswith("scipy.stats") for kind in type(law).__mro__):
        return None
    if getattr(getattr(law, "dist", None), "name", None) == "norm":
        return GaussianMixture(np.reshape(law.mean(), (-1, 1)), np.reshape(law.std(), (-1, 1)))
    inverse = getattr(law, "ppf", None) or law.icdf
    shape = np.shape(inverse(0.5))

    def at(function: Callable, points: np.ndarray) -> np.ndarray:
        """Points and results are [N, G]."""
        return function(points.T.reshape(-1, *shape)).reshape(points.shape[::-1]).T

    quantiles = at(inverse, np.tile(LEVELS, (math.prod(shape), 1)))
    if not np.isfinite(quantiles).all():
        raise InputError("the scipy distribution has parameters that are NaN or out of range")
    if not any("discrete" in kind.__name__.lower() for kind in type(law).__mro__):
        return Histogram(np.maximum.accumulate(quantiles, 1), np.tile(np.diff(LEVELS), (len(quantiles), 1)))
    span = int(np.ptp(quantiles, axis=1).max()) + 1
    values = quantiles[:, :1] + np.arange(span) if span <= MAX_SUPPORT else quantiles
    return Samples(values, np.diff(at(law.cdf, values), prepend=0).clip(0))


def _from_torch(law: Any) -> Distribution:
    while isinstance(law, distributions.Independent):
        law = law.base_dist
    rows = (*law.batch_shape, 1)[0]
    if math.prod([*law.batch_shape, *law.event_shape]) != rows:
        raise InputError(
            f"the torch distribution has shape {[*law.batch_shape, *law.event_shape]}, not [rows]"
        )
    mixed = isinstance(law, distributions.MixtureSameFamily)
    normal = law.component_distribution if mixed else law
    if isinstance(normal, distributions.Normal):
        parts = normal.loc, normal.scale, *([law.mixture_distribution.probs] if mixed else [])
        return GaussianMixture(*(part.detach().reshape(rows, -1) for part in torch.broadcast_tensors(*parts)))
    draws = law.sample((DRAWS,)).reshape(DRAWS, rows).T.double()

    def at(function: Callable, points: Tensor) -> Tensor:
        """Points and results are [N, G]."""
        own = points.T.reshape(-1, *law.batch_shape, *law.event_shape)
        return function(own).reshape(points.shape[::-1]).T

    def density(points: Tensor) -> Tensor:
        support = getattr(law.support, "base_constraint", law.support)
        inside = at(support.check, points)
        return at(law.log_prob, points.where(inside, draws[:, :1])).double().exp() * inside

    low, high = draws.amin(1, keepdim=True), draws.amax(1, keepdim=True)
    if law.support.is_discrete:
        span = int((high - low).max()) + 10
        values = low - span + torch.arange(3 * span, device=low.device) if span < MAX_SUPPORT else draws
        return Samples(values, None if values is draws else density(values))
    inner = draws.quantile(draws.new_tensor(ndtr(np.linspace(-3.5, 3.5, 141))), 1).T
    outer = (inner[:, 100:101] - inner[:, 40:41]) * draws.new_tensor(np.geomspace(0.02, 1000, 50))
    edges = torch.cat([inner[:, :1] - outer.flip(1), inner, inner[:, -1:] + outer], 1)
    nodes = edges[:, :-1, None].lerp(edges[:, 1:, None], edges.new_tensor((_NODES + 1) / 2))
    return Histogram(
        edges, density(nodes.flatten(1)).view_as(nodes) @ edges.new_tensor(_NODE_WEIGHTS) * edges.diff()
    )
