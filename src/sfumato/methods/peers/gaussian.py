"""What the peers that predict a Gaussian share."""

from typing import Any

import numpy as np
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

from sfumato.forecasts.distributions import GaussianMixture
from sfumato.methods.folds import Folds
from sfumato.methods.structure import Structure

MIN_SD = 1e-6  # of the standardised target


class GaussianPeer:
    """Standardises features and target around a model that predicts a mean and an sd."""

    seed: int

    def fit(self, X: np.ndarray, y: np.ndarray, groups: Any = None, time: Any = None) -> None:
        self.structure = Structure.of(groups, time)
        self.features = StandardScaler().fit(X)
        self.centre, self.scale = y.mean(), y.std() or 1.0
        self._fit(self.features.transform(X), (y - self.centre) / self.scale)

    def predict_distribution(self, X: np.ndarray) -> GaussianMixture:
        mean, sd = self._predict(self.features.transform(X))
        return GaussianMixture(
            self.centre + self.scale * mean[:, None], self.scale * sd.clip(MIN_SD)[:, None]
        )

    def _folds(self, rows: int, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """The rows to fit and to score, for each inner fold."""
        if self.structure.blocks is None:
            return list(KFold(count, shuffle=True, random_state=self.seed).split(np.arange(rows)))
        folds = Folds(rows, count, self.seed, self.structure)
        return [(np.unique(folds.fitted(k)), np.flatnonzero(folds.of_row == k)) for k in range(folds.needed)]

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        raise NotImplementedError

    def _predict(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError
