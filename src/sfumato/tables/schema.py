"""Decides what each column of a table holds, and reads later tables in the same way."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

import numpy as np
import pandas as pd

from sfumato.errors import InputError
from sfumato.tables import cells
from sfumato.tables.options import Options
from sfumato.tables.reading import CATEGORIES, DATES, NUMBERS, Reading, gap_code

EMPTY, CONSTANT, IDS, FREE_TEXT = "no values", "a single value", "ids", "free text"
SAMPLED_CELLS = 3000  # of a column, from which its reading is decided
MAX_ODD_CELLS = 1000  # distinct ones that a model remembers

_ID_NAME = re.compile(
    r"(.*[\W_])?(id|uuid|key)|id[\W_].*|index|row|no\.?|nr\.?|#|unnamed: \d+"
    r"|(sample|serial|row|record|case|order|invoice)[\W_]?(number|no\.?)"
)
_GROUP_NAME = re.compile(r"patient|subject|participant|person|customer|user|client|household")


@dataclass
class Schema:
    readings: dict[str, Reading]  # of the columns in use
    left_out: dict[str, str] = field(default_factory=dict)  # the others, and why
    missing: list[str] = field(default_factory=list)  # cells that the user declared to be gaps
    separator: str | None = None  # of the fitted file

    def read(
        self, table: pd.DataFrame, options: Options, separator: str | None = None, strict: bool = True
    ) -> "TypedTable":
        """A later table's columns, found by name."""
        options = self.options_for(options, separator)
        typed, doubts = {}, []
        for name, found in zip(self.readings, find_columns(self.readings, table.columns), strict=True):
            reading = self.readings[name]
            new_dialect = separator not in (None, self.separator)
            column, unread = reading.apply(table[found], options, new_dialect, strict)
            if len(unread):
                doubts.append(describe_unread(unread, reading.kind, options))
                if strict and len(unread) == len(column) and cells.as_text(unread.iloc[0]) not in reading.odd:
                    raise InputError(f"{doubts[-1]}; the model was fitted on {reading.kind}")
            typed[name] = column if reading.code is None else column.mask(column == reading.code)
        return TypedTable(pd.DataFrame(typed, table.index, copy=False), self, [*map(_as_gaps, doubts)])

    def options_for(self, options: Options, separator: str | None) -> Options:
        """Among commas, the point is the decimal mark, unless the fitted file was such a file too."""
        decimal = options.decimal or ("." if separator == "," != self.separator else None)
        return replace(options, missing=[*self.missing, *options.missing], decimal=decimal)


@dataclass
class TypedTable:
    """A table that has been read."""

    features: pd.DataFrame  # float64, datetime and category columns
    schema: Schema
    doubts: list[str]  # what the user should check

    def __len__(self) -> int:
        return len(self.features)

    def take(self, rows: np.ndarray) -> "TypedTable":
        return TypedTable(self.features.iloc[rows], self.schema, [])


