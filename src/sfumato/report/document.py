"""What a report is made of. All text is plain: the formats escape it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

Tone = Literal["", "good", "bad", "muted"]


@dataclass(frozen=True)
class TableCell:
    text: str
    detail: str = ""  # a second, smaller line on the page; elsewhere it follows the text
    marks: str = ""  # after the detail, such as the split count of a partial cell
    bold: bool = False
    tone: Tone = ""

    @property
    def small_print(self) -> list[str]:
        return [part for part in (self.detail, self.marks) if part]


MISSING = TableCell("–", tone="muted")


@dataclass(frozen=True)
class Table:
    name: str  # of its files under tables/, so never a user's text
    title: str
    caption: str
    header: list[str]
    rows: list[list[TableCell]]
    text_columns: int = 1  # the first columns hold words, the others numbers

    def transposed(self, corner: str) -> "Table":
        """Columns become rows: a long list of methods fits a page that way. Empty ones are dropped."""
        columns = [(heading, [row[i] for row in self.rows]) for i, heading in enumerate(self.header)]
        rows = [[TableCell(heading), *cells] for heading, cells in columns[1:] if set(cells) - {MISSING}]
        return replace(self, header=[corner, *(row[0].text for row in self.rows)], rows=rows)


@dataclass(frozen=True)
class Picture:
    path: str  # of its PNG among the section's files
    title: str
    caption: str


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    paragraphs: list[str]
    blocks: Sequence[Table | Picture]
    headlines: list[str] = field(default_factory=list)  # findings for the top of the report
    files: dict[str, bytes] = field(default_factory=dict)  # by path within the report

    @property
    def tables(self) -> list[Table]:
        return [block for block in self.blocks if isinstance(block, Table)]

    def without_empty_tables(self) -> "Section":
        return replace(
            self, blocks=[block for block in self.blocks if isinstance(block, Picture) or block.rows]
        )


@dataclass(frozen=True)
class Report:
    title: str
    summary: str
    sections: list[Section]
    methods: Sequence[str] = ()  # as its tables name them
    lead: str = ""  # the name of the table for the one-page summary
    bibliography: str = ""

    @property
    def headlines(self) -> list[str]:
        return [line for section in self.sections for line in section.headlines]

    @property
    def files(self) -> dict[str, bytes]:
        return {path: data for section in self.sections for path, data in section.files.items()}
