"""Forecasts whose cdf is linear between knots: histograms, and quantiles joined by straight lines."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from sfumato.errors import CROSSED, InputError
from sfumato.forecasts import mixtures
from sfumato.forecasts.bandwidths import BANDWIDTH_FLOOR
from sfumato.forecasts.distributions import Distribution
from sfumato.tensors import as_samples, as_tensor, in_chunks

FLOOR_SHARE = 1e-4  # of the density, given to a Cauchy law so that no target is impossible
TIE_WIDTH = 1e-3  # in standard deviations: how wide the density draws a point mass
TAIL_HALVINGS = 20
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(3)  # exact up to degree 5


class CrossingQuantiles(UserWarning):
    """Its argument is the number of rows."""

    def __str__(self) -> str:
        return CROSSED.format(*self.args)


class Piecewise(Distribution):
    """Uniform on each of k adjoining segments. A segment of no width is a point mass."""

    def __init__(self, edges: Tensor, masses: Tensor, numpy: bool) -> None:
        super().__init__([edges[..., :-1], edges[..., 1:]], masses, 1, numpy)

    @property
    def edges(self) -> Any:
        return self._position(self._knots()[0])

    def sample(self, n_samples: int, seed: int = 0) -> Any:
        picks, generator = self._draw(n_samples, seed)
        low, high = (part.gather(1, picks) for part in self._parts)
        return self._position(low.lerp(high, torch.empty_like(low).uniform_(generator=generator)))

    def density(self) -> "Piecewise":
        return self

    def _knots(self) -> tuple[Tensor, Tensor]:
        """The edges [R, k + 1], and the cdf at each."""
        running = pad(self._p.cumsum(1), (1, 0))
        return torch.cat([self._parts[0][:, :1], self._parts[1]], 1), running / running[:, -1:]

    def _moments(self) -> tuple[Tensor, Tensor]:
        low, high = self._parts
        return (low + high) / 2, (high - low).square() / 12

    def _quantile(self, levels: Tensor) -> Tensor:
        edges, below = self._knots()
        return _interpolated(
            levels.clamp(1e-300, 1 - 1e-15).expand(len(edges), -1), below, edges, right=False
        )

    def _cdf(self, points: Tensor) -> Tensor:
        return _interpolated(points, *self._knots(), right=True)

    def _crps(self, targets: Tensor) -> Tensor:
        return self._score(mixtures.crps_integrand, targets)[:, 0]

    def _tail_crps(self, targets: Tensor) -> Tensor:
        return self._score(mixtures.tail_crps_integrands, targets)

    def _score(self, integrands: Callable[[Tensor, Tensor], Tensor], y: Tensor) -> Tensor:
        """The integrals [R, C] over x of integrands(cdf(x), x < y). They are polynomials between knots."""

        def of_rows(edges: Tensor, below: Tensor, y: Tensor) -> Tensor:
            nodes = below[:, :-1, None].lerp(below[:, 1:, None], below.new_tensor((_NODES + 1) / 2))
            heights = integrands(nodes, (edges[:, :-1] < y)[..., None])
            return torch.einsum("rk,n,rknc->rc", edges.diff(), below.new_tensor(_NODE_WEIGHTS / 2), heights)

        return in_chunks(of_rows, *self._knots_with(y[:, None]), y[:, None], row_size=8 * self._p.shape[1])

    def _knots_with(self, points: Tensor) -> tuple[Tensor, Tensor]:
        edges, below = self._knots()
        return torch.cat([edges, points], 1).sort().values, torch.cat(
            [below, self._cdf(points)], 1
        ).sort().values

    def _floor(self) -> tuple[Tensor, Tensor]:
        """The centre and the scale [R, 1] of the Cauchy law."""
        mean = self._mean()[:, None]
        return mean, self._variance().sqrt()[:, None].maximum(BANDWIDTH_FLOOR * mean.abs().clamp_min(1))

    def _log_prob(self, points: Tensor) -> Tensor:
        (low, high), (centre, scale) = self._parts, self._floor()
        reach = ((high - low) / 2).maximum(TIE_WIDTH / 2 * scale)
        heights = self._p / (2 * reach)
        starts, ends = (
            torch.minimum(low, (low + high) / 2 - reach),
            torch.maximum(high, (low + high) / 2 + reach),
        )
        floor = 1 / (math.pi * scale * (1 + ((points - centre) / scale).square()))

        def at(y: Tensor) -> Tensor:
            return (heights * ((starts <= y[..., None]) & (y[..., None] < ends))).sum(-1)

        return in_chunks(at, points.T, row_size=heights.numel()).T.lerp(floor, FLOOR_SHARE).log()

    def _log_mass(self, window: Tensor) -> Tensor:
        centre, scale = self._floor()
        floor = ((window - centre) / scale).atan().diff() / math.pi
        return self._cdf(window).diff().lerp(floor.clamp_min(1e-300), FLOOR_SHARE).log()[:, 0]

    def _censor(self) -> None:
        (edges, _), limits = self._knots(), self._ends()
        edges, below = self._knots_with(limits.expand(len(edges), 2).clamp(edges[:, :1], edges[:, -1:]))
        edges = edges.clamp(*limits)
        self._parts, self._p = [edges[:, :-1], edges[:, 1:]], below.diff()

    def _blur(self, sds: Tensor) -> list[Tensor]:
        """Each quantile moves by its normal score, times what the sd should gain."""
        (edges, below), own = self._knots(), self._variance().sqrt()[:, None]
        edges = edges + (own.hypot(sds) - own) * torch.special.ndtri(below.clamp(1e-9, 1 - 1e-9))
        return [edges[:, :-1], edges[:, 1:]]


def _interpolated(points: Tensor, xs: Tensor, ys: Tensor, right: bool) -> Tensor:
    """At points [R, G], the broken line through xs and ys [R, n], which is level beyond its ends."""
    after = torch.searchsorted(xs.contiguous(), points.contiguous(), right=right)
    ends = (after - 1).clamp_min(0), after.clamp_max(xs.shape[1] - 1)
    (x0, x1), (y0, y1) = ([part.gather(1, end) for end in ends] for part in (xs, ys))
    return y0.lerp(y1, torch.where(x1 > x0, (points - x0) / (x1 - x0), 0))


class Histogram(Piecewise):
    """Bins with edges [k + 1] or [..., k + 1], and probabilities [..., k] at any scale. Each bin is uniform.

    No mass lies outside the edges. The density alone has a floor: it is 0.9999 of the histogram's, plus
    0.0001 of a Cauchy law with the same mean and sd as its centre and scale.

    >>> law = Histogram([0, 1, 3], [[0.5, 0.5]])
    >>> law.mean(), law.cdf([2]), law.crps([1]).round(3)
    (array([1.25]), array([0.75]), array([0.25]))
    """

    def __init__(self, edges: Any, probabilities: Any) -> None:
        masses, ends = as_samples(probabilities, "probabilities").double(), as_samples(edges, "edges")
        wanted = (*masses.shape[:-1], masses.shape[-1] + 1)
        if ends.shape not in (wanted, wanted[-1:]):
            raise InputError(
                f"edges have shape {list(ends.shape)}, but the probabilities need {list(wanted)}"
            )
        if (masses < 0).any():
            raise InputError("probabilities contain a negative value")
        if (ends.diff() < 0).any():
            raise InputError("edges must be in ascending order")
        super().__init__(ends.to(masses).expand(wanted), masses, not isinstance(probabilities, Tensor))


class Quantiles(Piecewise):
    """Values [..., k] at ascending levels [k], joined by a linear cdf. Values that cross are sorted.

    Beyond the outer levels the tails are exponential: the mass that is left halves over each of 20 equal
    steps, at the rate that the outermost quantiles show. Levels 0 and 1 end the support instead.
    The density has the floor of a `Histogram`.

    >>> law = Quantiles([0.1, 0.5, 0.9], [[1, 2, 4]])
    >>> law.quantile([0.3, 0.7]), law.cdf([4])
    (array([[1.5, 3. ]]), array([0.9]))
    """

    def __init__(self, levels: Any, values: Any) -> None:
        x = as_samples(values, "quantiles").double()
        below = as_tensor(levels, "levels", like=x)
        if below.shape != x.shape[-1:]:
            raise InputError(f"levels have shape {list(below.shape)}, but the quantiles need [{x.shape[-1]}]")
        if len(below) < 2 or not (below[0] >= 0 and below[-1] <= 1 and (below.diff() > 0).all()):
            raise InputError(
                "levels must be two or more ascending numbers from 0 to 1, such as 0.1, 0.5, 0.9"
            )
        if crossed := int((x.diff() < 0).any(-1).sum()):
            warnings.warn(CrossingQuantiles(crossed), stacklevel=2)
            x = x.sort().values
        (left, left_masses), (right, right_masses) = _tail(x, below), _tail(x.flip(-1), 1 - below.flip(0))
        edges = torch.cat([left.flip(-1), x, right], -1)
        masses = torch.cat([left_masses.flip(0), below.diff(), right_masses])
        super().__init__(edges, masses, not isinstance(values, Tensor))


def _tail(x: Tensor, beyond: Tensor) -> tuple[Tensor, Tensor]:
    """The edges and masses past x[..., 0], outwards. `beyond` is the mass past each of x [..., k]."""
    if beyond[0] == 0:
        return x[..., :0], beyond[:0]
    inner = int(torch.searchsorted(beyond, 1.99 * beyond[0]).clamp_max(len(beyond) - 1))
    step = (x[..., :1] - x[..., inner, None]) / (beyond[inner] / beyond[0]).log2()
    halvings = torch.arange(1, TAIL_HALVINGS + 1, dtype=x.dtype, device=x.device)
    return x[..., :1] + step * halvings, beyond[0] / 2 ** halvings.clamp_max(TAIL_HALVINGS - 1)


QUANTILES_ADVICE = (
    "each row's samples are a few numbers in ascending order, as quantiles or the centres of bins are. As "
    "samples they get an unfair NLL: give sfumato.Quantiles(levels, values) or "
    "sfumato.Histogram(edges, probabilities)"
)


def looks_like_quantiles(samples: Any) -> bool:
    """Whether samples [N, n] are few distinct values, each repeated alike, or mostly in ascending order."""
    values = np.asarray(samples)
    distinct, counts = np.unique(values[0], return_counts=True)
    labels = np.isin(values, distinct).all() and (distinct % 1 == 0).all()
    ordered = (np.diff(values) >= 0).mean() > 0.9 or np.ptp(counts) <= 1 < counts.min()
    return bool(2 < len(distinct) <= 64 and ordered and not labels)
