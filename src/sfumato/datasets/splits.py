"""How a dataset's rows are cut into training and test rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from sfumato.datasets.uci import SPLITS
from sfumato.errors import InputError

FOLDS = 5
Cut = tuple[np.ndarray, np.ndarray]  # training rows, in the order in which methods get them, and test rows
TRAINING_LABELS = ("", "train", "training", "val", "valid", "validation")


@dataclass(frozen=True, eq=False)
class RandomSplits:
    """The standard 90/10 splits of Hernández-Lobato & Adams (2015)."""

    count: int = SPLITS

    def cut(self, rows: int, index: int) -> Cut:
        generator = np.random.RandomState(1)
        for _ in range(index + 1):
            order = generator.permutation(rows)
        return order[: round(0.9 * rows)], order[round(0.9 * rows) :]


@dataclass(frozen=True, eq=False)
class KFolds(RandomSplits):
    """scikit-learn's KFold(shuffle=True, random_state=42), thinned as ScoringBench thins it."""

    most: tuple[int, int] | None = None  # training rows, and test rows

    def cut(self, rows: int, index: int) -> Cut:
        test = np.sort(np.array_split(np.random.RandomState(42).permutation(rows), self.count)[index])
        parts = [np.setdiff1d(np.arange(rows), test), test]
        for side, most in enumerate(self.most or ()):
            if len(parts[side]) > most:
                parts[side] = np.random.default_rng(42 * 10007 + index + side).choice(
                    parts[side], most, False
                )
        return _shuffled(parts[0], index), parts[1]


@dataclass(frozen=True, eq=False)
class LabelledFolds(RandomSplits):
    """Each row has the number of the split that tests it, or -1. All other splits train on it."""

    fold_of_row: np.ndarray = field(default_factory=lambda: np.empty(0))
    groups: np.ndarray | None = None

    @classmethod
    def of_groups(cls, groups: np.ndarray, count: int) -> Self:
        """Whole groups, the largest first, each join the fold that has fewest rows."""
        sizes = np.bincount(groups)
        if len(sizes) < count:
            raise InputError(f"there are {len(sizes)} groups, too few for {count} folds; lower --folds")
        fold_of_group, filled = np.empty(len(sizes), int), np.zeros(count)
        order = _shuffled(np.arange(len(sizes)), 0)
        for group in order[np.argsort(-sizes[order], stable=True)]:
            fold_of_group[group] = filled.argmin()
            filled[fold_of_group[group]] += sizes[group]
        return cls(count, fold_of_group[groups], groups)

    @classmethod
    def of_column(cls, labels: Sequence[str]) -> Self:
        """A label such as "train" is never tested. Each other label is one split's test rows."""
        tested = sorted(set(labels).difference(TRAINING_LABELS), key=lambda label: (len(label), label))
        if not tested or len(set(labels)) < 2 or len(tested) > 1000:
            raise InputError("the split column must hold train and test, or a few fold labels such as 0 to 4")
        places = {label: place for place, label in enumerate(tested)}
        return cls(len(tested), np.array([places.get(label, -1) for label in labels]))

    def cut(self, rows: int, index: int) -> Cut:
        tested = self.fold_of_row == index
        return _shuffled(np.flatnonzero(~tested), index), np.flatnonzero(tested)


@dataclass(frozen=True, eq=False)
class ForwardFolds(RandomSplits):
    """The later half of the rows is tested in `count` periods. Each trains on rows over `gap` before it."""

    time: np.ndarray = field(default_factory=lambda: np.empty(0))
    gap: float = 0.0

    def cut(self, rows: int, index: int) -> Cut:
        starts = np.sort(self.time)[rows // 2 + np.arange(self.count) * (rows - rows // 2) // self.count]
        start, end = np.append(starts, np.inf)[index : index + 2]
        train, test = self.time < start - self.gap, (start <= self.time) & (self.time < end)
        if not test.any() or len(np.unique(self.time[train])) < 3:
            raise InputError("there are too few distinct times for these splits; lower --folds or --gap")
        return _shuffled(np.flatnonzero(train), index), np.flatnonzero(test)


def _shuffled(rows: np.ndarray, index: int) -> np.ndarray:
    """Methods validate on their last rows, which must not be those that a sorted file ends with."""
    return np.random.RandomState(index).permutation(rows)
