"""Finds the table in a file: its format, separator, header and rows."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from statistics import median_high
from typing import Any

import pandas as pd
from charset_normalizer import from_bytes
from fsspec.compression import compr
from fsspec.utils import infer_compression

from sfumato.errors import InputError
from sfumato.tables.cells import MISSING, as_text, decimal_mark, numbers_in, split_unit, tidy
from sfumato.tables.limits import MAX_FILE_BYTES, check_size
from sfumato.tables.options import Options

SEPARATORS = "\t;|,"  # ties go to the first: commas also occur in names and numbers
SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
PREVIEW_ROWS = 100
SAMPLED_CELLS = 5000
TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_WORD = re.compile(r"(?!true|false|inf|nan)[^\W\d]\D*", re.IGNORECASE)
_LINE = re.compile(r"[^\r\n]*(\r\n?|\n)|.+")

# From a file's separator and a sample of its cells: the decimal mark, and the columns that pandas may parse.
Parsing = Callable[[str, pd.DataFrame], tuple[str | None, list[str]]]


@dataclass(frozen=True)
class Sheet:
    cells: pd.DataFrame  # indexed by data row, from 1. What needs any interpretation is left as text
    notes: list[str]
    separator: str | None = None
    decimal: str | None = None  # that the parsed columns had


def read_sheet(path: Path, options: Options, parsing: Parsing | None = None) -> Sheet:
    with plain_errors():
        if path.suffix.lower() in SPREADSHEETS:
            sheet = _spreadsheet(_bytes(path), options.sheet)
        elif path.suffix.lower() in PARQUET:
            sheet = _parquet(path)
        else:
            sheet = _delimited(path, parsing or _plain_numbers(options))
    return numbered(without_totals(sheet), 1)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            yield
    except (InputError, MemoryError):
        raise
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"the rows do not form a table: {str(error).strip()}") from error
    except Exception as error:  # each format's library has errors of its own
        raise InputError(f"cannot read the file: {getattr(error, 'strerror', None) or error}") from error


def numbered(sheet: Sheet, first: int) -> Sheet:
    if sheet.cells.empty:
        raise InputError("the file has a header but no data rows")
    return replace(sheet, cells=sheet.cells.set_axis(pd.RangeIndex(first, first + len(sheet.cells))))


def without_totals(sheet: Sheet) -> Sheet:
    if not _ends_in_totals(sheet.cells):
        return sheet
    return replace(
        sheet, cells=sheet.cells.iloc[:-1], notes=[*sheet.notes, "Left out the last row, which holds totals."]
    )


def _bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        data = compr[infer_compression(path.name)](file, mode="rb").read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_FILE_BYTES:,} bytes")
    return data


def _parquet(path: Path) -> Sheet:
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as file:
        table = ParquetFile(file)
        check_size(table.metadata.num_rows, table.metadata.num_columns)
        return arrow_sheet(table.read())


def arrow_sheet(table: Any) -> Sheet:
    cells = table.to_pandas(ignore_metadata=True, date_as_object=False)
    names = ["" if name.startswith("__index_level_") else name for name in cells.columns]
    return Sheet(cells.set_axis(_names(names), axis=1), [])


def _spreadsheet(data: bytes, wanted: str | None) -> Sheet:
    book = pd.ExcelFile(io.BytesIO(data), "calamine")
    names = [str(name) for name in book.sheet_names]
    name = next((name for name in names if wanted is None or name.casefold() == wanted.casefold()), None)
    if name is None:
        raise InputError(
            f"there is no sheet {wanted!r}; pass --sheet with one of {', '.join(map(repr, names))}"
        )
    cells = pd.read_excel(book, name, header=None, dtype=object, keep_default_na=False, na_values=[""])
    cells = cells.dropna(how="all")
    check_size(*cells.shape)
    rows = cells.iloc[:PREVIEW_ROWS].fillna("").map(str).to_numpy().tolist()
    above, notes = _find_header(rows)
    if len(names) > 1 and wanted is None:
        notes.append(f"Read sheet {name!r}, the first of {len(names)}; pass --sheet for another.")
    return Sheet(cells.iloc[above + 1 :].infer_objects().set_axis(_names(rows[above]), axis=1), notes)


def as_unicode(data: bytes) -> tuple[str, str]:
    """The text, and its encoding."""
    # With these settings the first encoding that fits wins. Judging the text's looks misreads short files.
    match = from_bytes(data, 1, 1, 100, ["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False).best()
    if match is None or re.search("[\0-\x08].*[\0-\x08]", str(match)[:20], re.DOTALL):
        raise InputError("this is not a text file in UTF-8, UTF-16 or Windows-1252; save it as CSV UTF-8")
    return str(match), match.encoding


def decoded(path: Path) -> tuple[str, bool]:
    """The file's text, and whether pandas would find the same in it."""
    text, encoding = as_unicode(_bytes(path))
    plain = encoding == "utf_8" and not infer_compression(path.name)
    if ("\r" in text[:10_000] and "\n" not in text[:10_000]) or not re.search(r"\w.*\n?\Z", text[-100:]):
        lines = re.split(r"\r\n?|\n", text)
        while lines and not lines[-1].strip(f" {SEPARATORS}"):
            lines.pop()
        return "\n".join(lines), False
    return text, plain


def _lines(text: str, start: int = 0) -> Iterator[str]:
    return (line[0] for line in _LINE.finditer(text, start))


