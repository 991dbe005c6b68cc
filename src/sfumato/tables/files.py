"""Reads a user's file as features and targets, and says how it was read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from sfumato.errors import InputError, about
from sfumato.tables import cells
from sfumato.tables.limits import MIN_ROWS_TO_FIT
from sfumato.tables.options import Options
from sfumato.tables.reading import CATEGORIES, NUMBERS, Reading
from sfumato.tables.schema import (
    Schema,
    TypedTable,
    describe_codes,
    describe_unread,
    find_columns,
    first_read,
    infer,
    name_key,
    sample_of,
    structure_hints,
    usual_spelling,
)
from sfumato.tables.sheets import Sheet, read_sheet
from sfumato.tables.streams import stream_sheets

ROLES = {
    "sample_weight": "number",
    "groups": "category",
    "time": None,
    "split": "category",
}  # and the type of each


@dataclass(frozen=True)
class TableData:
    table: TypedTable  # indexed by data row
    y: np.ndarray  # [N] or [N, D]
    targets: list[str]  # as the file spells them
    roles: dict[str, pd.Series]  # the arguments of `Regressor.fit` that columns gave
    notes: list[str]
    sheet: Sheet  # the features' cells, unread
    options: Options  # with which to read them

    def y_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.y, self.table.features.index, self.targets)


def read_dataset(
    path: Path | str,
    targets: Sequence[str],
    options: Options | None = None,
    roles: Mapping[str, str] | None = None,
) -> TableData:
    """The rows that have every target. Features are in order of name, so the file's order is immaterial.

    `roles` names the columns of weights, groups, time and splits. Only time is a feature too.
    """
    options, roles = options or Options(), roles or {}
    with about(str(path)):
        sheet = read_sheet(Path(path), options)
        if sheet.separator not in (",", None):  # its parsed columns no longer show their mark
            options = replace(options, usual_decimal=sheet.decimal)
        present, usual = sheet.cells.columns, usual_spelling(sheet.cells, options, sheet.separator)
        targets, dropped = find_columns(targets, present), find_columns(options.drop, present)
        if len(set(targets)) < len(targets):
            raise InputError("a target is named twice")
        y = np.column_stack([_target(sheet.cells[name], options, usual) for name in targets])
        complete = ~np.isnan(y).any(axis=1)
        if complete.sum() < MIN_ROWS_TO_FIT:
            raise InputError(
                f"too few rows: {complete.sum()} have a target, and at least {MIN_ROWS_TO_FIT} are needed"
            )
        rows, y = (sheet.cells, y) if complete.all() else (sheet.cells[complete], y[complete])
        types = dict(zip(find_columns(options.types, present), options.types.values(), strict=True))
        named = dict(zip(roles, find_columns(roles.values(), present), strict=True))
        given = {
            role: _role(rows[n], ROLES[role] or types.get(n), options, usual, role == "split")
            for role, n in named.items()
        }
        unused = {*targets, *dropped, *(name for role, name in named.items() if role != "time")}
        rows = rows[sorted(present.difference(list(unused)), key=name_key)]
        options = replace(options, types={name: kind for name, kind in types.items() if name not in unused})
        table = infer(rows, options, sheet.separator)
        if not table.schema.readings:
            reasons = "".join(f"; {name!r} holds {why}" for name, why in table.schema.left_out.items())
            raise InputError(f"there is no column to predict from{reasons}; --type keeps one")
    doubts = [*table.doubts, *describe_codes(targets, y, options)]
    hints = [] if roles.keys() & {"groups", "time"} else structure_hints(rows, table, options)
    notes = [
        *sheet.notes,
        *_describe_columns(table),
        *_sentences("Warning", doubts),
        *_sentences("Note", hints),
    ]
    if not complete.all():
        notes.append(f"Left out {(~complete).sum()} row(s) without a target.")
    y = y[:, 0] if len(targets) == 1 else y
    return TableData(table, y, targets, given, notes, replace(sheet, cells=rows), options)


def read_features(
    path: Path | str, schema: Schema, options: Options | None = None, keep: Sequence[str] = ()
) -> Iterator[tuple[TypedTable, pd.DataFrame, list[str]]]:
    """The file's rows, a block at a time: the columns of `schema`, those to `keep` as they are, and notes."""
    given = options or Options()

    def parsing(separator: str, sample: pd.DataFrame) -> tuple[str | None, list[str]]:
        """The model alone decides, so that a row reads the same in any company."""
        forced, kept = schema.options_for(given, separator).decimal, find_columns(keep, sample.columns)
        found = zip(find_columns(schema.readings, sample.columns), schema.readings.values(), strict=True)
        marks = {name: forced or r.mark for name, r in found if r.kind == NUMBERS and name not in kept}
        mark = next(iter(marks.values()), None) if forced or separator == schema.separator else None
        return mark, [name for name in marks if mark in (marks[name], None)]

    with about(str(path)):
        for sheet in stream_sheets(Path(path), given, parsing):
            table = schema.read(sheet.cells, given, sheet.separator)
            kept = sheet.cells[find_columns(keep, sheet.cells.columns)]
            yield table, kept, [*sheet.notes, *_sentences("Warning", table.doubts)]


def _sentences(label: str, texts: list[str]) -> list[str]:
    return [f"{label}: {text}." for text in texts]


def _describe_columns(table: TypedTable) -> list[str]:
    used = [
        f"Read {name!r} as {_summary(table.features[name], r)}." for name, r in table.schema.readings.items()
    ]
    return used + [f"Left out {name!r}, which holds {why}." for name, why in table.schema.left_out.items()]


def _summary(column: pd.Series, reading: Reading) -> str:
    missing = f", {column.isna().sum()} missing" if column.hasnans else ""
    if reading.kind == CATEGORIES:
        labels = column.value_counts().index
        examples = ", ".join(repr(label[:20]) for label in labels[:3]) + (", ..." if len(labels) > 3 else "")
        return f"{len(labels)} categories ({examples}){missing}"
    low, high = column.min(), column.max()
    if reading.kind == NUMBERS:
        return f"numbers from {low:.6g} to {high:.6g} {reading.unit}".rstrip() + missing
    what, form = (
        ("times", "%H:%M:%S") if f"{low:%F} {high:%F}" == "1970-01-01 1970-01-01" else ("dates", "%Y-%m-%d")
    )
    return f"{what} from {low:{form}} to {high:{form}}{missing}"


def _target(column: pd.Series, options: Options, usual: Options) -> np.ndarray:
    numbers, unread = first_read(column, Reading.decide(sample_of(column, options), "number", usual), options)
    if unread.empty:
        return numbers.to_numpy()
    if numbers.nunique() > unread.nunique():
        raise InputError(f"target {describe_unread(unread, NUMBERS, options)}")
    example = cells.tidy(unread.iloc[0])[:40]
    raise InputError(f"target {column.name!r} holds text, such as {example!r}; regression needs numbers")


def _role(
    column: pd.Series, asked: str | None, options: Options, usual: Options, optional: bool
) -> pd.Series:
    values, _ = first_read(column, Reading.decide(sample_of(column, options), asked, usual), options)
    if values.hasnans and not optional:
        row = values.isna().idxmax()
        raise InputError(
            f"column {column.name!r} needs a value in every row, but data row {row} has {column[row]!r}"
        )
    return values
