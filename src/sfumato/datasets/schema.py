"""Decides what each column of a table holds, and reads later tables in the same way."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype, is_timedelta64_dtype

from sfumato.datasets import cells
from sfumato.datasets.cells import Style
from sfumato.datasets.checks import about
from sfumato.errors import InputError

NUMBERS, DATES, CATEGORIES = "numbers", "dates", "categories"
EMPTY, CONSTANT, IDS, FREE_TEXT = "no values", "a single value", "ids", "free text"

_ID_NAME = re.compile(
    r"(.*[\W_])?(id|uuid|key)|id[\W_].*|index|row|no\.?|nr\.?|#|unnamed: \d+"
    r"|(sample|serial|row|record|case|order|invoice)[\W_]?(number|no\.?)"
)


@dataclass(frozen=True)
class Schema:
    kinds: dict[str, str]  # the columns in use: NUMBERS, DATES or CATEGORIES
    left_out: dict[str, str]  # the others, and why
    style: Style  # settles cells that a later table leaves ambiguous

    @classmethod
    def infer(cls, table: pd.DataFrame, style: Style) -> "Schema":
        kinds, left_out = {}, {}
        for name, column in table.items():
            kind = kind_of(column)
            if reason := _reason_to_leave_out(column, kind):
                left_out[name] = reason
            else:
                kinds[name] = kind
        return cls(kinds, left_out, style)

    def read(self, table: pd.DataFrame, decimal: str | None = ".") -> tuple[pd.DataFrame, list[str]]:
        """The columns in use, found by name and typed, and a warning for each with unreadable cells."""
        style = Style.of(table).otherwise(Style(decimal)).otherwise(self.style)
        typed, doubts = {}, []
        for name, found in zip(self.kinds, find_columns(self.kinds, table.columns), strict=True):
            kind = self.kinds[name]
            typed[name], unread = read_column(table[found], kind, style)
            if len(unread) and typed[name].isna().all():
                raise InputError(f"{describe_unread(unread, kind)}; the model was fitted on {kind}")
            if len(unread):
                doubts.append(f"{describe_unread(unread, kind)}; they count as missing")
            if kind == CATEGORIES and (units := _mixed_units(typed[name])):
                doubts.append(f"column {name!r} is read as categories, since it mixes units ({units})")
        return pd.DataFrame(typed, index=table.index), doubts


def read_column(column: pd.Series, kind: str, style: Style) -> tuple[pd.Series, pd.Series]:
    """The typed column, and the cells that hold something which is not of this kind."""
    if kind == CATEGORIES:
        return cells.as_labels(column), column.iloc[:0]
    with about(f"column {column.name!r}"):
        typed = (cells.as_numbers if kind == NUMBERS else cells.as_dates)(column, style)
    gaps = column[typed.isna().to_numpy()]
    return typed, gaps[cells.as_text(gaps).notna().to_numpy()]


def describe_unread(unread: pd.Series, kind: str) -> str:
    example = f"{str(unread.iloc[0])[:40]!r} in data row {unread.index[0]}"
    return f"column {unread.name!r} has {len(unread)} cell(s) that are not {kind}, such as {example}"


def name_key(name: str) -> str:
    """What two spellings of a column's name share: "Body Mass" and "body_mass" have one key."""
    return re.sub(r"[\s_]", "", cells.tidy(name).casefold())


def find_columns(wanted: Iterable[str], present: Sequence[str]) -> list[str]:
    """Each wanted name as the table spells it. An exact match comes first."""
    wanted = list(wanted)
    spellings: dict[str, list[str]] = {}
    for name in sorted(set(present).difference(wanted)):
        spellings.setdefault(name_key(name), []).append(name)
    found = []
    for name in wanted:
        matches = [name] if name in present else spellings.get(name_key(name), [])
        if len(matches) != 1:
            keys = get_close_matches(name_key(name), spellings, n=3, cutoff=0)
            nearest = ", ".join(repr(other) for key in keys for other in spellings[key])
            raise InputError(
                f"there is no column {name!r}" + (f"; the nearest are {nearest}" if nearest else "")
            )
        found.append(matches[0])
    return found


def kind_of(column: pd.Series) -> str:
    """The dtype decides. Text is numbers or dates if most of its cells, or of its distinct cells, are."""
    if is_numeric_dtype(column) or is_timedelta64_dtype(column):
        return NUMBERS
    if is_datetime64_any_dtype(column):
        return DATES
    if isinstance(column.dtype, pd.CategoricalDtype):
        return CATEGORIES
    counts = cells.as_text(column).value_counts()
    counts = counts.iloc[:: 1 + len(counts) // 10_000]
    for kind, matches in [
        (DATES, cells.is_date),
        (NUMBERS, cells.is_number),
        (NUMBERS, _measure(counts.index)),
    ]:
        hits = np.array([matches(text) for text in counts.index], dtype=bool)
        if 2 * hits.sum() > len(hits) or 2 * counts[hits].sum() > counts.sum():
            return kind
    return CATEGORIES


def _measure(texts: Iterable[str]) -> Callable[[str], bool]:
    """A test for cells such as "12 kg", which no cell passes if the column mixes units."""
    one_unit = len(cells.units(texts)) == 1
    return lambda text: one_unit and bool(cells.units([text]))


def _mixed_units(labels: pd.Series) -> str:
    """The units of a column in which most labels are numbers with one, if they differ."""
    found = [unit for label in labels.cat.categories for unit in cells.units([label])]
    mixed = len(set(found)) > 1 and 2 * len(found) > len(labels.cat.categories)
    return ", ".join(map(repr, sorted(set(found))[:5])) if mixed else ""


def _reason_to_leave_out(column: pd.Series, kind: str) -> str | None:
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    if kind == CATEGORIES:
        column = cells.as_labels(column)
    elif column.dtype.kind == "O":
        column = cells.as_text(column)
    filled, values = column.count(), column.dropna().unique()
    if filled == 0:
        return EMPTY
    if len(values) == 1 and filled == len(column):
        return CONSTANT
    if declared or kind == DATES:
        return None
    if kind == NUMBERS:
        return IDS if _is_id_name(column.name) and 3 * len(values) > filled and _are_whole(values) else None
    words = np.mean([len(value.split()) for value in values])
    if words >= 5 and 10 * len(values) > filled:
        return FREE_TEXT
    if len(values) == filled > 1 or len(values) > max(20, filled / 2):
        return FREE_TEXT if words > 2 else IDS
    return None


def _is_id_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cells.tidy(name))  # PassengerId
    return bool(_ID_NAME.fullmatch(words.casefold()))


def _are_whole(values: np.ndarray) -> bool:
    return not (pd.to_numeric(pd.Series(values), errors="coerce") % 1 > 0).any()
