"""Finds the table in a delimited text file: its separator, its header and its rows."""

import csv
import io
import re
import warnings
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_high

import pandas as pd
from bs4 import UnicodeDammit

from sfumato.datasets.cells import MISSING, Style, is_number, tidy
from sfumato.datasets.checks import MAX_FILE_BYTES, MAX_ROWS, check_size
from sfumato.errors import InputError

SEPARATORS = "\t;|,"  # ties go to the first: commas also occur in names and numbers
PREVIEW_ROWS = 100
NO_MARK = "\x01"  # as the decimal mark, it leaves 1.234 as text, which may yet mean 1234
TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    cells: pd.DataFrame  # indexed by data row, from 1
    decimal: str | None  # the decimal mark that the separator or the first rows show, if any
    style: Style  # what the first rows show, which parsed numbers no longer do
    notes: list[str]


def read_sheet(path: Path) -> Sheet:
    """The cells of a CSV or TSV file. Columns that need any interpretation are left as text."""
    content = _as_utf8(path)
    csv.field_size_limit(MAX_FILE_BYTES)  # under a wrong separator, a whole line is one field
    try:
        separator = _find_separator(content)
        preview = _preview(content, separator)
        above = _find_header(preview)
        first_cells = pd.DataFrame([cell for row in preview[above + 1 :] for cell in row])
        shown = None if separator == "," else Style.of(first_cells).decimal
        decimal = "." if separator == "," else shown
        cells = _parse(content, separator, decimal, preview, above)
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"the rows do not form a table: {str(error).strip()}") from error
    notes = [f"Skipped {above} line(s) above the header."] if above else []
    if _ends_in_totals(cells):
        cells = cells.iloc[:-1]
        notes.append("Left out the last row, which holds totals.")
    if cells.empty:
        raise InputError("the file has a header but no data rows")
    return Sheet(cells, decimal, Style(shown), notes)


def _as_utf8(path: Path) -> bytes:
    """The file in UTF-8 with Unix line ends, up to the end of its last row that holds anything."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"the file is larger than the limit of {MAX_FILE_BYTES:,} bytes")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}") from error
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup if data else ""
    if text is None or re.search("[\0-\x08].*[\0-\x08]", text[:20], re.DOTALL):
        raise InputError("this is not a text file; save the table as CSV")
    content = text.encode().replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    filled = len(content.rstrip(f" \n{SEPARATORS}".encode()))
    if not filled:
        raise InputError("the file is empty")
    return content[:filled] + content[filled:].partition(b"\n")[0]


def _preview(content: bytes, separator: str) -> list[list[str]]:
    lines = (line.decode() for line in io.BytesIO(content))
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in islice(rows, PREVIEW_ROWS)]


def _find_separator(content: bytes) -> str:
    """The one that splits most rows alike. For a single column it is a tab, which splits nothing."""
    header, *lines = ("\t".join(row) for row in _preview(content, "\t"))
    if "," not in header and all(is_number(line) for line in lines if line not in MISSING):
        return "\t"  # these commas are decimal marks
    return max(SEPARATORS, key=lambda candidate: _agreement(_preview(content, candidate)))


def _agreement(rows: list[list[str]]) -> int:
    """How many rows split into the same number of cells, two or more."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _find_header(rows: list[list[str]]) -> int:
    """The first row that is about as full as the rest. Titles and group names are sparser."""
    # The first cell always counts, since pandas and R leave their index column unnamed.
    filled = {index: 1 + sum(map(bool, row[1:])) for index, row in enumerate(rows) if any(row)}
    if not filled:
        raise InputError(f"there is no header in the first {PREVIEW_ROWS} lines")
    usual = median_high(filled.values())
    return next(index for index, count in filled.items() if 3 * count > 2 * usual)


def _parse(
    content: bytes, separator: str, decimal: str | None, preview: list[list[str]], above: int
) -> pd.DataFrame:
    names = [tidy(name) or f"Unnamed: {index}" for index, name in enumerate(preview[above])]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"the header names column {repeated[0]!r} twice; the first row must hold distinct names"
        )
    width = max(map(len, preview[above:]))
    check_size(columns=width)
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        cells = pd.read_csv(
            io.BytesIO(content),
            sep=separator,
            names=range(width),
            skiprows=above + 1,
            nrows=MAX_ROWS + 1,
            skipinitialspace=True,
            skip_blank_lines=width > 1,  # in a single column, a blank line is a missing value
            decimal=decimal or NO_MARK,
            low_memory=separator == ",",  # else a column that turns out to be text would respell 1,5 as 1.5
            keep_default_na=False,
            na_values=[*MISSING, *map(str.upper, MISSING), "NaN"],
        )
    check_size(rows=len(cells))
    cells.index = pd.RangeIndex(1, len(cells) + 1)
    overflowing = cells.iloc[:, len(names) :].notna().any(axis=1)
    if overflowing.any():
        raise InputError(
            f"data row {overflowing.idxmax()} has more cells than the header's {len(names)}; "
            f"put quotes around cells that contain {separator!r}"
        )
    return cells.iloc[:, : len(names)].set_axis(names, axis=1)


def _ends_in_totals(cells: pd.DataFrame) -> bool:
    """Whether the last row is labelled "Total", in a column where no other row is."""
    return len(cells) > 1 and any(
        TOTAL.fullmatch(tidy(label)) and (cells[name] == label).sum() == 1
        for name, label in cells.iloc[-1].items()
    )
