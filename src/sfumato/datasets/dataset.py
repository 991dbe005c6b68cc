"""A dataset and its train/test splits."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sfumato.datasets.checks import MIN_ROWS_TO_BENCHMARK, about, check_size
from sfumato.datasets.uci import SPLITS
from sfumato.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


class Split(NamedTuple):
    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


class Probe(NamedTuple):
    """Where to record predicted densities: at features X [P, F], on the targets `grid` [G]."""

    X: np.ndarray
    grid: np.ndarray


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    features: np.ndarray | pd.DataFrame  # a frame is encoded anew for each split
    y: np.ndarray  # [N] or [N, D]
    checksum: str
    splits: int = SPLITS
    step: float | None = None
    probe: Probe | None = None

    def __post_init__(self) -> None:
        if self.rows < MIN_ROWS_TO_BENCHMARK:
            raise InputError(
                f"{self.name} has {self.rows} rows; a benchmark needs at least {MIN_ROWS_TO_BENCHMARK}"
            )
        with about(self.name):
            check_size(*self.features.shape)

    @property
    def rows(self) -> int:
        return len(self.y)

    def split(self, index: int) -> Split:
        """Finite float64 arrays. Nothing about the test rows shapes the encoding."""
        train, test = split_rows(self.rows, index)
        if isinstance(self.features, np.ndarray):
            return Split(self.features[train], self.y[train], self.features[test], self.y[test])
        from sfumato.datasets.columns import Encoder

        encoder = Encoder().fit(self.features.iloc[train])
        X_train, X_test = (encoder.transform(self.features.iloc[rows]) for rows in (train, test))
        return Split(X_train, self.y[train], X_test, self.y[test])


def split_rows(rows: int, index: int) -> tuple[np.ndarray, np.ndarray]:
    """Training and test rows of a standard 90/10 split (Hernández-Lobato & Adams 2015)."""
    generator = np.random.RandomState(1)
    for _ in range(index + 1):
        order = generator.permutation(rows)
    cut = round(0.9 * rows)
    return order[:cut], order[cut:]
