"""The peer `catboost-quantiles`."""

from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor

from sfumato.forecasts.piecewise import Quantiles
from sfumato.methods.peers.quantiles import gaps_as_labels, inner_cut, sorted_quantiles

LEVELS = np.array([0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99])


class CatBoostQuantiles:
    """CatBoost's MultiQuantile loss at 23 levels, with its own handling of categories and gaps.

    A held-out fifth stops it.
    """

    takes_frames = True

    def __init__(
        self, seed: int = 0, max_rounds: int = 1000, learning_rate: float = 0.1, depth: int = 6
    ) -> None:
        self.seed = seed
        self.model = CatBoostRegressor(
            loss_function=f"MultiQuantile:alpha={','.join(map(str, LEVELS))}",
            iterations=max_rounds,
            learning_rate=learning_rate,
            depth=depth,
            early_stopping_rounds=50,
            random_seed=seed,
            thread_count=1,
            allow_writing_files=False,
            verbose=False,
        )

    def fit(self, X: pd.DataFrame, y: np.ndarray, groups: Any = None, time: Any = None) -> None:
        self.centre, self.scale = y.mean(), y.std() or 1.0
        X, y, (fitted, held) = (
            gaps_as_labels(X),
            (y - self.centre) / self.scale,
            inner_cut(len(y), self.seed, groups, time),
        )
        categories = list(X.select_dtypes("category"))
        self.model.fit(X.iloc[fitted], y[fitted], categories, eval_set=(X.iloc[held], y[held]))

    def predict_distribution(self, X: pd.DataFrame) -> Quantiles:
        return sorted_quantiles(
            LEVELS, self.centre + self.scale * self.model.predict(gaps_as_labels(X), thread_count=1)
        )
