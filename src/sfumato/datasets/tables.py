"""Reads a user's file as features and targets, and says how it was read."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sfumato.datasets import cells
from sfumato.datasets.cells import Style
from sfumato.datasets.checks import MIN_ROWS_TO_FIT, about
from sfumato.datasets.delimited import read_sheet
from sfumato.datasets.schema import (
    CATEGORIES,
    NUMBERS,
    Schema,
    describe_unread,
    find_columns,
    kind_of,
    name_key,
    read_column,
)
from sfumato.errors import InputError


@dataclass(frozen=True)
class TableData:
    features: pd.DataFrame  # float64, datetime and category columns, indexed by data row
    y: np.ndarray  # [N] or [N, D]
    targets: list[str]  # as the file spells them
    schema: Schema
    notes: list[str]


def read_dataset(path: Path | str, targets: list[str]) -> TableData:
    """The rows that have every target. Features are in order of name, so the file's order is immaterial."""
    with about(str(path)):
        sheet = read_sheet(Path(path))
        targets = find_columns(targets, sheet.cells.columns)
        if len(set(targets)) < len(targets):
            raise InputError("a target is named twice")
        style = Style.of(sheet.cells).otherwise(sheet.style)
        y = np.column_stack(
            [_target(sheet.cells[name], style.otherwise(Style(sheet.decimal))) for name in targets]
        )
        complete = ~np.isnan(y).any(axis=1)
        if complete.sum() < MIN_ROWS_TO_FIT:
            raise InputError(
                f"too few rows: {complete.sum()} have a target, and at least {MIN_ROWS_TO_FIT} are needed"
            )
        names = sorted(sheet.cells.columns.difference(targets), key=name_key)
        table = sheet.cells.loc[complete, names]
        schema = Schema.infer(table, style)
        if not schema.kinds:
            reasons = "".join(f"; {name!r} holds {why}" for name, why in schema.left_out.items())
            raise InputError(f"there is no column to predict from{reasons}")
        features, doubts = schema.read(table, sheet.decimal)
    notes = [*sheet.notes, *describe_columns(schema, features), *(f"Warning: {doubt}." for doubt in doubts)]
    if not complete.all():
        notes.append(f"Left out {(~complete).sum()} row(s) without a target.")
    y = y[complete, 0] if len(targets) == 1 else y[complete]
    return TableData(features, y, targets, schema, notes)


def read_features(path: Path | str, schema: Schema) -> tuple[pd.DataFrame, list[str]]:
    """Every row of the file, in order, with the columns of `schema`; and notes on the reading."""
    with about(str(path)):
        sheet = read_sheet(Path(path))
        features, doubts = schema.read(sheet.cells, sheet.decimal)
    return features, [*sheet.notes, *(f"Warning: {doubt}." for doubt in doubts)]


def describe_columns(schema: Schema, features: pd.DataFrame) -> list[str]:
    """One line for each column, in use or not."""
    used = [f"Read {name!r} as {_summary(features[name], kind)}." for name, kind in schema.kinds.items()]
    return used + [f"Left out {name!r}, which holds {why}." for name, why in schema.left_out.items()]


def _summary(column: pd.Series, kind: str) -> str:
    missing = f", {column.isna().sum()} missing" if column.hasnans else ""
    if kind == CATEGORIES:
        labels = column.value_counts().index
        examples = ", ".join(repr(label[:20]) for label in labels[:3]) + (", ..." if len(labels) > 3 else "")
        return f"{len(labels)} categories ({examples}){missing}"
    form = ".6g" if kind == NUMBERS else "%Y-%m-%d"
    return f"{kind} from {column.min():{form}} to {column.max():{form}}{missing}"


def _target(column: pd.Series, style: Style) -> np.ndarray:
    numbers, unread = read_column(column, NUMBERS, style)
    if unread.empty:
        return numbers.to_numpy()
    if kind_of(column) == NUMBERS:
        raise InputError(f"target {describe_unread(unread, NUMBERS)}; correct or empty them")
    example = cells.tidy(unread.iloc[0])[:40]
    raise InputError(f"target {column.name!r} holds text, such as {example!r}; regression needs numbers")
