"""What every method predicts: a batch of weighted samples or of Gaussian mixtures."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from sfumato.errors import InputError
from sfumato.forecasts import mixtures
from sfumato.forecasts.bandwidths import bandwidths
from sfumato.forecasts.batch import Batch
from sfumato.scoring import ascending, sample_score
from sfumato.tensors import as_samples, as_targets, as_tensor, in_chunks, is_extreme

GRID_TOLERANCE = 1e-5  # of a step
SMOOTHED_SHARE = 1e-3


class Distribution(Batch):
    """Scalar distributions. `y` holds one value per row, [...]; `cdf` and `log_prob` also take [..., G]."""

    def mean(self) -> Any:
        """E[Y], [...]."""
        return self._position(self._mean())

    def std(self) -> Any:
        """The standard deviation, [...]."""
        return self._length(self._variance().sqrt())

    def quantile(self, q: Any) -> Any:
        levels = as_tensor(q, "quantile levels").to(self._p.device, torch.float64)
        if levels.ndim > 1 or not ((levels >= 0) & (levels <= 1)).all():
            raise InputError(f"quantile levels must be a number or a list of numbers from 0 to 1, not {q}")
        return self._position(self._quantile(levels.reshape(-1)).reshape(len(self._p), *levels.shape))

    def cdf(self, y: Any) -> Any:
        """P(Y <= y)."""
        return self._answer(self._at(self._cdf, y).clamp(0, 1))

    def crps(self, y: Any) -> Any:
        """The integral over x of (cdf(x) - 1[x >= y])^2, which is `E|Y - y| - E|Y - Y'| / 2`."""
        return self._length(self._crps(self._targets(y)))

    def tail_crps(self, y: Any) -> Any:
        """The CRPS with weight on the left tail, and on the right: [..., 2] (Gneiting & Ranjan, 2011).

        Each is the integral over t of 2 (1[y < q(t)] - t) (q(t) - y) w(t), with w = (1 - t)^2 or t^2.
        """
        return self._length(self._tail_crps(self._targets(y)))

    def pit(self, y: Any, seed: int = 0) -> Any:
        """The cdf at y, drawn uniformly across any jump there: uniform if the distribution is right."""
        targets = self._targets(y)[:, None]
        before, after = self._cdf(targets.nextafter(targets - math.inf))[:, 0], self._cdf(targets)[:, 0]
        share = torch.rand(len(targets), generator=torch.Generator().manual_seed(seed)).to(after)
        return self._answer(before.lerp(after, share).clamp(0, 1))

    def log_prob(self, y: Any) -> Any:
        """The log density; for samples, that of their KDE."""
        return self._answer(self._at(self._log_prob, y)) - math.log(self._scale)

    def log_mass(self, y: Any, width: float) -> Any:
        """log P(y - width/2 < Y <= y + width/2) under the density. Samples on y's grid count as masses."""
        points = self._targets(y).double()[:, None]
        window = points + points.new_tensor([-0.5, 0.5]) * width / float(self._scale)
        return self._answer(self._log_mass(window))

    @abstractmethod
    def density(self) -> "Distribution":
        """The law whose density `log_prob` gives."""

    @abstractmethod
    def _quantile(self, levels: Tensor) -> Tensor: ...

    @abstractmethod
    def _cdf(self, points: Tensor) -> Tensor: ...

    @abstractmethod
    def _crps(self, targets: Tensor) -> Tensor: ...

    @abstractmethod
    def _tail_crps(self, targets: Tensor) -> Tensor: ...

    def _moments(self) -> tuple[Tensor, Tensor | float]:
        """Each component's mean and variance."""
        return self._parts[0], 0.0

    def _mean(self) -> Tensor:
        return (self._p * self._moments()[0]).sum(1)

    def _variance(self) -> Tensor:
        means, variances = self._moments()
        return (self._p * ((means - self._mean()[:, None]).square() + variances)).sum(1)

    def _ends(self) -> Tensor:
        """The limits [2] in inner units."""
        return (
            self._p.new_tensor([-math.inf, math.inf]) if self._limits is None else self._inner(self._limits)
        )

    def _log_prob(self, points: Tensor) -> Tensor:
        return self.density()._log_prob(points)

    def _log_mass(self, window: Tensor) -> Tensor:
        return self.density()._log_mass(window)

    def _targets(self, y: Any) -> Tensor:
        return self._inner(as_targets(y, self.shape, self._p.device)).reshape(-1)

    def _at(self, function: Callable[[Tensor], Tensor], y: Any) -> Tensor:
        points = as_tensor(y, "y").to(self._p.device)
        if points.ndim <= len(self.shape) or (self.shape and points.shape == (*self.shape, 1)):
            return function(self._targets(points)[:, None])[:, 0]
        if points.shape[:-1] != self.shape or points.isnan().any():
            raise InputError(f"y must have no NaN and shape {list(self.shape)}, or one more axis for a grid")
        return function(self._inner(points).reshape(len(self._p), points.shape[-1]))


