"""What the columns of a compact feature matrix mean."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Columns:
    """In such a matrix a category is its place among the column's labels, and a gap is NaN."""

    names: tuple[str, ...]
    labels: tuple[tuple[str, ...] | None, ...]  # None for a column of numbers

    @classmethod
    def numeric(cls, count: int) -> "Columns":
        return cls(tuple(f"x{index}" for index in range(count)), (None,) * count)

    @property
    def levels(self) -> np.ndarray:
        """How many labels each column has; 0 for numbers."""
        return np.array([len(labels or ()) for labels in self.labels])

    def frame(self, X: np.ndarray) -> pd.DataFrame:
        """With float and `category` columns."""
        typed = {
            name: pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), labels)
            if labels
            else values
            for name, labels, values in zip(self.names, self.labels, X.T, strict=True)
        }
        return pd.DataFrame(typed, copy=True)
