"""Checks what users pass to the estimator, and brings it to one form."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from sfumato.errors import InputError
from sfumato.methods.structure import Structure
from sfumato.tables.frames import as_pandas
from sfumato.tables.limits import MIN_ROWS_TO_FIT
from sfumato.tables.options import Options
from sfumato.tables.reading import CATEGORIES, Reading
from sfumato.tables.schema import first_read, sample_of

MAX_TARGETS = 1000


def as_targets(y: Any, rows: int) -> np.ndarray:
    """Finite float64 targets [rows, D]."""
    if y is None:
        raise InputError("Regressor requires y to be passed, but the target y is None")
    try:
        y = check_array(as_pandas(y), dtype=np.float64, ensure_2d=False, input_name="y")
    except ValueError as error:
        raise InputError(f"y must hold finite numbers: {error}") from error
    if len(y) != rows:
        raise InputError(f"X has {rows} rows, but y has {len(y)}")
    y = y.reshape(rows, -1)
    if y.shape[1] > MAX_TARGETS:
        raise InputError(f"y has more targets than the limit of {MAX_TARGETS:,}")
    return y


def target_names(y: Any, count: int) -> list[str]:
    if isinstance(y := as_pandas(y), pd.DataFrame):
        return [str(name) for name in y.columns]
    return [str(getattr(y, "name", None) or "y")] if count == 1 else [f"y{index}" for index in range(count)]


def arranged(rows: int, seed: int, weights: Any, groups: Any, time: Any) -> tuple[np.ndarray, Structure]:
    """The rows that have weight, in the order in which a method gets them, and their structure."""
    known = _weights(weights, rows), _groups(groups, rows), _time(time, rows)
    order, structure = Structure.arrange(rows, np.random.default_rng(seed), *known)
    if structure.weights is not None:
        order, structure = order[structure.weights > 0], structure[structure.weights > 0]
    if len(order) < MIN_ROWS_TO_FIT:
        raise InputError(f"too few rows: {len(order)} sample(s), and at least {MIN_ROWS_TO_FIT} are needed")
    return order, structure


def _weights(weights: Any, rows: int) -> np.ndarray | None:
    """Weights [rows] of which the largest is 1, or None if they are all equal."""
    if weights is None:
        return None
    weights = pd.to_numeric(_column("sample_weight", weights, rows), errors="coerce").to_numpy(float)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must hold finite numbers that are not negative")
    if not weights.any():
        raise InputError("sample_weight is zero in every row")
    return weights / weights.max() if np.ptp(weights) else None


def _groups(groups: Any, rows: int) -> np.ndarray | None:
    """Each row's group [rows], numbered from 0."""
    return None if groups is None else pd.factorize(_column("groups", groups, rows))[0]


def _time(time: Any, rows: int) -> np.ndarray | None:
    """Each row's rank in time [rows]."""
    if time is None:
        return None
    column, options = _column("time", time, rows), Options(in_python=True)
    if column.dtype.kind == "O" and not isinstance(column.dtype, pd.PeriodDtype):
        reading = Reading.decide(sample_of(column.astype(object), options), None, options)
        read, _ = first_read(column, reading, options)
        if reading.kind == CATEGORIES or read.hasnans:
            raise InputError(f"time must hold dates or numbers, not {column.iloc[read.isna().argmax()]!r}")
        column = read
    return pd.factorize(column, sort=True)[0]


def _column(name: str, values: Any, rows: int) -> pd.Series:
    values = as_pandas(values)
    values = values if isinstance(values, pd.Series | pd.Index | list) else np.asarray(values)
    if np.shape(values) != (rows,):
        raise InputError(
            f"{name} must have one value for each of the {rows} rows, and has shape {np.shape(values)}"
        )
    column = pd.Series(values, name=name)
    if column.hasnans:
        raise InputError(f"{name} has no value in row {column.isna().idxmax()}")
    return column


def check_coverage(coverage: Any) -> None:
    if not (isinstance(coverage, Real) and 0 < float(coverage) < 1):
        raise InputError(f"coverage must lie between 0 and 1, such as 0.9, not {coverage!r}")


def check_count(name: str, value: Any, limit: int) -> None:
    if not (isinstance(value, Integral) and 1 <= int(value) <= limit):
        raise InputError(f"{name} must be a whole number from 1 to {limit:,}, not {value!r}")
