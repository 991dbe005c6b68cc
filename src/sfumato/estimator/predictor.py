"""A fitted method, seen one target at a time and a bounded number of rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from sfumato.datasets.checks import MAX_CELLS
from sfumato.distributions import Distribution
from sfumato.errors import InputError
from sfumato.joint import JointDistribution, JointSamples
from sfumato.methods.base import Method, Progress, no_progress
from sfumato.methods.registry import Entry

CHUNK_ROWS = 500
JOINED_DRAWS = 1000

Statistic = Callable[[Distribution, slice, int], np.ndarray]  # of some rows' distributions for one target


def chunks(rows: int) -> Iterator[slice]:
    return (slice(start, start + CHUNK_ROWS) for start in range(0, rows, CHUNK_ROWS))


@dataclass(frozen=True)
class Predictor:
    method: Method
    targets: int
    joint: bool  # one fit for all targets; otherwise the method's splits are the targets

    @classmethod
    def create(cls, entry: Entry, settings: dict[str, Any], targets: int, device: str) -> "Predictor":
        return cls(entry.create(settings, device), targets, joint=targets > 1 and entry.several_targets)

    @property
    def fits(self) -> int:
        return 1 if self.joint else self.targets

    def fit(self, X: np.ndarray, y: np.ndarray, seed: int, progress: Progress = no_progress) -> None:
        """Fit features [N, F] and targets [N, D]."""
        seeds = np.random.SeedSequence(seed).generate_state(self.fits).tolist()
        self.method.fit(np.stack([X] * self.fits), y[None] if self.joint else y.T.copy(), seeds, progress)

    def predict(
        self, X: np.ndarray, rows: np.ndarray | None = None
    ) -> list[Distribution | JointDistribution]:
        """Each fit's distributions. With `rows`, X are those training rows, predicted out of fold."""
        if rows is None:
            return [self.method.predict(fit, X) for fit in range(self.fits)]
        return [self.method.out_of_fold(fit, X, rows) for fit in range(self.fits)]

    def held_out_rows(self) -> np.ndarray:
        """The training rows that every fit can predict out of fold."""
        return reduce(np.intersect1d, map(self.method.held_out_rows, range(self.fits)))

    def summarise(self, X: np.ndarray, statistic: Statistic, rows: np.ndarray | None = None) -> np.ndarray:
        """A statistic of every row and target [N, D, ...]."""
        parts = []
        for chunk in chunks(len(X)):
            predictions = self.predict(X[chunk], None if rows is None else rows[chunk])
            each_target = [marginal for prediction in predictions for marginal in marginals(prediction)]
            parts.append(
                np.stack([statistic(law, chunk, target) for target, law in enumerate(each_target)], 1)
            )
        return np.concatenate(parts)

    def distribution(self, X: np.ndarray, seed: int) -> Distribution | JointDistribution:
        """All rows' distributions as one. Targets that were fitted apart are joined by independent draws."""
        size = JOINED_DRAWS if self.fits > 1 else self.method.predict(0, X[:1]).weights.size
        if len(X) * size * self.targets > MAX_CELLS:
            most = MAX_CELLS // (size * self.targets)
            raise InputError(
                f"distributions of {len(X):,} rows are too large; ask for at most {most:,} at a time"
            )
        if self.fits > 1:
            return JointSamples(self.sample(X, JOINED_DRAWS, seed))
        first, *rest = (self.method.predict(0, X[chunk]) for chunk in chunks(len(X)))
        return first.followed_by(rest)

    def sample(self, X: np.ndarray, count: int, seed: int) -> np.ndarray:
        """Draws [N, count, D]. Targets that were fitted apart are drawn independently."""
        rng, draws = np.random.default_rng(seed), np.empty((len(X), count, self.targets))
        for chunk in chunks(len(X)):
            parts = [law.sample(count, seed=int(rng.integers(2**32))) for law in self.predict(X[chunk])]
            draws[chunk] = np.dstack(parts)
        return draws


def marginals(prediction: Distribution | JointDistribution) -> list[Distribution]:
    if isinstance(prediction, JointDistribution):
        return [prediction.marginal(target) for target in range(prediction.targets)]
    return [prediction]