def infer(table: pd.DataFrame, options: Options, separator: str | None = None) -> TypedTable:
    """Decide how to read each column, and read it."""
    asked = dict(zip(find_columns(options.types, table.columns), options.types.values(), strict=True))
    schema = Schema({}, {}, list(options.missing), separator)
    usual = usual_spelling(table, options, separator)
    typed, doubts = {}, []
    for name, column in table.items():
        sample = sample_of(column, options)
        reading = Reading.decide(sample, asked.get(name), usual)
        declared = name in asked or isinstance(column.dtype, pd.CategoricalDtype)
        if reason := None if declared else _not_a_feature(sample, reading):
            schema.left_out[name] = reason
            continue
        values, unread = first_read(column, reading, options)
        if values.iloc[:100].nunique() < 2 and values.nunique(dropna=False) < 2:
            schema.left_out[name] = CONSTANT if values.count() else EMPTY
            continue
        if len(unread):
            doubts.append(_as_gaps(describe_unread(unread, reading.kind, options)))
        if reading.kind == NUMBERS:
            sizes = np.abs(values.to_numpy()[:: 1 + len(values) // 100_000])
            reading.sizes = [np.min(sizes, where=sizes > 0, initial=1e300), np.nanmax(sizes, initial=0)]
            reading.code = gap_code(values.to_numpy())
            if reading.code is not None:
                doubts.append(f"{describe_code(name, reading.code, options)}. It is read as one")
                values = values.mask(values == reading.code)
        schema.readings[name], typed[name] = reading, values
    return TypedTable(pd.DataFrame(typed, table.index, copy=False), schema, doubts)


def sample_of(column: pd.Series, options: Options) -> pd.Series:
    """Evenly spread cells that hold something."""
    filled = column.dropna() if column.hasnans else column
    sample = filled.iloc[:: 1 + len(filled) // SAMPLED_CELLS]
    missing = set(map(cells.as_text, options.missing))
    return (
        sample[[cells.as_text(cell) not in missing for cell in sample]] if missing and len(sample) else sample
    )


def usual_spelling(table: pd.DataFrame, options: Options, separator: str | None) -> Options:
    """The options, with the decimal mark and the order of dates that the table as a whole shows."""
    sample = table.select_dtypes(["object", "string"]).iloc[:: 1 + table.size // SAMPLED_CELLS]
    texts = [cells.as_text(cell) for cell in sample.to_numpy(object).ravel() if isinstance(cell, str)]
    decimal = options.decimal or options.usual_decimal or cells.decimal_mark(texts)
    decimal = decimal or ("." if separator in (",", None) else None)
    day_first = cells.day_is_first(texts) if options.day_first is None else options.day_first
    return replace(options, decimal=decimal, day_first=day_first)


def first_read(column: pd.Series, reading: Reading, options: Options) -> tuple[pd.Series, pd.Series]:
    """Odd cells become gaps, which `reading` remembers. Cells that have two readings are refused."""
    if reading.kind == NUMBERS:
        reading.mark = options.decimal or reading.mark
    elif options.day_first is not None:
        reading.day_first = options.day_first
    values, unread = reading.apply(column, options, strict=False)
    odd = dict.fromkeys(map(cells.as_text, unread))
    if any(map(reading.is_twofold, odd)):
        reading.apply(unread[[reading.is_twofold(cells.as_text(cell)) for cell in unread]], options)
    reading.odd = list(odd)[:MAX_ODD_CELLS]
    return values, unread


def describe_unread(unread: pd.Series, kind: str, options: Options) -> str:
    cell = str(unread.iloc[0])[:40]
    advice = options.advice(f"--missing {cell!r}", "make them NaN")
    return (
        f"column {unread.name!r} has {len(unread)} cell(s) that are not {kind} like its others, "
        f"such as {cell!r} in data row {unread.index[0]}; correct them, or {advice}"
    )


def describe_code(name: str, code: float, options: Options) -> str:
    advice = options.advice(f"--missing {code:g}", "make it NaN")
    return f"column {name!r} often holds {code:g}, far from its other values; if that means a gap, {advice}"


def describe_codes(names: Sequence[str], targets: np.ndarray, options: Options) -> list[str]:
    codes = zip(names, map(gap_code, targets.T), strict=True)
    return [describe_code(name, code, options) for name, code in codes if code]


def _as_gaps(doubt: str) -> str:
    return f"{doubt}. They count as missing"


def structure_hints(table: pd.DataFrame, read: TypedTable, options: Options) -> list[str]:
    """Signs that the rows are not independent."""
    hints = []
    for name, column in table.items():
        named = _is_id_name(name) or _GROUP_NAME.fullmatch(name.casefold())
        if named or read.schema.left_out.get(name) == IDS:
            filled = column.dropna()
            if 1 < filled.nunique() < 0.9 * len(filled):
                advice = options.advice(f"--group {name!r}", "pass it to fit as `groups`")
                hints.append(f"the ids in column {name!r} repeat; if you will predict for new ones, {advice}")
        elif name in read.schema.readings and read.schema.readings[name].kind == DATES:
            dates = read.features[name].dropna()
            if dates.is_monotonic_increasing or dates.is_monotonic_decreasing:
                advice = options.advice(f"--time {name!r}", "pass it to fit as `time`")
                hints.append(
                    f"the dates in column {name!r} are in order; if you will predict later ones, {advice}"
                )
    return hints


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


def _not_a_feature(sample: pd.Series, reading: Reading) -> str | None:
    if reading.kind == NUMBERS and _is_id_name(str(sample.name)):
        whole = not (pd.to_numeric(sample, errors="coerce") % 1 > 0).any()
        return IDS if whole and 3 * sample.nunique() > len(sample) > 1 else None
    texts = list(filter(None, map(cells.as_text, sample))) if reading.kind == CATEGORIES else []
    if len(labels := set(map(cells.as_label, texts))) < 2:
        return None
    words = np.mean([len(label.split()) for label in labels])
    if words >= 5 and 10 * len(labels) > len(texts):
        return FREE_TEXT
    if len(labels) == len(texts) or len(labels) > max(20, len(texts) / 2):
        return FREE_TEXT if words > 2 else IDS
    return None


def _is_id_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cells.tidy(name))  # PassengerId
    return bool(_ID_NAME.fullmatch(words.casefold()))
