"""What the peers that predict quantiles share."""

from typing import Any

import numpy as np
import pandas as pd

from sfumato.forecasts.piecewise import Quantiles
from sfumato.methods.folds import Folds
from sfumato.methods.structure import Structure

LEVELS = np.arange(1, 100, 2) / 100
FINE_LEVELS = np.arange(1, 400, 2) / 400


def inner_cut(rows: int, seed: int, groups: Any, time: Any) -> tuple[np.ndarray, np.ndarray]:
    """Rows to fit, and a fifth to stop on: whole groups, or the latest rows, if the rows have either."""
    folds = Folds(rows, 5, seed, Structure.of(groups, time))
    return np.unique(folds.fitted(0)), np.flatnonzero(folds.of_row == 0)


def sorted_quantiles(levels: np.ndarray, values: np.ndarray) -> Quantiles:
    """These models predict each level on its own, so crossing is no news."""
    return Quantiles(levels, np.sort(values))


def gaps_as_labels(X: pd.DataFrame) -> pd.DataFrame:
    return X.apply(
        lambda column: (column.cat.codes + 1).astype("category") if column.dtype == "category" else column
    )
