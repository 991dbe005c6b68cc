"""The peer `tabicl`."""

import numpy as np
import pandas as pd
from tabicl import TabICLRegressor

from sfumato.forecasts.piecewise import Quantiles
from sfumato.methods.peers.quantiles import FINE_LEVELS, sorted_quantiles


class TabIcl:
    """TabICL (Qu et al., 2025) at the package's defaults, which fetches the weights unless given a file."""

    takes_frames = True

    def __init__(self, seed: int = 0, device: str = "cpu", checkpoint: str | None = None) -> None:
        self.model = TabICLRegressor(
            model_path=checkpoint, allow_auto_download=not checkpoint, device=device, random_state=seed
        )

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> None:
        self.model.fit(X, y)
        self.complete = X.bfill().iloc[:1]

    def predict_distribution(self, X: pd.DataFrame) -> Quantiles:
        # It leaves out a column that is all gaps in the rows at hand; a complete row prevents that.
        rows = pd.concat([X, self.complete], ignore_index=True)
        quantiles = self.model.predict(rows, output_type="quantiles", alphas=FINE_LEVELS.tolist())
        return sorted_quantiles(FINE_LEVELS, quantiles[:-1])