class GaussianMixture(Distribution):
    """Mixtures sum_k p_k N(mean_k, sd_k^2): means, sds and weights [..., k]. Weights have any scale.

    >>> law = GaussianMixture(means=[[-1, 1], [0, 2]], sds=0.5)
    >>> law.shape, law.mean()
    ((2,), array([0., 1.]))
    >>> law.cdf([0, 1])
    array([0.5, 0.5])
    """

    def __init__(self, means: Any, sds: Any, weights: Any = None) -> None:
        centres = as_samples(means, "means")
        spreads = as_tensor(sds, "sds")
        centres = centres.double() if is_extreme(spreads.float()) else centres
        spreads = spreads.to(centres)
        if spreads.ndim and spreads.shape != centres.shape:
            raise InputError(
                f"sds have shape {list(spreads.shape)}, but the means have {list(centres.shape)}"
            )
        if not ((spreads > 0) & (spreads < math.inf)).all():
            raise InputError("sds must be positive and finite")
        super().__init__([centres, spreads.expand_as(centres)], weights, 1, not isinstance(means, Tensor))

    @property
    def means(self) -> Any:
        return self._position(self._parts[0], clip=False)

    @property
    def sds(self) -> Any:
        return self._length(self._parts[1])

    def sample(self, n_samples: int, seed: int = 0) -> Any:
        picks, generator = self._draw(n_samples, seed)
        means, sds = (part.gather(1, picks) for part in self._parts)
        return self._position(means + sds * torch.empty_like(means).normal_(generator=generator))

    def density(self) -> "GaussianMixture":
        return self

    def _components(self) -> tuple[Tensor, Tensor, Tensor]:
        return self._parts[0].contiguous(), self._parts[1].contiguous(), self._p.contiguous()

    def _censor(self) -> None:
        self.__class__ = Censored

    def _blur(self, sds: Tensor) -> list[Tensor]:
        return [self._parts[0], self._parts[1].hypot(sds)]

    def _moments(self) -> tuple[Tensor, Tensor]:
        return self._parts[0], self._parts[1].square()

    def _log_prob(self, points: Tensor) -> Tensor:
        return mixtures.mixture_log_prob(*self._components(), points)

    def _log_mass(self, window: Tensor) -> Tensor:
        return mixtures.mixture_log_mass(*self._components(), window)

    def _quantile(self, levels: Tensor) -> Tensor:
        return mixtures.mixture_quantile(*self._components(), levels)

    def _cdf(self, points: Tensor) -> Tensor:
        return mixtures.mixture_cdf(*self._components(), points)

    def _crps(self, targets: Tensor) -> Tensor:
        return mixtures.mixture_crps(*self._components(), targets)

    def _tail_crps(self, targets: Tensor) -> Tensor:
        return mixtures.mixture_score(
            mixtures.tail_crps_integrands, *self._components(), targets, self._ends()
        )


class Censored(GaussianMixture):
    """A mixture whose mass outside its limits lies on them.

    A point mass has no density, so `log_prob` draws it as a narrow half Gaussian just inside the limit.
    """

    _spike = 0.05  # that half Gaussian's sd, over its component's

    def _moments(self) -> tuple[Tensor, Tensor]:
        return mixtures.censored_moments(self._parts[0], self._parts[1], *self._ends())

    def _cdf(self, points: Tensor) -> Tensor:
        low, high = self._ends()
        return torch.where(points >= high, 1, super()._cdf(points) * (points >= low))

    def _crps(self, targets: Tensor) -> Tensor:
        return mixtures.mixture_score(mixtures.crps_integrand, *self._components(), targets, self._ends())[
            :, 0
        ]

    def _log_prob(self, points: Tensor) -> Tensor:
        (means, sds, p), (low, high) = self._components(), self._ends()
        spikes = [
            (
                end.expand_as(means),
                (self._spike * sds).clamp_max((high - low) / 5),
                2 * p * torch.special.ndtr(side * (means - end) / sds),
            )
            for side, end in [(-1, low), (1, high)]
            if end.isfinite()
        ]
        means, sds, p = (torch.cat(parts, 1) for parts in zip((means, sds, p), *spikes, strict=True))
        return mixtures.mixture_log_prob(means, sds, p, points).where(
            (low <= points) & (points <= high), -math.inf
        )

    def _log_mass(self, window: Tensor) -> Tensor:
        low, high = self._ends()
        window = torch.where(window < low, -math.inf, torch.where(window >= high, math.inf, window))
        return super()._log_mass(window).where(window[:, 0] < window[:, 1], -math.inf)


