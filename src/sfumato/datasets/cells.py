"""Reads one column's cells as numbers, dates or labels, however people spell them."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype, is_timedelta64_dtype

from sfumato.errors import InputError

MISSING = frozenset(
    ["", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "\\n", "-", "--", "–", "—", "?", "."]
) | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}

_NUMBER = {
    # Digits are grouped in threes or, as in India, in twos before the last three.
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}(([{group} ']\d{{3}})+|(,\d\d)+,\d{{3}}))"
        rf"([{mark}]\d*)?(e[+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_CURRENCY = re.compile(r" ?((us|[rac])?\$|[€£¥₹₩₽]) ?")
_ACCOUNTING_MINUS = re.compile(r"\((.+)\)|(.+)-")
_WITH_UNIT = re.compile(r"([+-]?[\d., ]*\d) ?((?:[^\W\d_]|[%°])\S{0,9})")
_PLAIN_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2212", "''\"\"---")
_BOOLEANS = {"true": "1", "false": "0"}

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?"
_DAY_AND_MONTH = re.compile(
    r"(?P<first>\d\d?)(?P<mark>[./-])(?P<second>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)\b"
)
_DATE = re.compile(
    rf"(\d{{4}}[./-]\d\d?[./-]\d\d?|(19|20)\d\d-\d\d|{_DAY_AND_MONTH.pattern}"
    rf"|([a-z]+, )?(\d\d?[ -]{_MONTH}[ -](\d{{4}}|\d\d)|{_MONTH} (\d\d?,? )?\d{{4}}))"
    rf"(,?[ t]{_TIME} ?(z|utc|[+-]\d\d(:?\d\d)?)?)?"
)


@dataclass(frozen=True)
class Style:
    """How a table writes 1.234 and 01/02/2024. None where nothing in it tells."""

    decimal: str | None = None
    day_first: bool | None = None

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Style":
        """What the unambiguous cells among a thousand of the table's rows show."""
        sample = table.iloc[:: 1 + len(table) // 1000].select_dtypes(exclude=["number", "datetime"])
        texts = [text for _, column in sample.items() for text in _distinct(column)]
        return cls(_decimal_mark(map(_bare, texts)), _day_first(texts))

    def otherwise(self, other: "Style") -> "Style":
        day_first = other.day_first if self.day_first is None else self.day_first
        return Style(self.decimal or other.decimal, day_first)


def tidy(cell: object) -> str:
    """Text without accidents of typing: spacing, composed accents, full-width letters, curly quotes."""
    return " ".join(unicodedata.normalize("NFKC", str(cell)).translate(_PLAIN_PUNCTUATION).split())


def as_text(column: pd.Series) -> pd.Series:
    """Tidy lower-case text, with NaN for every spelling of a missing value."""
    written = column.astype(object).map(str, na_action="ignore")
    texts = {cell: tidy(cell).casefold() for cell in written.dropna().unique()}
    return written.map({cell: text for cell, text in texts.items() if text not in MISSING}).astype(object)


def as_labels(column: pd.Series) -> pd.Series:
    """Categories, in which "Oslo", "oslo " and "Oslo." are one label, and so are 7, 7.0 and "07"."""
    labels = as_text(column).replace(r"(?<=\d)\.0+$|(?<=\w)\.$|^0+(?=\d+$)", "", regex=True)
    return labels.astype("category")


def as_numbers(column: pd.Series, style: Style) -> pd.Series:
    """Finite float64 values, and NaN for every other cell. Durations are in seconds."""
    if is_timedelta64_dtype(column):
        return column.dt.total_seconds()
    if not is_numeric_dtype(column):
        texts = as_text(column)
        column = texts.map(_read_numbers(texts.dropna().unique(), style))
    numbers = column.astype("float64")
    return numbers.where(np.isfinite(numbers))


def as_dates(column: pd.Series, style: Style) -> pd.Series:
    """Times without a zone (those with an offset in UTC), and NaT for every other cell."""
    if not is_datetime64_any_dtype(column):
        texts = as_text(column)
        column = texts.map(_read_dates(texts.dropna().unique(), style))
    return pd.to_datetime(column, utc=True, format="mixed", errors="coerce").dt.tz_localize(None)


def is_number(text: str) -> bool:
    """Whether a cell of `as_text` is a number in any style."""
    bare = _bare(text)
    return any(pattern.fullmatch(bare) for pattern in _NUMBER.values())


def is_date(text: str) -> bool:
    """Whether a cell of `as_text` has the form of a date or a time of day."""
    return bool(_DATE.fullmatch(text) or re.fullmatch(_TIME, text))


def units(texts: Iterable[str]) -> set[str]:
    """The units after the numbers among these cells; a number without one gives ""."""
    found = ("" if is_number(text) else (match := _WITH_UNIT.fullmatch(text)) and match[2] for text in texts)
    return {unit for unit in found if unit is not None}


def _distinct(column: pd.Series) -> Iterable[str]:
    return as_text(column).dropna().unique()


def _bare(text: str) -> str:
    """A number without its currency, and with its minus sign in front."""
    text = _CURRENCY.sub("", _BOOLEANS.get(text, text))
    negative = _ACCOUNTING_MINUS.fullmatch(text)
    return f"-{negative[1] or negative[2]}" if negative else text


def _value(text: str, decimal: str) -> float | None:
    if not _NUMBER[decimal].fullmatch(text):
        return None
    return float(re.sub(rf"[^\de+{decimal}-]", "", text).replace(",", "."))


def _decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark under which more of the cells are numbers."""
    lead = sum(bool(_NUMBER["."].fullmatch(text)) - bool(_NUMBER[","].fullmatch(text)) for text in texts)
    return None if lead == 0 else "." if lead > 0 else ","


def _read_numbers(texts: np.ndarray, style: Style) -> dict[str, float | None]:
    found = units(texts)
    unit = found.pop() if len(found) == 1 else ""
    bare = {text: _bare(text.removesuffix(unit).strip()) for text in texts}
    decimal = _decimal_mark(bare.values()) or style.decimal
    if decimal is None:
        for text in bare.values():
            if _value(text, ".") != _value(text, ","):
                raise InputError(
                    f"nothing tells whether the mark in {text!r} is a decimal or a thousands mark; "
                    "save the file with commas between cells and points as decimal marks"
                )
    return {text: _value(number, decimal or ".") for text, number in bare.items()}


def _day_first(texts: Iterable[str]) -> bool | None:
    """The order under which more of the cells are dates. Points, as in 1.2.2024, mean day first."""
    dates = [date for date in map(_DAY_AND_MONTH.match, texts) if date]
    lead = sum((int(date["first"]) > 12) - (int(date["second"]) > 12) for date in dates)
    if lead == 0:
        return any(date["mark"] == "." for date in dates) or None
    return lead > 0


def _read_dates(texts: np.ndarray, style: Style) -> dict[str, str]:
    """Each date respelled so that it has only one reading."""
    day_first = Style(day_first=_day_first(texts)).otherwise(style).day_first
    return {text: _unambiguous(text, day_first).upper() for text in texts if is_date(text)}


def _unambiguous(text: str, day_first: bool | None) -> str:
    date = _DAY_AND_MONTH.match(text)
    if not date:
        return text if _DATE.fullmatch(text) else f"1970-01-01 {text}"
    day, month = (date["first"], date["second"]) if day_first else (date["second"], date["first"])
    if day_first is None and int(day) != int(month):
        raise InputError(
            f"nothing tells whether {text!r} has the day or the month first; write dates as 2024-01-31"
        )
    year = date["year"]
    if len(year) == 2:
        year = ("19" if year >= "69" else "20") + year  # as POSIX does
    return f"{year}-{month:0>2}-{day:0>2}{text[date.end() :].lstrip(',')}"
