"""Standardising each split's features and targets."""

from dataclasses import asdict, dataclass, fields
from typing import Self, TypeVar

import numpy as np

from sfumato.forecasts.batch import Batch

AnyDistribution = TypeVar("AnyDistribution", bound=Batch)
_FARTHEST = 1e6  # standard deviations; keeps wild inputs finite in float32


def as_columns(y: np.ndarray) -> np.ndarray:
    """Targets [S, N] or [S, N, D] as [S, N, D]."""
    return y.reshape(*y.shape[:2], -1)


def _mean_and_sd(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # A constant column's computed sd is rounding noise rather than zero.
    moments = [(rows.mean(0), np.where(np.ptp(rows, axis=0) == 0, 1, rows.std(0))) for rows in values]
    means, sds = zip(*moments, strict=True)
    return np.stack(means)[:, None], np.stack(sds)[:, None]


@dataclass(frozen=True)
class Units:
    """Means and standard deviations, each [S, 1, columns]."""

    x_mean: np.ndarray
    x_sd: np.ndarray
    y_mean: np.ndarray
    y_sd: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, y: np.ndarray) -> Self:
        return cls(*_mean_and_sd(X), *_mean_and_sd(as_columns(y)))

    @classmethod
    def from_state(cls, state: dict[str, np.ndarray]) -> Self:
        return cls(*(state[field.name] for field in fields(cls)))

    def state(self) -> dict[str, np.ndarray]:
        return asdict(self)

    def features(self, X: np.ndarray, split: int | slice = slice(None)) -> np.ndarray:
        return ((X - self.x_mean[split]) / self.x_sd[split]).clip(-_FARTHEST, _FARTHEST)

    def targets(self, y: np.ndarray) -> np.ndarray:
        return (as_columns(y) - self.y_mean) / self.y_sd

    def restore(self, distribution: AnyDistribution, split: int) -> AnyDistribution:
        """A distribution of standardised targets, in the targets' own units."""
        return distribution.rescaled(self.y_mean[split].squeeze(), self.y_sd[split].squeeze())


def are_indicators(X: np.ndarray) -> np.ndarray:
    """Which columns of X [N, F] have at most two values."""
    return ((X.min(0) == X) | (X.max(0) == X)).all(0)
