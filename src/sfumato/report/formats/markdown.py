"""GitHub-flavoured Markdown that also reads well in a terminal."""

import re

from tabulate import tabulate

from sfumato.report.document import Picture, Report, Table, TableCell
from sfumato.report.formats.text import one_line

# An underscore inside a word and a bracket that opens no link are plain text already.
_SPECIAL = re.compile(r"[\\`*|~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[:]")
_REPLACED = str.maketrans({"&": "&amp;", "<": "&lt;", "−": "-"})


def escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", one_line(text)).translate(_REPLACED)


def grid(table: Table) -> str:
    """The table alone."""
    alignment = ["left" if i < table.text_columns else "right" for i in range(len(table.header))]
    return tabulate(
        [[_cell(cell) for cell in row] for row in table.rows],
        headers=[escape(heading) for heading in table.header],
        tablefmt="pipe",
        colalign=alignment,
        disable_numparse=True,
    )


def block(item: Table | Picture) -> str:
    """A table or picture with its title and caption."""
    body = grid(item) if isinstance(item, Table) else f"![figure]({item.path})"
    return f"### {escape(item.title)}\n\n{body}\n\n{escape(item.caption)}\n"


def bullets(lines: list[str]) -> str:
    return "".join(f"- {escape(line)}\n" for line in lines)


def page(report: Report) -> str:
    parts = [f"# {escape(report.title)}\n", f"{escape(report.summary)}\n"]
    parts.append(bullets(report.headlines))
    for section in report.sections:
        parts.append(f"## {escape(section.title)}\n")
        parts += [f"{escape(paragraph)}\n" for paragraph in section.paragraphs]
        parts += map(block, section.blocks)
    return "\n".join(filter(None, parts))


def overview(report: Report) -> str:
    """For a terminal: the first section's tables, and the findings."""
    return "\n".join(
        [*map(block, report.sections[0].tables), *map(escape, [*report.headlines, report.summary])]
    )


def _cell(cell: TableCell) -> str:
    text = escape(" ".join([cell.text, *cell.small_print]))
    return f"**{text}**" if cell.bold else text
