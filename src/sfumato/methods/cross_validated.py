"""The base of the methods that fit one split at a time, and predict their own training rows out of fold."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import numpy as np

from sfumato.errors import InputError
from sfumato.forecasts.distributions import Distribution
from sfumato.joint import JointDistribution
from sfumato.methods.base import Method, Progress, Workload, no_progress, part_of, prefixed, unprefixed
from sfumato.methods.folds import Folds
from sfumato.methods.units import Units, as_columns

Arrays = dict[str, np.ndarray]
Forecast = Distribution | JointDistribution


class CrossValidated(Method):
    """Each split is fitted by a copy of the method, which has `seed`, `folds` and `units` when it learns."""

    cross_validates = weighs_rows = several_targets = True
    workload = Workload(1, fills_a_core=True)
    uses_gpu = False
    seed: int
    folds: Folds
    units: Units

    @abstractmethod
    def learn(self, X: np.ndarray, y: np.ndarray, progress: Progress) -> None:
        """From X [N, F] and y [N, D], in their own units."""

    @abstractmethod
    def forecast(self, X: np.ndarray, rows: np.ndarray | None = None) -> Forecast:
        """With `rows`, X are those training rows, and each is predicted by models that did not fit it."""

    @abstractmethod
    def arrays(self) -> Arrays:
        """What `load` needs to forecast new rows."""

    @abstractmethod
    def load(self, arrays: Arrays) -> None: ...

    def fit(
        self, X: np.ndarray, y: np.ndarray, seeds: Sequence[int], progress: Progress = no_progress
    ) -> None:
        if X.shape[1] < 2:
            raise InputError(f"training needs at least 2 rows, and got {X.shape[1]}")
        self.parts: list[Any] = []
        for split, seed in enumerate(seeds):
            part = copy(self)
            part.seed, part.units = int(seed), Units.of(X[split, None], y[split, None])
            part.folds = Folds(X.shape[1], self.settings.folds, part.seed, self.structure)
            part.learn(
                X[split],
                as_columns(y)[split],
                part_of(progress, split / len(seeds), (split + 1) / len(seeds)),
            )
            self.parts.append(part)
        progress(1)

    def predict(self, split: int, X: np.ndarray) -> Forecast:
        return self.parts[split].forecast(X)

    def held_out_rows(self, split: int) -> np.ndarray:
        folds = self.parts[split].folds
        return np.flatnonzero(folds.of_row < folds.needed)

    def out_of_fold(self, split: int, X: np.ndarray, rows: np.ndarray) -> Forecast:
        return self.parts[split].forecast(X, rows)

    def state(self) -> Arrays:
        state = {"splits": np.array([len(self.parts)])}
        for split, part in enumerate(self.parts):
            state |= prefixed(f"{split}.", part.units.state() | part.arrays())
        return state

    def restore(self, state: Arrays) -> None:
        self.parts = []
        for split in range(int(state["splits"][0])):
            part, arrays = copy(self), unprefixed(f"{split}.", state)
            part.units = Units.from_state(arrays)
            part.load(arrays)
            self.parts.append(part)

    @property
    def target_units(self) -> tuple[np.ndarray, np.ndarray]:
        """The targets' means and sds, [D]."""
        return self.units.y_mean[0, 0], self.units.y_sd[0, 0]


def by_label(labels: np.ndarray, predict: Callable[[int, np.ndarray], np.ndarray]) -> np.ndarray:
    """predict(label, the mask of its rows) for each label, joined in the order of the rows."""
    joined = np.concatenate([predict(label, labels == label) for label in np.unique(labels)])
    return joined[labels.argsort(stable=True).argsort()]
