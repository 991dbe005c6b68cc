"""How people spell one cell: gaps, labels, numbers and dates."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

MISSING = frozenset(
    ["", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "\\n", "-", "--", "–", "—", "?", "."]
) | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}

_NUMBER = {
    # Digits are grouped in threes or, as in India, in twos before the last three.
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group} ']\d{{3}})+"
        rf"|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}})"
        rf"([{mark}]\d*)?(e[+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
CURRENCY = re.compile(r"(us|[rac])?\$|[€£¥₹₩₽]")
_ACCOUNTING_MINUS = re.compile(r"\((.+)\)|(.+)-")
_WITH_UNIT = re.compile(r"([+-]?[\d., ']*\d) ?(?!e[+-]?\d)((?:[^\W\d_]|[%°])[^\s;|,]{0,9})")
_PLAIN_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2212", "''\"\"---")
_BOOLEANS = {"true": "1", "false": "0"}

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d\d?(:\d\d(:\d\d(\.\d+)?)?|\.\d\d(\.\d\d)?)( ?[ap]m)?"
DOTTED_TIME = re.compile(r"([01]?\d|2[0-3])\.[0-5]\d\.[0-5]\d")
DAY_AND_MONTH = re.compile(r"(?P<first>\d\d?)(?P<mark>[./-])(?P<second>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)\b")
_DATE = re.compile(
    rf"(?P<date>\d{{4}}[./-]\d\d?[./-]\d\d?|(19|20)\d\d-\d\d|{DAY_AND_MONTH.pattern}"
    rf"|([a-z]+, )?(\d\d?[ -]{_MONTH}[ -](\d{{4}}|\d\d)|{_MONTH} (\d\d?,? )?\d{{4}}))"
    rf"(,?[ t](?P<time>{_TIME} ?(z|utc|[+-]\d\d(:?\d\d)?)?))?"
)


def tidy(cell: object) -> str:
    """Text without accidents of typing: spacing, composed accents, full-width letters, curly quotes."""
    return " ".join(unicodedata.normalize("NFKC", str(cell)).translate(_PLAIN_PUNCTUATION).split())


def as_text(cell: object) -> str:
    """Tidy lower-case text, which is empty for every spelling of a missing value."""
    text = tidy(cell).casefold()
    return "" if text in MISSING else text


def as_label(text: str) -> str:
    """So that "oslo" and "oslo." are one label, and so are "7", "7.0" and "07"."""
    return re.sub(r"(?<=\d)[.,]0{1,2}$|(?<=\w)\.$|^0+(?=\d+$)", "", text)


def split_unit(text: str) -> tuple[str, str]:
    """A number with its minus sign in front, and its unit or currency, if it has one."""
    text, unit = _BOOLEANS.get(text, text), ""
    if currency := CURRENCY.search(text):
        text, unit = text[: currency.start()].strip() + text[currency.end() :].strip(), currency[0]
    elif measure := _WITH_UNIT.fullmatch(text):
        text, unit = measure[1], re.sub(r"(?<=[a-z]{2})s?\.?$", "", measure[2])  # kms and km are one unit
    negative = _ACCOUNTING_MINUS.fullmatch(text)
    return f"-{negative[1] or negative[2]}" if negative else text, unit


def numbers_in(text: str) -> dict[str, float]:
    """Its value under each decimal mark that makes it a number."""
    marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)]
    return {mark: float(re.sub(rf"[^\de+{mark}-]", "", text).replace(",", ".")) for mark in marks}


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark under which more of the cells are numbers. A grouped cell, as 45,000 is, backs the other mark.

    That backing counts only where some cell settles the matter, so that one typo cannot outvote a column.
    """
    found = [(number, numbers_in(number)) for number, _ in map(split_unit, texts)]
    votes = [next(iter(values)) for _, values in found if len(values) == 1]
    twofold = [number for number, values in found if len(set(values.values())) > 1]
    if votes and len(twofold) > 4 * len(votes):  # real decimals rarely have exactly three digits
        votes += ["," if "." in number else "." for number in twofold if not re.search(r"^.?0[.,]", number)]
    lead = votes.count(".") - votes.count(",")
    return None if lead == 0 else "." if lead > 0 else ","


def is_date(text: str) -> bool:
    """Whether it has the form of a date or a time of day."""
    return bool(_DATE.fullmatch(text) or (":" in text and re.fullmatch(_TIME, text)))


def day_is_first(texts: Iterable[str]) -> bool | None:
    """The order under which more of the cells are dates."""
    dates = filter(None, map(DAY_AND_MONTH.match, texts))
    lead = sum((int(date["first"]) > 12) - (int(date["second"]) > 12) for date in dates)
    return None if lead == 0 else lead > 0


def respelled(text: str, day_first: bool, clock: bool = False) -> str:
    """A cell that `is_date`, in a form that has one reading. With `clock`, 09.10.11 is a time of day."""
    parts = None if clock and DOTTED_TIME.fullmatch(text) else _DATE.fullmatch(text)
    date, time = (parts["date"], parts["time"] or "") if parts else ("1970-01-01", text)
    if parts and parts["first"]:
        day, month = (parts["first"], parts["second"])[:: 1 if day_first else -1]
        year = (
            parts["year"]
            if len(parts["year"]) == 4
            else ("19" if parts["year"] >= "69" else "20") + parts["year"]
        )
        date = f"{year}-{month:0>2}-{day:0>2}" if int(month) <= 12 else "nat"
    return f"{date} {time if ':' in time else time.replace('.', ':')}".strip().upper()


def from_serial(numbers: np.ndarray) -> np.ndarray:
    """The dates that spreadsheets save as days since 1899-12-30, from 1927 to 2119; NaT for other numbers."""
    days = np.where((numbers > 10_000) & (numbers < 80_000), numbers, np.nan)
    return pd.to_datetime(days, unit="D", origin="1899-12-30").round("s").as_unit("us").to_numpy()
