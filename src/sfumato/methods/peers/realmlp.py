"""The peer `realmlp`."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from pytabkit import RealMLP_TD_Regressor

from sfumato.forecasts.piecewise import Quantiles
from sfumato.methods.peers.quantiles import LEVELS, gaps_as_labels, inner_cut, sorted_quantiles

LOSS = f"multi_pinball({','.join(map(str, LEVELS))})"


class RealMlp:
    """RealMLP (Holzmüller et al., 2024) at its tuned defaults, trained and stopped on 50 quantiles' loss."""

    takes_frames = True

    def __init__(self, seed: int = 0, device: str = "cpu", max_epochs: int = 256) -> None:
        self.seed = seed
        self.model = RealMLP_TD_Regressor(
            device=device,
            random_state=seed,
            n_threads=1,
            n_epochs=max_epochs,
            train_metric_name=LOSS,
            val_metric_name=LOSS,
        )

    def fit(self, X: pd.DataFrame, y: np.ndarray, groups: Any = None, time: Any = None) -> None:
        self.medians = X.median(numeric_only=True).fillna(0)
        held = None if groups is None and time is None else inner_cut(len(y), self.seed, groups, time)[1]
        with warnings.catch_warnings(action="ignore"):  # they are about its own use of torch
            self.model.fit(self._filled(X), y, val_idxs=held)

    def predict_distribution(self, X: pd.DataFrame) -> Quantiles:
        return sorted_quantiles(LEVELS, self.model.predict(self._filled(X)))

    def _filled(self, X: pd.DataFrame) -> pd.DataFrame:
        return gaps_as_labels(X.fillna(self.medians))
