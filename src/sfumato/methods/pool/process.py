"""A Gaussian process that learns a length scale for each feature."""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from sfumato.methods.base import Progress, part_of
from sfumato.methods.cross_validated import Arrays
from sfumato.methods.plus.warp import fit_warps, warped
from sfumato.methods.pool.residuals import PointLearner
from sfumato.methods.units import are_indicators
from sfumato.tensors import in_chunks
from sfumato.training.adamw import adamw_step, start_moments, step_coefficients
from sfumato.training.noise import generator

MAX_ROWS = 3000  # of an exact fit, whose cost is their cube; more rows are thinned
STEPS, BATCH, LEARNING_RATE = 50, 400, 0.15
ROWS_PER_SCALE = 40  # with fewer, length scales fit the noise, so each fold must learn its own
PRIOR = 0.05  # the precision of a Gaussian prior on each log length scale
LEAST_NOISE = 1e-5  # as a variance


def covariance(a: Tensor, b: Tensor, sizes: Tensor) -> Tensor:
    """sizes[0] (1 + r) exp(-r) + sizes[1] (a.b + 1), with r = |a - b|: a Matérn 3/2 and a linear kernel."""
    products = a @ b.T
    r = (a.square().sum(1)[:, None] + b.square().sum(1)).sub_(products, alpha=2).clamp_min(1e-12).sqrt()
    return torch.addcmul(sizes[1] * (products + 1), 1 + r, (sizes[0].log() - r).exp())


def _sizes(logs: Tensor) -> Tensor:
    return logs[-3:].exp() + LEAST_NOISE


def _means(z: Tensor, points: Tensor, sizes: Tensor, coefficients: Tensor) -> np.ndarray:
    return in_chunks(
        lambda z: covariance(z, points, sizes) @ coefficients, z, row_size=4 * len(points)
    ).numpy()


class Process(PointLearner):
    """Adam raises the marginal likelihood of a few hundred rows at a time. Targets share the kernel."""

    def learn_points(self, X: np.ndarray, y: np.ndarray, progress: Progress) -> np.ndarray:
        binary, random, folds = are_indicators(X), generator(self.seed, "process"), self.folds
        self.feature_warp, self.limits = fit_warps(X), np.where(binary, np.inf, 3)
        self.scales = np.where(binary, 2 / np.ptp(X, axis=0).clip(2), 1)  # a rare label is no outlier
        x, targets, held_out = self._inputs(X), torch.tensor(y), np.zeros_like(y)
        weights = np.ones(len(X)) if self.structure.weights is None else self.structure.weights
        noise, kept = torch.tensor(weights.mean() / weights), random.permutation(len(X))[:MAX_ROWS]
        apart = len(X) < ROWS_PER_SCALE * X.shape[1] or self.structure.blocks is not None
        subsets = [np.unique(folds.fitted(fold)) for fold in range(folds.needed)]
        tunings = [
            self._tuned(x[rows], targets[rows], random, 0.6 if apart else 1, part_of(progress, 0, 0))
            for rows in (subsets if apart else [np.arange(len(X))])
        ]

        @lru_cache(1)
        def gram(logs: Tensor) -> Tensor:
            z, sizes = x[kept] * logs[:-3].exp(), _sizes(logs)
            return covariance(z, z, sizes) + torch.diag(sizes[2] * noise[kept])

        def solved(logs: Tensor, rows: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
            """The kept ones of these rows as the kernel sees them, its sizes, and their coefficients."""
            own = torch.tensor(np.flatnonzero(np.isin(kept, rows)))
            factor = torch.linalg.cholesky_ex(gram(logs)[own][:, own]).L
            return (
                x[kept][own] * logs[:-3].exp(),
                _sizes(logs),
                torch.cholesky_solve(targets[kept][own], factor),
            )

        for fold, rows in enumerate(subsets):
            logs, held = tunings[fold * apart], folds.of_row == fold
            held_out[held] = _means(x[held] * logs[:-3].exp(), *solved(logs, rows))
            progress((fold + 1) / (folds.needed + 1))
        logs = torch.stack(tunings).mean(0) if apart else tunings[0]
        self.points, self.sizes, self.coefficients = (
            part.contiguous().numpy() for part in solved(logs, kept)
        )
        self.scales = self.scales * logs[:-3].exp().numpy()
        return held_out

    def predict_points(self, X: np.ndarray) -> np.ndarray:
        return _means(self._inputs(X), *map(torch.from_numpy, (self.points, self.sizes, self.coefficients)))

    def arrays(self) -> Arrays:
        return super().arrays() | {name: getattr(self, name) for name in self._SAVED}

    def load(self, arrays: Arrays) -> None:
        super().load(arrays)
        vars(self).update({name: arrays[name] for name in self._SAVED})

    _SAVED = ("feature_warp", "scales", "limits", "sizes", "points", "coefficients")

    def _inputs(self, X: np.ndarray) -> Tensor:
        x = warped(X, self.feature_warp)
        return torch.from_numpy(x / np.sqrt(1 + (x / self.limits) ** 2) * self.scales)

    def _tuned(
        self, x: Tensor, y: Tensor, random: np.random.Generator, share: float, progress: Progress
    ) -> Tensor:
        """The logs of a factor for each feature, and of the sizes of the two kernels and the noise."""
        steps, x = math.ceil(share * STEPS * min(self.settings.effort, 9) ** 0.5), x.float()
        start = x.new_tensor(
            [-0.5 * math.log(1 + x.var(0, correction=0).sum().item())] * x.shape[1] + [0, -2, -2]
        )[None]
        logs, moments = start.clone().requires_grad_(), start_moments([start])
        rates = LEARNING_RATE * np.linspace(1.5, 0.2, steps) * (STEPS / steps) ** 0.5
        for step, numbers in enumerate(step_coefficients(np.arange(1, steps + 1), rates, 0, (0.8, 0.95))):
            rows = random.permutation(len(x))[: int(share * BATCH)]
            z, sizes = x[rows] * logs[0, :-3].exp(), _sizes(logs[0])
            gram = covariance(z, z, sizes) + sizes[2] * torch.eye(len(z))
            factor, failed = torch.linalg.cholesky_ex(gram.detach().double())
            if failed:  # the noise has become too small for float32
                logs.detach()[0, -1] += 1
                continue
            inverse = torch.cholesky_inverse(factor)
            solved = inverse @ y[rows]
            slope = (inverse - solved @ solved.T / y.shape[1]).float()  # of twice the NLL, in the Gram matrix
            loss = (slope * gram).sum() + PRIOR * (logs - start).square().sum()
            adamw_step(
                x.new_tensor(numbers), [logs.detach()], [*torch.autograd.grad(loss, logs)], moments, None
            )
            progress(step / steps)
        return logs.detach()[0].double()
