"""Breaks a table into lines and parts that fit a paper's text width, in 9-point type."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sfumato.report.document import Table, TableCell
from sfumato.report.formats.text import one_line

PAGE_WIDTH = 5.5 * 72.27  # points, as are all widths here
PADDING = 4  # on each side of a column
MAX_ROWS = 56  # lines of one part, which then fits a page
NUMBERS_WIDTH, WORDS_WIDTH = 110, 130  # beyond which a cell is wrapped
# Upper bounds for Computer Modern, which is wider than Times.
_WIDTHS = {" ()[]/.,:;!'|ijlf": 3.7, '0123456789*tsrcez$†‡–{}\\^~`"-': 4.7, "mwMW%&@#": 9.6}
_WIDTH_OF = {char: width for chars, width in _WIDTHS.items() for char in chars} | {".": 2.6, " ": 3.1}
_BOLD = 1.16


class Lines(NamedTuple):
    """One cell."""

    texts: list[str]
    bold: bool

    @property
    def width(self) -> float:
        return max(map(_width, self.texts), default=0) * (_BOLD if self.bold else 1)


class Part(NamedTuple):
    columns: list[int]  # of the table; the first is in every part
    rows: list[list[Lines]]  # the header, then some of the table's


def fitted(table: Table) -> list[Part]:
    """The shortest layout: a cell's details beside or below its number, and words wide or narrow."""
    layouts = [
        _parts(
            [
                [
                    _lines(cell, stacked, words if i < table.text_columns else NUMBERS_WIDTH)
                    for i, cell in enumerate(row)
                ]
                for row in table.rows
            ],
            table,
            words,
        )
        for words in (WORDS_WIDTH, 70)
        for stacked in (False, True)
    ]
    return min(layouts, key=lambda parts: sum(10 + sum(map(_height, part.rows)) for part in parts))


def _parts(body: list[list[Lines]], table: Table, words: float) -> list[Part]:
    least = [max([48, *(cell.width for cell in column)]) for column in zip(*body, strict=True)]
    header = [Lines(_wrapped(text, width), False) for text, width in zip(table.header, least, strict=True)]
    widths = [max(cell.width for cell in column) + 2 * PADDING for column in zip(header, *body, strict=True)]
    room, others = PAGE_WIDTH + 2 * PADDING - widths[0], list(range(1, len(widths)))
    groups: list[list[int]] = [[]]
    for column in others:
        groups += [[]] * bool(groups[-1] and sum(widths[own] for own in [*groups[-1], column]) > room)
        groups[-1] = [*groups[-1], column]
    even = [group.tolist() for group in np.array_split(others, len(groups))]
    groups = even if all(sum(widths[column] for column in group) <= room for group in even) else groups
    parts = []
    for columns in ([0, *group] for group in groups):
        rows, heading = [[row[i] for i in columns] for row in body], [header[i] for i in columns]
        step = max(1, (MAX_ROWS - _height(heading)) // max(map(_height, rows)))
        parts += [
            Part(columns, [heading, *rows[start : start + step]]) for start in range(0, len(rows), step)
        ]
    return parts


def _lines(cell: TableCell, stacked: bool, limit: float) -> Lines:
    pieces = [cell.text, *cell.small_print]
    texts = [cell.text, " ".join(pieces[1:])] if stacked else [" ".join(pieces)]
    return Lines(
        [line for text in texts for line in _wrapped(text, limit / (_BOLD if cell.bold else 1))], cell.bold
    )


@lru_cache(2**16)
def _wrapped(text: str, limit: float) -> list[str]:
    """Lines end after spaces or punctuation, and inside a word only if it fills a line of its own."""
    lines = [""]
    for word in re.findall(r"[^ \[,|:-]*[ ,|:-]+|\[?[^ \[,|:-]+[ ,|:-]*|\[", one_line(text)):
        for piece in [word] if _width(word) <= max(limit, NUMBERS_WIDTH) else word:
            if lines[-1] and _width((lines[-1] + piece).rstrip()) > limit:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines if line.strip()]


@lru_cache(2**16)
def _width(text: str) -> float:
    return sum(_WIDTH_OF.get(char) or _other_width(char) for char in text)


def _other_width(char: str) -> float:
    if char.isascii():
        return 5.2 if char.islower() else 7.4
    return (
        5 if char in "⁻⁰¹²³⁴⁵⁶⁷⁸⁹" else 8.4 if char in "±−×" or (char.isalpha() and ord(char) < 0x100) else 55
    )


def _height(row: list[Lines]) -> int:
    return max(1, *(len(cell.texts) for cell in row))
