"""The peer `quantile-forest`."""

from itertools import product
from typing import Any

import numpy as np
from quantile_forest import RandomForestQuantileRegressor

from sfumato.forecasts.piecewise import Quantiles
from sfumato.methods.peers.quantiles import LEVELS, sorted_quantiles

TRIAL_TREES = 60


class QuantileForest:
    """Quantile regression forest (Meinshausen, 2006). Small forests choose its two main settings out of bag.

    The choices include the package's defaults, and Meinshausen's third of the features.
    """

    def __init__(
        self,
        seed: int = 0,
        trees: int = 300,
        leaves: tuple[int, ...] = (1, 5, 15),
        shares: tuple[float, ...] = (1.0, 0.33),
    ) -> None:
        self.seed, self.trees, self.choices = seed, trees, list(product(leaves, shares))

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> None:
        def forest(trees: int, leaf: int, share: float) -> Any:
            model = RandomForestQuantileRegressor(
                trees, min_samples_leaf=leaf, max_features=share, random_state=self.seed
            )
            return model.fit(X, y, sample_weight=sample_weight)

        def out_of_bag(choice: tuple[int, float]) -> float:
            quantiles = forest(TRIAL_TREES, *choice).predict(X, list(LEVELS[2::5]), oob_score=True)
            return np.nanmean((LEVELS[2::5] - (y[:, None] < quantiles)) * (y[:, None] - quantiles))

        self.model = forest(self.trees, *min(self.choices, key=out_of_bag))

    def predict_distribution(self, X: np.ndarray) -> Quantiles:
        return sorted_quantiles(LEVELS, self.model.predict(X, list(LEVELS)))
