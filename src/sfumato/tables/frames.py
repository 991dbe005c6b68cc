"""Brings the arrays and frames of any library to a pandas frame."""

from typing import Any

import narwhals
import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import check_array

from sfumato.errors import InputError
from sfumato.tables.limits import check_size


def as_pandas(values: Any) -> Any:
    """Another library's frame or series as pandas has it, a masked array with NaN, and all else as it is."""
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(float), np.nan)
    if isinstance(values, pd.DataFrame | pd.Series | np.ndarray):
        return values
    wrapped = narwhals.from_native(values, pass_through=True, allow_series=True)
    wrapped = wrapped.collect() if isinstance(wrapped, narwhals.LazyFrame) else wrapped
    return wrapped.to_pandas() if isinstance(wrapped, narwhals.DataFrame | narwhals.Series) else values


def as_frame(X: Any) -> tuple[pd.DataFrame, bool]:
    """X with distinct text names, and whether it came with names. Columns 0, 1, ... become x0, x1, ..."""
    X = as_pandas(X)
    if not (named := isinstance(X, pd.DataFrame)):
        if issparse(X):
            check_size(*X.shape)
            X = X.toarray()
        X = pd.DataFrame(check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X"))
    if X.empty:
        raise InputError(f"X is empty: its shape is {X.shape}")
    check_size(*X.shape)
    names = pd.Index([name if isinstance(name, str) else f"x{name}" for name in X.columns])
    if names.has_duplicates:
        raise InputError(f"X has two columns named {names[names.duplicated()][0]!r}")
    return X.set_axis(names, axis=1), named
