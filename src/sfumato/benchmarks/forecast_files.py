"""Reads the forecasts that another program wrote: samples.csv or quantiles.csv."""

import io
import logging
import re
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from sfumato.errors import InputError
from sfumato.forecasts.distributions import Distribution, Samples
from sfumato.forecasts.piecewise import Quantiles, looks_like_quantiles
from sfumato.joint import JointDistribution, JointSamples
from sfumato.tables.sheets import decoded

log = logging.getLogger(__name__)


def read_forecasts(path: Path, shape: tuple[int, ...]) -> Distribution | JointDistribution:
    """For test targets of this shape, [N] or [N, D]."""
    table, rows, quantiles = _numbers(path), shape[0], path.name == "quantiles.csv"
    named = quantiles or (len(table) == rows + 1 and _is_header(table.iloc[0]))
    header, table = table.iloc[0], table.iloc[int(named) :]
    if len(table) != rows:
        below = " below its header of levels" * quantiles
        raise InputError(f"it has {len(table)} rows{below}, and test.csv has {rows}")
    values = _finite(table)
    if (
        values.shape[1] > 1
        and rows > 2
        and any((values[:, 0] == np.arange(rows) + at).all() for at in (0, 1))
    ):
        values, header = values[:, 1:], header.iloc[1:]  # the row names that R and pandas write
    if quantiles:
        if len(shape) > 1:
            raise InputError("quantiles are for one target; give samples.csv for several")
        with warnings.catch_warnings(record=True, action="always") as caught:
            law = Quantiles([_level(str(cell)) for cell in header], values)
        for warning in caught or ():
            log.warning("%s: %s", path, warning.message)
        return law
    if len(shape) == 1:
        if looks_like_quantiles(values):
            log.warning(
                "%s: each row is a few numbers in ascending order. If they are quantiles, give quantiles.csv",
                path,
            )
        return Samples(values)
    if values.shape[1] % shape[1]:
        raise InputError(
            f"a row has {values.shape[1]} numbers, which are not whole draws of {shape[1]} targets"
        )
    return JointSamples(values.reshape(rows, -1, shape[1]))


def _numbers(path: Path) -> pd.DataFrame:
    """All cells as text, with a point as the decimal mark."""
    text = decoded(path)[0].strip()
    separator = next((mark for mark in "\t;," if mark in text), " ")
    try:
        source = io.StringIO(text if separator == "," else text.replace(",", "."))
        return pd.read_csv(
            source, sep=separator, header=None, dtype=object, na_filter=False, skipinitialspace=True
        )
    except ValueError as error:
        raise InputError(f"its rows do not form a table: {str(error).strip()}") from error


def _is_header(row: pd.Series) -> bool:
    """Names, or the column numbers that pandas writes."""
    numbers = pd.to_numeric(row, errors="coerce").dropna()
    return numbers.empty or numbers.tolist() == list(range(len(numbers)))


def _finite(table: pd.DataFrame) -> np.ndarray:
    with suppress(ValueError):
        if np.isfinite(values := table.to_numpy().astype(float)).all():
            return values
    row, column = np.argwhere(~np.isfinite(table.apply(pd.to_numeric, errors="coerce").to_numpy(float)))[0]
    raise InputError(
        f"row {row + 1}, column {column + 1} holds {table.iloc[row, column]!r}, which is no finite number"
    )


def _level(cell: str) -> float:
    """From 0.05, 5% or a name such as q0.05."""
    if not (found := re.fullmatch(r"[^\d.]*(\d*\.?\d+(?:e-\d+)?) ?(%?)", cell.strip())):
        raise InputError(f"its first row must hold the levels, such as 0.05,0.5,0.95, and has {cell!r}")
    return float(found[1]) / (100 if found[2] else 1)
