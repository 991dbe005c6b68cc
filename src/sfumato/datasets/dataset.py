"""A dataset and its train/test splits."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sfumato.datasets.uci import SPLITS
from sfumato.errors import InputError, about
from sfumato.tables.fences import Fences
from sfumato.tables.limits import MIN_ROWS_TO_BENCHMARK, check_size
from sfumato.tables.options import Options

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
    features: np.ndarray | pd.DataFrame  # a frame holds a file's cells, and is read anew for each split
    y: np.ndarray  # [N] or [N, D]
    checksum: str
    splits: int = SPLITS
    step: float | None = None
    probe: Probe | None = None
    options: Options = field(default_factory=Options)  # for reading a frame
    separator: str | None = None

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
        """Finite float64 arrays. Nothing about the test rows shapes their reading."""
        train, test = split_rows(self.rows, index)
        if isinstance(self.features, np.ndarray):
            return Split(self.features[train], self.y[train], self.features[test], self.y[test])
        from sfumato.tables.encoding import Encoder
        from sfumato.tables.schema import infer

        fitted = infer(self.features.iloc[train], self.options, self.separator)
        tested = fitted.schema.read(self.features.iloc[test], self.options, self.separator, strict=False)
        encoder, y = Encoder().fit(fitted.features), self.y[train].reshape(len(train), -1)
        X_train, X_test = encoder.transform(fitted.features), encoder.transform(tested.features)
        fences, y_train = Fences.of(X_train), Fences.of(y).tamed(y).reshape(self.y[train].shape)
        return Split(
            fences.tamed(X_train) / fences.scale, y_train, fences.tamed(X_test) / fences.scale, self.y[test]
        )


def split_rows(rows: int, index: int) -> tuple[np.ndarray, np.ndarray]:
    """Training and test rows of a standard 90/10 split (Hernández-Lobato & Adams 2015)."""
    generator = np.random.RandomState(1)
    for _ in range(index + 1):
        order = generator.permutation(rows)
    cut = round(0.9 * rows)
    return order[:cut], order[cut:]
