"""How one column is read. It is decided at the fit, and then applies to each cell on its own."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype, is_timedelta64_dtype

from sfumato.errors import InputError
from sfumato.tables import cells
from sfumato.tables.options import Options

NUMBERS, DATES, CATEGORIES = "numbers", "dates", "categories"
KINDS = {"number": NUMBERS, "category": CATEGORIES, "date": DATES, "time": DATES}  # as the user names them
_ISO = r"\d{4}-\d\d-\d\d([ T]\d\d:[\d:.+Z-]+)?"  # needs no respelling, which is slow
_DATE_NAME = re.compile(r"\b(date|datum|fecha|data)\b|date$")


class _Doubt(Exception):
    """Any reading of this cell might be wrong."""


@dataclass
class Reading:
    """Plain data, so that it saves as JSON."""

    kind: str
    mark: str | None = None  # the decimal mark, or the mark between a date's day and month
    day_first: bool | None = None
    clock: bool = False  # whether 09.10.11 is a time of day
    unit: str | None = ""  # None: any
    sizes: list[float] = field(
        default_factory=lambda: [0, 0]
    )  # the least and the most of the fitted |numbers|
    code: float | None = None  # a number that seems to stand for a gap
    odd: list[str] = field(default_factory=list)  # cells that the fit could not read, and took for gaps

    @classmethod
    def decide(cls, sample: pd.Series, asked: str | None, usual: Options) -> "Reading":
        """From some cells of a column, and the type that the user asked for.

        `usual` holds the decimal mark and the order of dates for a column that does not show its own.
        """
        written = sample if sample.dtype.kind == "O" else sample[:0]
        texts = [text for cell in written if isinstance(cell, str) and (text := cells.as_text(cell))]
        units = Counter(
            unit for number, unit in map(cells.split_unit, texts) if unit and cells.numbers_in(number)
        )
        unit, count = max(units.items(), key=lambda pair: pair[1], default=("", 0))
        unit = unit if 10 * count > len(texts) else ""
        kind = KINDS[asked] if asked else _kind_of(sample, texts, unit)
        if kind == NUMBERS:
            return cls(kind, cells.decimal_mark(texts) or usual.decimal, unit=unit)
        if kind == CATEGORIES:
            return cls(kind)
        reading = cls(
            kind, next((date["mark"] for date in map(cells.DAY_AND_MONTH.match, texts) if date), None)
        )
        if texts and all(map(cells.DOTTED_TIME.fullmatch, texts)) and asked != "date":
            as_dates = pd.to_datetime(texts, format="%d.%m.%y", errors="coerce")
            if not asked and as_dates.notna().all():
                advice = usual.advice(
                    f"--type '{sample.name}=time' or '{sample.name}=date'", "convert it first"
                )
                raise InputError(
                    f"column {sample.name!r} may hold times or dates, such as {texts[0]!r}; {advice}"
                )
            reading.clock = True
        own = cells.day_is_first(texts)
        reading.day_first = own if own is not None else reading.mark == "." or usual.day_first
        return reading

    def apply(
        self, column: pd.Series, options: Options, new_dialect: bool = False, strict: bool = True
    ) -> tuple[pd.Series, pd.Series]:
        """The typed column, and the cells that hold something unreadable, which become gaps.

        A cell in doubt is refused if `strict`. In a `new_dialect`, numbers may have another decimal mark.
        """
        if is_timedelta64_dtype(column):
            column = column.dt.total_seconds()
        missing = {cells.as_text(text) for text in options.missing}
        declared = [value for text in missing for value in cells.numbers_in(text).values()]
        if self.kind == NUMBERS and is_numeric_dtype(column) and self.unit != "%":
            values = column.to_numpy(float, na_value=np.nan)
            unread = np.isinf(values)
            if (gaps := unread | np.isin(values, declared) if declared else unread).any():
                return _like(column, np.where(gaps, np.nan, values)), column[unread]
            return _like(column, values), column[:0]
        if self.kind == DATES and is_datetime64_any_dtype(column):
            return pd.to_datetime(column, utc=True).dt.tz_localize(None), column[:0]
        codes, distinct = pd.factorize(column)
        distinct = np.append(np.asarray(distinct, object), "")  # where the code of a gap, -1, points
        read, filled = np.full(len(distinct), None), np.zeros(len(distinct), bool)
        if self.kind == DATES:
            filled = pd.Series(distinct, dtype="string").str.fullmatch(_ISO).to_numpy(bool, copy=True)
            read[filled] = distinct[filled]
        for index in np.flatnonzero(~filled):
            cell, text = distinct[index], cells.as_text(distinct[index])
            if not text or text in missing or (declared and cells.numbers_in(text).get(".") in declared):
                continue
            filled[index] = True
            try:
                read[index] = self._cell(cell, text, options, new_dialect)
            except _Doubt as doubt:
                if strict and text not in self.odd:
                    row = column.index[np.argmax(codes == index)]
                    raise InputError(
                        f"column {column.name!r} has {str(cell)[:40]!r} in data row {row}, {doubt}"
                    ) from None
        typed = self._typed(read, declared)
        return _like(column, typed[codes]), column[
            (filled & pd.isna(typed) & ~np.isin(read, declared))[codes]
        ]

    def is_twofold(self, text: str) -> bool:
        """Whether the cell has two readings, and nothing has settled which."""
        if self.kind == NUMBERS:
            return self.mark is None and len(set(cells.numbers_in(cells.split_unit(text)[0]).values())) > 1
        return self.day_first is None and bool(cells.DAY_AND_MONTH.match(text))

    def _cell(self, cell: Any, text: str, options: Options, new_dialect: bool) -> Any:
        if self.kind == CATEGORIES:
            return cells.as_label(text)
        if self.kind == DATES:
            return self._date(text, options)
        number, unit = cells.split_unit(text)
        values = {".": float(cell), ",": float(cell)} if isinstance(cell, Real) else cells.numbers_in(number)
        if not values:
            return None
        if unit and self.unit not in (unit, None) and (self.unit or not cells.CURRENCY.fullmatch(unit)):
            fitted = f"in {self.unit!r}" if self.unit else "without a unit"
            raise _Doubt(f"which is in {unit!r}, but the column was fitted {fitted}; convert it")
        if self.unit == "%" and not unit and 0 < abs(min(values.values())) <= 1:
            raise _Doubt("which may be a share or a percentage; write it with %, as the fitted cells were")
        return self._number(values, options, new_dialect)

    def _number(self, values: dict[str, float], options: Options, new_dialect: bool) -> float:
        if mark := options.decimal or (None if new_dialect else self.mark):
            if mark in values:
                return values[mark]
            advice = options.advice(f"--decimal '{next(iter(values))}'", "convert the column to numbers")
            raise _Doubt(f"which is no number with {mark!r} as the decimal mark; correct it, or {advice}")
        distinct = set(values.values())
        # Two readings are a thousand times apart, so the fitted sizes often tell.
        likely = [
            v for v in distinct if len(distinct) == 1 or self.sizes[0] / 3 <= abs(v) <= self.sizes[1] * 3
        ]
        if len(likely) != 1:
            advice = options.advice("--decimal , or --decimal .", "convert the column to numbers")
            raise _Doubt(f"and nothing tells whether that has a decimal or a thousands mark; {advice}")
        return likely[0]

    def _date(self, text: str, options: Options) -> str | None:
        if not cells.is_date(text):
            with suppress(ValueError):
                serial = float(text.replace(",", "."))
                return (
                    f"{serial:.0f}" if 1e7 < serial < 1e8 else str(cells.from_serial(np.array([serial]))[0])
                )
            return None
        date = cells.DAY_AND_MONTH.match(text)
        if not date or self.clock or date["first"].lstrip("0") == date["second"].lstrip("0"):
            return cells.respelled(text, True, self.clock)
        fitted = self.day_first if self.mark in (date["mark"], None) else None
        known = options.day_first if options.day_first is not None else fitted
        shown = cells.day_is_first([text])
        order = next((o for o in (known, shown, date["mark"] == "." or None) if o is not None), None)
        advice = options.advice("--day-first or --month-first", "convert the column with pandas.to_datetime")
        if order is None:
            raise _Doubt(f"and nothing tells whether the day or the month is first; {advice}")
        if shown not in (order, None):
            raise _Doubt(
                f"but its dates have the {'day' if order else 'month'} first; correct it, or {advice}"
            )
        return cells.respelled(text, order)

    def _typed(self, read: np.ndarray, declared: list[float]) -> Any:
        if self.kind == CATEGORIES:
            return pd.Categorical(read)
        if self.kind == DATES:
            return pd.to_datetime(read, utc=True, format="mixed", errors="coerce").tz_localize(None)
        values = read.astype(float)
        return np.where(np.isinf(values) | np.isin(values, declared), np.nan, values)


def _like(column: pd.Series, values: Any) -> pd.Series:
    return pd.Series(values, column.index, name=column.name, copy=False)


def _kind_of(sample: pd.Series, texts: list[str], unit: str) -> str:
    """The dtype decides. Text is numbers or dates if most of its cells, or of its distinct cells, are."""
    if isinstance(sample.dtype, pd.CategoricalDtype):
        return CATEGORIES
    if is_datetime64_any_dtype(sample):
        return DATES
    if is_numeric_dtype(sample) or is_timedelta64_dtype(sample):
        serial = (
            is_numeric_dtype(sample) and len(sample) > 0 and 25_000 < sample.min() <= sample.max() < 60_000
        )
        return (
            DATES if serial and _DATE_NAME.search(str(sample.name).casefold().replace("_", " ")) else NUMBERS
        )
    codes = [text for text in texts if text.isdigit() and len(text) > 2]
    if any(code[0] == "0" for code in codes) and Counter(map(len, codes)).most_common(1)[0][1] > 0.9 * len(
        texts
    ):
        return CATEGORIES  # of one length, with leading zeros, as postcodes are

    def is_number(text: str) -> bool:
        number, own = cells.split_unit(text)
        return own in ("", unit) and bool(cells.numbers_in(number))

    counts = Counter(filter(None, map(cells.as_text, sample)))
    for kind, matches in [(DATES, cells.is_date), (NUMBERS, is_number)]:
        hits = [count for text, count in counts.items() if matches(text)]
        if 2 * len(hits) > len(counts) or 2 * sum(hits) > counts.total():
            return kind
    return CATEGORIES


def gap_code(values: np.ndarray) -> float | None:
    """A repeated extreme, such as -200 among positive numbers, that lies far from all the other values."""
    for code in (np.fmin.reduce(values), np.fmax.reduce(values)):
        if (code < 0 or re.fullmatch(r"9{2,}(\.[09]+)?", str(code))) and (values == code).sum() >= max(
            3, len(values) / 100
        ):
            rest = np.unique(values[(values != code) & ~np.isnan(values)])
            if len(rest) >= 10:
                far = 10 * np.median(np.diff(rest)) if code < 0 <= rest[0] else np.ptp(rest)
                if np.abs(rest - code).min() > far:
                    return float(code)
    return None
