"""The peer `tabpfn`."""

import numpy as np
import pandas as pd
from tabpfn import TabPFNRegressor

from sfumato.forecasts.piecewise import Quantiles
from sfumato.methods.peers.quantiles import FINE_LEVELS, sorted_quantiles


class TabPfn:
    """TabPFN (Hollmann et al., 2025) at the package's defaults. It fetches weights, unless given a file."""

    takes_frames = True

    def __init__(self, seed: int = 0, device: str = "cpu", checkpoint: str = "auto") -> None:
        # Without the last argument it refuses more than a few thousand rows on a CPU.
        self.model = TabPFNRegressor(
            model_path=checkpoint, device=device, random_state=seed, ignore_pretraining_limits=True
        )

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> None:
        categories = np.flatnonzero([kind == "category" for kind in X.dtypes]).tolist()
        self.model.set_params(categorical_features_indices=categories).fit(X, y)

    def predict_distribution(self, X: pd.DataFrame) -> Quantiles:
        by_level = self.model.predict(X, output_type="quantiles", quantiles=FINE_LEVELS.tolist())
        return sorted_quantiles(FINE_LEVELS, np.transpose(by_level))
