"""A dataset, and the arrays of each of its splits."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from sfumato.datasets.splits import RandomSplits
from sfumato.errors import InputError, about
from sfumato.tables.columns import Columns
from sfumato.tables.encoding import Encoder
from sfumato.tables.fences import Fences
from sfumato.tables.limits import MIN_ROWS_TO_BENCHMARK, check_size
from sfumato.tables.options import Options
from sfumato.tables.schema import infer

MAX_GRID_VALUES = 100
TIED_SHARE = 0.1
LONG_TAIL_SKEW = 1.5


class Split(NamedTuple):
    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    columns: Columns | None = None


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
    splitter: RandomSplits = field(default_factory=RandomSplits)
    step: float | None = None  # of the grid that the target lies on
    probe: Probe | None = None
    options: Options | None = None  # if given, the frame holds a user's cells, which each split reads anew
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

    @property
    def splits(self) -> int:
        return self.splitter.count

    @property
    def used_rows(self) -> int:
        """In one split."""
        return rows_in_split(self.rows, getattr(self.splitter, "most", None))

    @cached_property
    def kind(self) -> str:
        """Of the first target: "discrete" if it has few values or many ties, else by its skewness."""
        y = self.y.reshape(self.rows, -1)[:, 0]
        counts = np.unique(y, return_counts=True)[1]
        if len(counts) <= 30 or counts.max() >= TIED_SHARE * len(y):
            return "discrete"
        return (
            "long-tailed" if abs(np.mean(((y - y.mean()) / y.std()) ** 3)) > LONG_TAIL_SKEW else "continuous"
        )

    def tables(self, train: np.ndarray, test: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The typed features of these rows. Nothing about the test rows shapes their reading."""
        frame = pd.DataFrame(self.features, copy=False).rename(
            columns=lambda n: n if isinstance(n, str) else f"x{n}"
        )
        if self.options is None:
            return frame.iloc[train], frame.iloc[test]
        fitted = infer(frame.iloc[train], self.options, self.separator)
        return fitted.features, fitted.schema.read(
            frame.iloc[test], self.options, self.separator, False
        ).features

    def split(self, index: int, compact: bool = False) -> Split:
        """Finite float64 arrays; or if `compact`, with gaps and the codes of categories."""
        train, test = self.splitter.cut(self.rows, index)
        if isinstance(self.features, np.ndarray):
            return Split(self.features[train], self.y[train], self.features[test], self.y[test])
        fitted, tested = self.tables(train, test)
        encoder, y = Encoder(compact=compact).fit(fitted), self.y[train]
        X_train, X_test = encoder.transform(fitted), encoder.transform(tested)
        if self.options:  # a user's file may hold wild cells
            fences, columns = Fences.of(X_train), y.reshape(len(y), -1)
            X_train, X_test = (fences.tamed(X) / fences.scale for X in (X_train, X_test))
            y = Fences.of(columns).tamed(columns).reshape(y.shape)
        return Split(X_train, y, X_test, self.y[test], encoder.described)

    def relations(self, index: int) -> dict[str, np.ndarray]:
        """The groups, or the ranks in time, of a split's training rows, if the splits follow either."""
        known = {name: getattr(self.splitter, name, None) for name in ("groups", "time")}
        return {
            name: np.unique(values[self.splitter.cut(self.rows, index)[0]], return_inverse=True)[1]
            for name, values in known.items()
            if values is not None
        }


def grid_step(y: np.ndarray) -> float | None:
    """The spacing of a single target whose values are few, often repeated, and all on one grid."""
    values = np.unique(y)
    if y.ndim > 1 or not 2 <= len(values) <= min(MAX_GRID_VALUES, len(y) / 5):
        return None
    step = float(f"{np.diff(values).min():.9g}")
    places = (values - values[0]) / step
    return (
        step if np.allclose(places, places.round(), 0, 1e-4) and places[-1] < 10 * MAX_GRID_VALUES else None
    )


def rows_in_split(rows: int, most: tuple[int, int] | None) -> int:
    """Given the most that a split trains and tests on."""
    return min(rows, sum(most)) if most else rows