class Samples(Distribution):
    """Point masses sum_i p_i delta(x_i) at values [..., n], with weights at any scale (None: equal).

    Their density is the adaptive KDE. With `paper_kde`, its bandwidths ignore the weights, as the paper's do.

    >>> law = Samples([[0, 1, 3]], weights=[2, 1, 1])
    >>> law.quantile(0.75), law.crps([2])
    (array([1.]), array([0.875]))
    """

    def __init__(self, values: Any, weights: Any = None, paper_kde: bool = False) -> None:
        super().__init__([as_samples(values)], weights, 1, not isinstance(values, Tensor))
        self.paper_kde = paper_kde

    @property
    def values(self) -> Any:
        return self._position(self._parts[0])

    def sample(self, n_samples: int, seed: int = 0) -> Any:
        return self._position(self._parts[0].gather(1, self._draw(n_samples, seed)[0]))

    def density(self) -> GaussianMixture:
        return self._kde

    @cached_property
    def _kde(self) -> GaussianMixture:
        return self._smoothed(exact=False)

    def _log_mass(self, window: Tensor) -> Tensor:
        """Points on the grid that the windows tile keep their mass, but for a share against zero counts."""
        density = self._kde
        places = (self._parts[0] - window.mean(1, keepdim=True)) / window.diff()
        on_grid = (places - places.round()).abs() < GRID_TOLERANCE
        own = (self._p * (on_grid & (places.round() == 0))).sum(1)
        smoothed = density._copy()
        smoothed._p = self._p * torch.where(on_grid, SMOOTHED_SHARE, 1) if on_grid.any() else density._p
        return smoothed._log_mass(window).logaddexp((own.double() * (1 - SMOOTHED_SHARE)).log())

    def _smoothed(self, exact: bool) -> GaussianMixture:
        values = self._parts[0]
        sds = bandwidths(values, None if self._even or self.paper_kde else self._p, exact)
        return self._as_mixture(values, sds)

    def _as_mixture(self, means: Tensor, sds: Tensor) -> GaussianMixture:
        """With the same rows, weights and units."""
        mixture = object.__new__(GaussianMixture if self._limits is None else Censored)
        vars(mixture).update(vars(self), _parts=[means, sds], _spike=1.0)  # a kernel is narrow already
        return mixture

    def _quantile(self, levels: Tensor) -> Tensor:
        slack = 4 * torch.finfo(self._p.dtype).eps  # so that 0.1 + 0.2 + 0.3 reaches 0.6

        def of_rows(values: Tensor, p: Tensor) -> Tensor:
            if self._even and values.is_cpu and not values.requires_grad:  # sorting is faster than ordering
                ranks = (levels * (1 - slack) * values.shape[1]).ceil().long().clamp_min(1) - 1
                return torch.from_numpy(np.sort(values.numpy()))[:, ranks]
            order = ascending(values.detach())
            running = p.gather(1, order).cumsum(1, dtype=torch.float64)
            wanted = (levels * (1 - slack)).clamp_min(1e-300) * running[:, -1:]
            return values.gather(1, order.gather(1, torch.searchsorted(running, wanted)))

        return in_chunks(of_rows, self._parts[0], self._p, row_size=self._p.shape[1])

    def _cdf(self, points: Tensor) -> Tensor:
        def of_rows(values: Tensor, p: Tensor, points: Tensor) -> Tensor:
            if points.shape[1] == 1:
                return (p * (values <= points)).sum(1, keepdim=True)
            order = ascending(values.detach())
            running = pad(p.gather(1, order).cumsum(1), (1, 0))
            return running.gather(
                1, torch.searchsorted(values.gather(1, order), points.contiguous(), right=True)
            )

        return in_chunks(
            of_rows, self._parts[0], self._p, points, row_size=self._p.shape[1] + points.shape[1]
        )

    def _crps(self, targets: Tensor) -> Tensor:
        p = None if self._even else self._p
        return sample_score(self._parts[0][..., None], targets[:, None], p).clamp_min(0)

    def _tail_crps(self, targets: Tensor) -> Tensor:
        def of_rows(values: Tensor, p: Tensor, y: Tensor) -> Tensor:
            errors = pad(values - y, (0, 1))  # y joins the samples, without weight
            order = ascending(errors.detach())
            errors, below = errors.gather(1, order), pad(p, (0, 1)).gather(1, order).cumsum(1)
            heights = mixtures.tail_crps_integrands(below[:, :-1], errors[:, :-1] < 0)
            return (errors.diff()[:, None] @ heights)[:, 0]

        return in_chunks(of_rows, self._parts[0], self._p, targets[:, None], row_size=4 * self._p.shape[1])


def kde(
    samples: Any, weights: Any = None, *, paper_rule: bool = False, exact: bool = False
) -> GaussianMixture:
    """The adaptive Gaussian KDE of samples [..., n]: sum_i p_i N(x_i, h^2 g / f_i).

    With m = 1 / sum p^2 effective samples, h = sd (3m/4)^(-1/5). The pilot f is the KDE of bandwidth h, and
    g is its geometric mean. Weights shape these too, unless `paper_rule` is set. `exact` sums the pilot over
    all pairs, in O(n^2), instead of on a grid.

    >>> kde([0, 1, 100], weights=[1, 1, 0]).log_prob(0.5).round(4)
    np.float64(-0.7853)
    """
    return Samples(samples, weights, paper_rule)._smoothed(exact)
