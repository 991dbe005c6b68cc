"""What scalar and joint distributions share: batch shape, weights, units and the choice of components."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from sfumato.acceleration import accelerated, on_cpu
from sfumato.errors import InputError
from sfumato.tensors import as_weights, in_chunks, shares_of

MAX_DRAWS = 10**9


@accelerated("sampling:invert", when=on_cpu)
def _invert(running: Tensor, levels: Tensor) -> Tensor:
    """Where running sums [R, n], which end at 1, first exceed each of levels [R, m] in [0, 1)."""
    return torch.searchsorted(running, levels, right=True)


class Batch(ABC):
    """Distributions with batch shape `shape`, each a weighted set of components.

    Components are kept as flat rows in the units and precision that they came in. `rescaled` adds a
    float64 change of units on top, so float32 networks lose nothing on targets like 1e9 + noise.
    """

    def __init__(self, parts: list[Tensor], weights: Any, axes: int, numpy: bool) -> None:
        centres = parts[0]
        self.shape, count = tuple(centres.shape[:-axes]), centres.shape[-axes]
        self._parts = [part.reshape(-1, *part.shape[len(self.shape) :]) for part in parts]
        self._even = weights is None
        shares = centres.new_tensor(1 / count)
        if weights is not None:
            shares = shares_of(as_weights(weights, torch.Size((*self.shape, count)), centres)).reshape(
                -1, count
            )
        self._p = shares.expand(len(self._parts[0]), count)
        self._numpy = numpy
        self._offset: Any = None
        self._scale: Any = 1.0
        self._limits: Any = None  # [2] or [2, d], in outer units

    def rescaled(self, offset: Any, scale: Any) -> Self:
        """The law of offset + scale * Y for scale > 0, answering in float64 NumPy."""
        result = self._copy()
        offset, scale = (
            torch.as_tensor(v, dtype=torch.float64, device=self._p.device) for v in (offset, scale)
        )
        result._offset = offset if self._offset is None else offset + scale * self._offset
        result._scale, result._numpy = scale * self._scale, True
        result._limits = None if self._limits is None else offset + scale * self._limits
        return result

    def bounded(self, low: Any, high: Any) -> Self:
        """The law of Y clipped to [low, high]: what lay outside becomes a point mass on the bound."""
        result = self.rescaled(0, 1)
        result._limits = torch.tensor(np.array([low, high], float), device=self._p.device)
        result._censor()
        return result

    def blurred(self, sd: Any) -> Self:
        """The law of Y plus Gaussian noise, with an sd for each row: [...], or [..., d] for d targets."""
        result, centres = self._copy(), self._parts[0]
        sds = torch.as_tensor(sd, device=centres.device) / self._scale
        result._parts = self._blur(sds.to(centres).reshape(len(centres), 1, *centres.shape[2:]))
        return result

    def __getitem__(self, index: Any) -> Self:
        rows = torch.arange(len(self._p), device=self._p.device).reshape(self.shape)[index]
        result = self._copy()
        result.shape, result._p = tuple(rows.shape), self._p[rows.flatten()]
        result._parts = [part[rows.flatten()] for part in self._parts]
        return result

    def followed_by(self, others: Sequence["Batch"]) -> Self:
        """One batch along the first axis. The others must be of the same kind and in the same units."""
        batches: list[Batch] = [self, *others]
        result = self._copy()
        result.shape = (sum(batch.shape[0] for batch in batches), *self.shape[1:])
        counts = [batch._p.shape[1] for batch in batches]  # those with fewer components get weightless ones
        picks = [torch.arange(max(counts), device=self._p.device).clamp_max(count - 1) for count in counts]
        padded = ([part[:, own] for part in batch._parts] for batch, own in zip(batches, picks, strict=True))
        result._parts = [torch.cat(parts) for parts in zip(*padded, strict=True)]
        result._p = torch.cat([pad(batch._p, (0, max(counts) - batch._p.shape[1])) for batch in batches])
        result._even = all(batch._even for batch in batches) and len(set(counts)) == 1
        return result

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape}, components={self._p.shape[1]})"

    @property
    def weights(self) -> Any:
        """[..., n], summing to 1."""
        return self._answer(self._p)

    def interval(self, coverage: float = 0.9) -> Any:
        """The central interval that holds `coverage` of the mass; lower and upper along a new last axis."""
        if not 0 < coverage < 1:
            raise InputError(f"coverage must lie between 0 and 1, not {coverage}")
        return self.quantile([(1 - coverage) / 2, (1 + coverage) / 2])

    @abstractmethod
    def quantile(self, q: Any) -> Any:
        """The smallest y with cdf(y) >= q. Several levels lie along a new last axis."""

    @abstractmethod
    def sample(self, n_samples: int, seed: int = 0) -> Any:
        """Independent draws: [..., n_samples], or [..., n_samples, d] for d targets."""

    def _censor(self) -> None:
        """Move the components within `_limits`. This and `_blur` suit point masses."""
        self._parts = [part.clamp(*self._inner(self._limits)) for part in self._parts]

    def _blur(self, sds: Tensor) -> list[Tensor]:
        """Every row gets the same normal scores, so that it does not depend on the other rows."""
        centres = self._parts[0]
        ranks = np.random.RandomState(0).rand(*centres.shape[1:]).argsort(0)
        scores = torch.special.ndtri(centres.new_tensor((ranks + 0.5) / len(ranks)))
        p = self._p.reshape(*self._p.shape, *[1] * (centres.ndim - 2))
        return [part + sds * (scores - (p * scores).sum(1, keepdim=True)) for part in self._parts]

    def _copy(self) -> Self:
        result = copy(self)
        vars(result).pop("_kde", None)
        return result

    def _answer(self, rows: Tensor) -> Any:
        result = rows.reshape((*self.shape, *rows.shape[1:]))
        if self._offset is not None:
            result = result.double()
        return result.numpy(force=True)[()] if self._numpy else result

    def _position(self, rows: Tensor, clip: bool = True) -> Any:
        outer = rows if self._offset is None else self._offset + self._scale * rows.double()
        return self._answer(outer.clamp(*self._limits) if clip and self._limits is not None else outer)

    def _length(self, rows: Tensor) -> Any:
        return self._answer(rows if self._offset is None else self._scale * rows.double())

    def _inner(self, y: Tensor) -> Tensor:
        return (y if self._offset is None else (y.double() - self._offset) / self._scale).to(self._p.dtype)

    def _draw(self, count: int, seed: int) -> tuple[Tensor, torch.Generator]:
        """Which component each of `count` draws per row comes from, and the generator for further noise."""
        if count < 1:
            raise InputError(f"the number of samples must be at least 1, not {count}")
        if count * len(self._p) > MAX_DRAWS:
            raise InputError(
                f"{count:,} samples for {len(self._p):,} rows pass the limit of {MAX_DRAWS:,} in all"
            )
        generator = torch.Generator(self._p.device).manual_seed(seed)
        rows, components = self._p.shape
        if self._even:
            return torch.randint(
                components, (rows, count), generator=generator, device=self._p.device
            ), generator

        def pick(p: Tensor) -> Tensor:
            running = p.detach().cumsum(1, dtype=torch.float64)
            levels = torch.rand(len(p), count, generator=generator, device=p.device, dtype=torch.float64)
            return _invert(running / running[:, -1:], levels)

        return in_chunks(pick, self._p, row_size=components + count), generator
