"""A fitted method, seen one target at a time and a bounded number of rows at a time."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import torch

from sfumato.errors import InputError
from sfumato.estimator.guards import Guards
from sfumato.estimator.layout import Encoded
from sfumato.forecasts.distributions import Distribution
from sfumato.joint import JointDistribution, JointSamples
from sfumato.methods.base import Method, Progress, no_progress
from sfumato.methods.structure import Structure
from sfumato.registry.adapter import Adapter
from sfumato.registry.entry import Entry
from sfumato.tables.limits import MAX_CELLS

CHUNK_ROWS = 500
ENCODED_CELLS = 4_000_000  # at a time
JOINED_DRAWS = 1000

Features = np.ndarray | Encoded
Laws = list[Distribution | JointDistribution]  # one for each fit
Statistic = Callable[[Distribution, slice, int], np.ndarray]  # of some rows' distributions for one target


@dataclass(frozen=True)
class FittedMethod:
    method: Method
    guards: Guards
    joint: bool  # one fit for all targets; otherwise the method's splits are the targets

    @classmethod
    def create(cls, entry: Entry, settings: dict[str, Any], guards: Guards, device: str) -> "FittedMethod":
        return cls(entry.create(settings, device), guards, len(guards.scale) > 1 and entry.several_targets)

    @property
    def targets(self) -> int:
        return len(self.guards.scale)

    @property
    def fits(self) -> int:
        return 1 if self.joint else self.targets

    def fit(
        self, X: np.ndarray, y: np.ndarray, structure: Structure, seed: int, progress: Progress = no_progress
    ) -> None:
        """Fit features [N, F] and targets [N, D]."""
        seeds, y = np.random.SeedSequence(seed).generate_state(self.fits).tolist(), y / self.guards.scale
        self.method.structure = structure
        with torch_defaults(self.method):
            self.method.fit(
                np.stack([self.guards.inputs(X)] * self.fits),
                y[None] if self.joint else y.T.copy(),
                seeds,
                progress,
            )

    def held_out_rows(self) -> np.ndarray:
        """The training rows that every fit can predict out of fold."""
        return reduce(np.intersect1d, map(self.method.held_out_rows, range(self.fits)))

    def summarise(self, X: Features, statistic: Statistic, rows: np.ndarray | None = None) -> np.ndarray:
        """A statistic of every row and target [N, D, ...]. With `rows`, X are those training rows."""
        parts = []
        for chunk, laws in self._chunks(X, rows):
            each_target = [marginal for law in laws for marginal in marginals(law)]
            parts.append(np.stack([statistic(law, chunk, d) for d, law in enumerate(each_target)], 1))
        return np.concatenate(parts)

    def distribution(self, X: Features, seed: int) -> Distribution | JointDistribution:
        """All rows' distributions as one. Targets that were fitted apart are joined by independent draws."""
        size = JOINED_DRAWS if self.fits > 1 else self._predict(X[:1])[0].weights.size
        if len(X) * size * self.targets > MAX_CELLS:
            most = MAX_CELLS // (size * self.targets)
            raise InputError(
                f"distributions of {len(X):,} rows are too large; ask for at most {most:,} at a time"
            )
        if self.fits > 1:
            return JointSamples(self.sample(X, JOINED_DRAWS, seed)).bounded(*self.guards.bounds)
        first, *rest = (laws[0] for _, laws in self._chunks(X))
        return first.followed_by(rest)

    def sample(self, X: Features, count: int, seed: int) -> np.ndarray:
        """Draws [N, count, D]. Targets that were fitted apart are drawn independently."""
        rng, draws = np.random.default_rng(seed), np.empty((len(X), count, self.targets))
        for chunk, laws in self._chunks(X):
            draws[chunk] = np.dstack([law.sample(count, seed=int(rng.integers(2**32))) for law in laws])
        return draws

    def _chunks(self, X: Features, rows: np.ndarray | None = None) -> Iterator[tuple[slice, Laws]]:
        step = CHUNK_ROWS * max(1, ENCODED_CELLS // (CHUNK_ROWS * len(self.guards.slopes)))
        far_rows, far_cells = 0, np.zeros(len(self.guards.slopes))
        for start in range(0, len(X), step):
            block = X[start : start + step]
            far = self.guards.excess(block) > 0
            far_rows, far_cells = far_rows + far.any(1).sum(), far_cells + far.sum(0)
            for at in range(0, len(block), CHUNK_ROWS):
                chunk = slice(start + at, start + at + CHUNK_ROWS)
                yield chunk, self._predict(block[at : at + CHUNK_ROWS], None if rows is None else rows[chunk])
        if far_rows and isinstance(X, Encoded):
            warnings.warn(
                f"{far_rows} row(s) lie far outside the fitted data, most often in column "
                f"{X.encoder.sources[far_cells.argmax()]!r}; their forecasts widen with the distance",
                stacklevel=4,
            )

    def _predict(self, X: np.ndarray, rows: np.ndarray | None = None) -> Laws:
        x, excess, fits = self.guards.inputs(X), self.guards.excess(X), range(self.fits)
        with torch_defaults(self.method):
            laws = [
                self.method.predict(fit, x) if rows is None else self.method.out_of_fold(fit, x, rows)
                for fit in fits
            ]
        return [self.guards.outputs(laws[fit], excess, slice(None) if self.joint else fit) for fit in fits]


@contextmanager
def torch_defaults(method: Method) -> Iterator[None]:
    """Our own networks train in float32 and with gradients, whatever the calling program has set."""
    if isinstance(method, Adapter):
        yield
        return
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_default_dtype(dtype)


def marginals(prediction: Distribution | JointDistribution) -> list[Distribution]:
    if isinstance(prediction, JointDistribution):
        return [prediction.marginal(target) for target in range(prediction.targets)]
    return [prediction]
