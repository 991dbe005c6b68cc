"""Turns typed columns into the finite matrix that methods take."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype

from sfumato.tables.columns import Columns
from sfumato.tables.limits import check_size

MAX_LEVELS = 100
CYCLES = np.array([365.2425, 7, 1])  # in days
_PARTS = ["", *(f" {wave} {cycle}" for wave in ("sin", "cos") for cycle in ("year", "week", "day"))]


@dataclass
class Encoder:
    """Encodes numbers, dates and categories, using only what the fitted rows show.

    - A missing number becomes the median, beside an indicator if any fitted row lacked it.
    - A date becomes a count of days and its phase in the year, the week and the day.
    - A category becomes one indicator for each of its 100 commonest labels. A missing label is a label,
      and an unseen one becomes the average of the fitted rows.

    If `compact`, gaps stay NaN and a category is one column of codes, with NaN for an unseen label.
    """

    columns: dict[str, dict[str, Any]] = field(default_factory=dict)  # plain data, so that it saves as JSON
    compact: bool = False

    def fit(self, frame: pd.DataFrame) -> "Encoder":
        for name, column in frame.items():
            fit = _fit_labels if isinstance(column.dtype, pd.CategoricalDtype) else _fit_values
            self.columns[name] = fit(column, self.compact)
        check_size(rows=len(frame), columns=self.width)
        return self

    @property
    def described(self) -> Columns | None:
        """The columns of a compact matrix."""
        if not (self.compact and self.sources):
            return None
        names = [
            name + _PARTS[part] if "labels" not in column else name
            for name, column in self.columns.items()
            for part in column.get("parts", [0])
        ]
        labels = (self.columns[name].get("labels") for name in self.sources)
        return Columns(tuple(names), tuple(own and tuple(own) for own in labels))

    @property
    def width(self) -> int:
        """Methods need an input, so a table with no usable column gets one of zeros."""
        return max(1, sum(len(column["fill"]) for column in self.columns.values()))

    @property
    def sources(self) -> list[str]:
        """The column that each feature comes from."""
        return [name for name, column in self.columns.items() for _ in column["fill"]]

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        """Finite float64 features [N, width]."""
        matrix, start = np.zeros((len(frame), self.width)), 0
        for name, column in self.columns.items():
            if "labels" in column and self.compact:
                codes = _codes(frame[name], column["labels"])[:, None]
                block = np.where(codes < 0, np.nan, codes)
            elif "labels" in column:
                block = _indicators(frame[name], column["labels"], column["complete"])
            else:
                block = _values(frame[name])[:, column["parts"]]
            filled = block if self.compact else np.where(np.isnan(block), column["fill"], block)
            matrix[:, start : start + block.shape[1]] = filled
            start += block.shape[1]
        return matrix

    def unseen(self, frame: pd.DataFrame) -> dict[str, list[str]]:
        """The labels in `frame` that no fitted row had, by column."""
        found = {
            name: sorted(set(frame[name].dropna().unique()).difference(column["labels"]))
            for name, column in self.columns.items()
            if column.get("complete")
        }
        return {name: labels for name, labels in found.items() if labels}


def _values(column: pd.Series) -> np.ndarray:
    """Every feature that the column could give [N, parts]; the last one marks missing cells."""
    if not is_datetime64_any_dtype(column):
        return np.column_stack([column.to_numpy(float), column.isna()])
    days = ((column - pd.Timestamp(0).as_unit("s")) / pd.Timedelta(days=1)).to_numpy(float)
    angles = 2 * np.pi * (days[:, None] % CYCLES) / CYCLES
    return np.column_stack([days, np.sin(angles).round(9), np.cos(angles).round(9), column.isna()])


def _fit_values(column: pd.Series, compact: bool) -> dict[str, Any]:
    values = pd.DataFrame(_values(column))
    varying = values.loc[:, values.max() > values.min()]
    if compact:  # without the mark of a gap, unless that is all there is
        varying = values[[part for part in varying if part != values.shape[1] - 1] or [0][: varying.shape[1]]]
    return {"parts": varying.columns.tolist(), "fill": varying.median().tolist()}


def _with_gaps(column: pd.Series) -> pd.Series:
    return column.astype(object).where(column.notna(), "")


def _fit_labels(column: pd.Series, compact: bool) -> dict[str, Any]:
    if compact:
        counts = column.astype(object).value_counts(sort=False).sort_values(ascending=False, kind="stable")
        return {"labels": counts.index.tolist(), "fill": [0], "complete": True}
    shares = _with_gaps(column).value_counts(normalize=True, sort=False)
    common = shares.sort_values(ascending=False, kind="stable").iloc[:MAX_LEVELS]
    return {"labels": common.index.tolist(), "fill": common.tolist(), "complete": len(shares) <= MAX_LEVELS}


def _codes(column: pd.Series, labels: list[str]) -> np.ndarray:
    """-1 for a label that is not among them. A gap is the empty label."""
    return pd.Index(labels, dtype=object).get_indexer([*column.cat.categories, ""])[column.cat.codes]


def _indicators(column: pd.Series, labels: list[str], complete: bool) -> np.ndarray:
    """One-hot rows [N, labels]. Other labels are NaN, or zeros if fitted rows had such labels too."""
    rows = np.vstack([np.eye(len(labels)), np.full(len(labels), np.nan if complete else 0.0)])
    return rows[_codes(column, labels)]
