"""Reads a file of any length a block of rows at a time, in constant memory."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd
from fsspec.compression import compr
from fsspec.utils import infer_compression

from sfumato.tables.options import Options
from sfumato.tables.sheets import (
    PARQUET,
    SEPARATORS,
    SPREADSHEETS,
    Parsing,
    Sheet,
    arrow_sheet,
    as_unicode,
    find_dialect,
    numbered,
    plain_errors,
    read_sheet,
    without_totals,
)

BLOCK_BYTES = 2**22  # a text file up to this size is read whole
BLOCK_CELLS = 500_000


def stream_sheets(path: Path, options: Options, parsing: Parsing) -> Iterator[Sheet]:
    """Together they hold the rows that `read_sheet` would give."""
    blocks, row = _blocks(path, options, parsing), 1
    while True:
        with plain_errors():
            sheet = next(blocks, None)
        if sheet is None:
            return
        yield numbered(sheet, row)
        row += len(sheet.cells)


def _blocks(path: Path, options: Options, parsing: Parsing) -> Iterator[Sheet]:
    if path.suffix.lower() in PARQUET:
        from pyarrow.parquet import ParquetFile

        with path.open("rb") as file:
            table = ParquetFile(file, buffer_size=BLOCK_BYTES, pre_buffer=False)
            if table.metadata.num_rows * table.metadata.num_columns > BLOCK_CELLS:
                yield from _ended(
                    map(arrow_sheet, table.iter_batches(1 + BLOCK_CELLS // table.metadata.num_columns)), 0
                )
                return
    elif path.suffix.lower() not in SPREADSHEETS and (found := _survey(path)):
        encoding, head, tail = found
        dialect = find_dialect(head, parsing)
        empty = tail[len(tail.rstrip(f" \r\n{SEPARATORS}")) :].splitlines()[1:]
        parsed = sum(bool(line.strip(" ")) or len(dialect.arguments["names"]) == 1 for line in empty)
        rows = 1 + BLOCK_CELLS // len(dialect.names)
        with pd.read_csv(path.resolve(), encoding=encoding, chunksize=rows, **dialect.arguments) as reader:
            yield from _ended(map(dialect.sheet, reader), parsed)
        return
    yield read_sheet(path, options, parsing)


def _survey(path: Path) -> tuple[str, str, str] | None:
    """The encoding of a long file, and the text at its start and its end."""
    with path.open("rb") as raw:
        file = compr[infer_compression(path.name)](raw, mode="rb")
        head = tail = telling = file.read(BLOCK_BYTES)
        while block := file.read(BLOCK_BYTES):
            tail = tail[-BLOCK_BYTES:] + block
            telling = tail if telling.isascii() else telling
    if tail is head:
        return None
    lines = telling[
        telling.find(b"\n") + 1 if telling is not head else 0 : max(map(telling.rfind, b"\r\n")) + 1
    ]
    encoding = as_unicode(telling if b"\0" in head[:4] else lines)[1]
    start, end = (part.decode(encoding, "replace") for part in (head, tail))
    return encoding, start[: max(map(start.rfind, "\r\n")) + 1].lstrip("\ufeff"), end


def _ended(sheets: Iterator[Sheet], empty_rows: int) -> Iterator[Sheet]:
    """Without the empty rows and the totals at the end. The last block joins the one before it."""
    held = [next(sheets)]
    for sheet in sheets:
        held.append(sheet)
        while sum(len(own.cells) for own in held[1:-1]) > empty_rows:
            yield held.pop(0)
    cells = pd.concat([own.cells for own in held])
    yield without_totals(replace(held[0], cells=cells.iloc[: len(cells) - empty_rows]))