@dataclass(frozen=True)
class Dialect:
    """How the start of a text file says that its rows are to be parsed."""

    arguments: dict[str, Any]  # of `pandas.read_csv`
    names: list[str]
    notes: list[str]
    decimal: str | None

    def sheet(self, cells: pd.DataFrame) -> Sheet:
        separator, count = self.arguments["sep"], len(self.names)
        if (overflowing := cells.iloc[:, count:].notna().any(axis=1)).any():
            raise InputError(
                f"data row {overflowing.idxmax() + 1} has more cells than the header's {count}; "
                f"put quotes around cells that contain {separator!r}"
            )
        return Sheet(cells.iloc[:, :count].set_axis(self.names, axis=1), self.notes, separator, self.decimal)


def _delimited(path: Path, parsing: Parsing) -> Sheet:
    text, plain = decoded(path)
    dialect = find_dialect(text, parsing)
    source = path.resolve() if plain else io.BytesIO(text.encode())  # from a path it reads in parallel
    cells = pd.read_csv(source, compression=None, **dialect.arguments)
    check_size(*cells.shape)
    return dialect.sheet(cells)


def find_dialect(text: str, parsing: Parsing) -> Dialect:
    if not text:
        raise InputError("the file is empty")
    csv.field_size_limit(MAX_FILE_BYTES)  # under a wrong separator, a whole line is one field
    separator = _find_separator(text)
    preview = _rows(text, separator)
    above, notes = _find_header(preview)
    width = max(map(len, preview[above:]))
    start = sum(map(len, islice(_lines(text), above + 1)))
    places = range(start, len(text), 1 + len(text) // max(100, SAMPLED_CELLS // width))
    lines = [line for at in places for line in islice(_lines(text, at), 1, 2)]
    rows = len(text) * len(lines) // max(1, sum(map(len, lines)))  # roughly, as counting takes long
    if width * rows > 4 * len(text) + 1_000_000:
        raise InputError(f"most rows are far shorter than the {width:,} cells of the longest")
    check_size(rows * 9 // 10, width)
    names, spread = _names(preview[above]), (_rows(line, separator)[0] for line in lines)
    sample = [row[: len(names)] for row in [*preview[above + 1 :], *spread] if len(row) >= len(names)]
    decimal, numeric = parsing(separator, pd.DataFrame(sample, columns=names, dtype=object))
    gaps = {names.index(name): [*MISSING, *map(str.upper, MISSING), "NaN"] for name in numeric}
    # pandas is slower where it is told that a column is text, and cannot mistake these for anything else.
    words = [all(_WORD.fullmatch(row[index]) for row in sample) for index in range(len(names))]
    arguments = {
        "sep": separator,
        "names": range(width),
        "skiprows": above + 1,
        "skipinitialspace": True,
        "skip_blank_lines": width > 1,  # in a single column, a blank line is a missing value
        "decimal": decimal or "\x01",  # which leaves 1.234 as text, as it may yet mean 1234
        "dtype": {index: str for index, word in enumerate(words) if not (word or index in gaps)},
        "keep_default_na": False,
        "na_values": {index: gaps.get(index, [""]) for index in range(width)},
    }
    return Dialect(arguments, names, notes, decimal)


def _plain_numbers(options: Options) -> Parsing:
    """For a fit: the columns whose sampled cells are bare numbers, in the mark that most of the file has."""

    def parsing(separator: str, sample: pd.DataFrame) -> tuple[str | None, list[str]]:
        decimal = options.decimal or ("." if separator == "," else decimal_mark(map(as_text, sample.stack())))
        plain = re.compile(rf"-?(0|[1-9]\d*)({re.escape(decimal or 'none')}\d+)?(e[+-]?\d+)?|", re.IGNORECASE)
        texts = {
            name: (cell for cell in column if cell.lower() not in MISSING) for name, column in sample.items()
        }
        return decimal, [name for name in texts if all(map(plain.fullmatch, texts[name]))]

    return parsing


def _rows(text: str, separator: str) -> list[list[str]]:
    rows = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in islice(rows, PREVIEW_ROWS)]


def _find_separator(text: str) -> str:
    """The one that splits most rows alike. For a single column it is a tab, which splits nothing."""
    header, *rest = (as_text("\t".join(row)) for row in _rows(text, "\t"))
    if "," not in header and all(numbers_in(split_unit(line)[0]) for line in rest if line):
        return "\t"  # these commas are decimal marks

    def agreement(separator: str) -> int:
        return max(Counter(len(row) for row in _rows(text, separator) if len(row) > 1).values(), default=0)

    return max(SEPARATORS, key=agreement)


def _find_header(rows: list[list[str]]) -> tuple[int, list[str]]:
    """The first row that is about as full as the rest, and a note. Titles and group names are sparser."""
    # The first cell always counts, since pandas and R leave their index column unnamed.
    filled = {index: 1 + sum(map(bool, row[1:])) for index, row in enumerate(rows) if any(row)}
    if not filled:
        raise InputError(f"there is no header in the first {PREVIEW_ROWS} lines")
    usual = median_high(filled.values())
    above = next(index for index, count in filled.items() if 3 * count > 2 * usual)
    return above, [f"Skipped {above} line(s) above the header."] if above else []


def _names(header: list[str]) -> list[str]:
    names = [tidy(name) or f"Unnamed: {index}" for index, name in enumerate(header)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"the header names column {repeated[0]!r} twice; the first row must hold distinct names"
        )
    return names


def _ends_in_totals(cells: pd.DataFrame) -> bool:
    """Whether the last row is labelled "Total", in a column where no other row is."""
    return len(cells) > 1 and any(
        TOTAL.fullmatch(tidy(label)) and (cells[name] == label).sum() == 1
        for name, label in cells.iloc[-1].items()
    )
