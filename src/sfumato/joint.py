"""Distributions of several targets at once."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sfumato.errors import InputError
from sfumato.forecasts.batch import Batch
from sfumato.forecasts.distributions import Distribution, GaussianMixture, Samples
from sfumato.forecasts.mixtures import joint_gaussian_log_prob
from sfumato.scoring import energy_score
from sfumato.tensors import as_samples, as_targets, as_tensor, check_finite

ENERGY_DRAWS = 1000  # a mixture's energy score has no closed form


class JointDistribution(Batch):
    """Laws of d targets. Summaries have shape [..., d]; intervals [..., d, 2]."""

    @property
    def targets(self) -> int:
        return self._parts[0].shape[-1]

    def marginal(self, target: int) -> Distribution:
        """The law of one target alone."""
        marginal = self._marginal(target, None if self._even else self._unflat(self._p))
        if self._offset is None:
            marginal._numpy = self._numpy
            return marginal
        offset, scale = (value.expand(self.targets)[target] for value in (self._offset, self._scale))
        marginal = marginal.rescaled(offset, scale)
        return marginal if self._limits is None else marginal.bounded(*self._limits[:, target].tolist())

    def mean(self) -> Any:
        return self._stack([self.marginal(target).mean() for target in range(self.targets)])

    def std(self) -> Any:
        return self._stack([self.marginal(target).std() for target in range(self.targets)])

    def quantile(self, q: Any) -> Any:
        return self._stack([self.marginal(target).quantile(q) for target in range(self.targets)])

    @abstractmethod
    def energy_score(self, y: Any) -> Any:
        """The energy score at y [..., d], in the targets' own units."""

    @abstractmethod
    def _marginal(self, target: int, weights: Tensor | None) -> Distribution: ...

    def _unflat(self, rows: Tensor) -> Tensor:
        return rows.reshape(*self.shape, *rows.shape[1:])

    def _stack(self, per_target: list) -> Any:
        return (np.stack if self._numpy else torch.stack)(per_target, len(self.shape))


class JointSamples(JointDistribution):
    """Point masses at values [..., n, d], with weights [..., n] at any scale (None: equal).

    >>> law = JointSamples([[[0, 0], [3, 4]]])
    >>> law.mean(), law.energy_score([[0, 0]])
    (array([[1.5, 2. ]]), array([1.25]))
    """

    def __init__(self, values: Any, weights: Any = None, paper_kde: bool = False) -> None:
        super().__init__([as_samples(values, axes=2)], weights, 2, not isinstance(values, Tensor))
        self.paper_kde = paper_kde

    @property
    def values(self) -> Any:
        return self._position(self._parts[0])

    def sample(self, n_samples: int, seed: int = 0) -> Any:
        return self._position(self._parts[0].take_along_dim(self._draw(n_samples, seed)[0][..., None], 1))

    def energy_score(self, y: Any) -> Any:
        return energy_score(self.values, y, None if self._even else self.weights)

    def _marginal(self, target: int, weights: Tensor | None) -> Samples:
        return Samples(self._unflat(self._parts[0][..., target]), weights, self.paper_kde)


class JointGaussianMixture(JointDistribution):
    """Mixtures sum_k p_k N(mean_k, L_k L_k'): means [..., k, d] and Cholesky factors [..., k, d, d].

    >>> JointGaussianMixture([[[0, 0]]], [[[[1, 0], [3, 4]]]]).std()
    array([[1., 5.]])
    """

    def __init__(self, means: Any, factors: Any, weights: Any = None) -> None:
        centres = as_samples(means, "means", axes=2)
        lower = as_tensor(factors, "factors", like=centres)
        if lower.shape != (*centres.shape, centres.shape[-1]):
            raise InputError(
                f"factors have shape {list(lower.shape)}, but the means have {list(centres.shape)}"
            )
        check_finite(lower, "factors")
        if lower.triu(1).any() or (lower.diagonal(dim1=-2, dim2=-1) <= 0).any():
            raise InputError("factors must be lower triangular with a positive diagonal")
        super().__init__([centres, lower], weights, 2, not isinstance(means, Tensor))

    @property
    def means(self) -> Any:
        return self._position(self._parts[0], clip=False)

    @property
    def factors(self) -> Any:
        return self._length(self._parts[1].mT).swapaxes(-1, -2)

    def sample(self, n_samples: int, seed: int = 0) -> Any:
        picks, generator = self._draw(n_samples, seed)
        rows = torch.arange(len(picks), device=picks.device)[:, None]
        means, factors = (part[rows, picks] for part in self._parts)
        noise = torch.empty_like(means).normal_(generator=generator)
        return self._position(means + (factors * noise[..., None, :]).sum(-1))

    def log_prob(self, y: Any) -> Any:
        """The joint log density at y [..., d]."""
        targets = as_targets(y, (*self.shape, self.targets), self._p.device, vector=True)
        means, factors = self._parts
        logs = joint_gaussian_log_prob(means, factors, self._inner(targets).reshape(-1, 1, self.targets))
        stretch = torch.as_tensor(self._scale).expand(self.targets).log().sum().item()
        logs = (self._p.log() + logs).logsumexp(1)
        if self._limits is not None:
            logs = logs.where((targets == targets.clamp(*self._limits)).all(-1).flatten(), -torch.inf)
        return self._answer(logs) - stretch

    def energy_score(self, y: Any) -> Any:
        """An unbiased estimate, from ENERGY_DRAWS draws."""
        return energy_score(self.sample(ENERGY_DRAWS), y, fair=True)

    def _censor(self) -> None:
        """The draws and the marginals are clipped when they are made."""

    def _blur(self, sds: Tensor) -> list[Tensor]:
        means, factors = self._parts
        wider = torch.linalg.cholesky_ex(
            factors.double() @ factors.double().mT + sds.double().square().diag_embed()
        ).L
        return [means, torch.where(sds.any(-1)[..., None, None], wider.to(factors), factors)]

    def _marginal(self, target: int, weights: Tensor | None) -> GaussianMixture:
        means, factors = map(self._unflat, self._parts)
        return GaussianMixture(means[..., target], factors[..., target, :].norm(dim=-1), weights)


def samples_forecast(
    values: Tensor, shares: Tensor | None, paper_kde: bool = False
) -> Samples | JointSamples:
    """The forecast of values [B, n, D], for one target or several."""
    if values.shape[-1] == 1:
        return Samples(values[..., 0], shares, paper_kde)
    return JointSamples(values, shares, paper_kde)


def mixture_forecast(
    means: Tensor, factors: Tensor, weights: Tensor | None
) -> GaussianMixture | JointGaussianMixture:
    """The forecast of means [B, K, D] and Cholesky factors [B, K, D, D]."""
    if means.shape[-1] == 1:
        return GaussianMixture(means[..., 0].contiguous(), factors[..., 0, 0], weights)
    return JointGaussianMixture(means, factors, weights)
