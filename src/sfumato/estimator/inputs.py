"""Checks what users pass to the estimator, and brings it to one form."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from sfumato.datasets.checks import check_size
from sfumato.errors import InputError

MAX_TARGETS = 1000


def as_table(X: Any) -> pd.DataFrame:
    """X with distinct text names for its columns. An array's columns are numbers named x0, x1, ..."""
    if not isinstance(X, pd.DataFrame):
        X = pd.DataFrame(check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X"))
    if X.empty:
        raise InputError(f"X is empty: its shape is {X.shape}")
    check_size(*X.shape)
    names = pd.Index([name if isinstance(name, str) else f"x{index}" for index, name in enumerate(X.columns)])
    if names.has_duplicates:
        raise InputError(f"X has two columns named {names[names.duplicated()][0]!r}")
    return X.set_axis(names, axis=1)


def has_names(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)


def as_targets(y: Any, rows: int) -> np.ndarray:
    """Finite float64 targets [rows, D]."""
    if y is None:
        raise InputError("Regressor requires y to be passed, but the target y is None")
    try:
        y = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
    except ValueError as error:
        raise InputError(f"y must hold finite numbers: {error}") from error
    if len(y) != rows:
        raise InputError(f"X has {rows} rows, but y has {len(y)}")
    y = y.reshape(rows, -1)
    if y.shape[1] > MAX_TARGETS:
        raise InputError(f"y has more targets than the limit of {MAX_TARGETS:,}")
    return y


def target_names(y: Any, count: int) -> list[str]:
    if isinstance(y, pd.DataFrame):
        return [str(name) for name in y.columns]
    return [str(getattr(y, "name", None) or "y")] if count == 1 else [f"y{index}" for index in range(count)]


def check_coverage(coverage: Any) -> None:
    if not (isinstance(coverage, Real) and 0 < float(coverage) < 1):
        raise InputError(f"coverage must lie between 0 and 1, such as 0.9, not {coverage!r}")


def check_count(name: str, value: Any, limit: int) -> None:
    if not (isinstance(value, Integral) and 1 <= int(value) <= limit):
        raise InputError(f"{name} must be a whole number from 1 to {limit:,}, not {value!r}")
