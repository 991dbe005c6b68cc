"""LaTeX that pdflatex compiles. A table needs no package but booktabs."""

import re
from itertools import cycle

from sfumato.report.document import Picture, Report, Table
from sfumato.report.formats.fitting import PADDING, Lines, Part, fitted
from sfumato.report.formats.text import one_line

_COMMANDS = {
    **{char: rf"\{char}" for char in "&%$#_{}"},
    # Braces stop a preceding `\\` from taking these as its arguments.
    **{char: f"{{{char}}}" for char in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "−": "$-$",
    "–": r"\textendash{}",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "×": r"$\times$",
}
# The letters of Latin-1 that the default font encoding has.
_LETTERS = set(map(chr, range(0xC0, 0x100))) - set("ÐÞðþ")

_SUPERSCRIPTS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_PREAMBLE = r"""\documentclass{article}
\usepackage[letterpaper, textwidth=5.5in, textheight=9in]{geometry}
\usepackage[T1]{fontenc}
\usepackage{lmodern, booktabs, graphicx}
\graphicspath{{./}{report/}}
\setlength{\parindent}{0pt}
\begin{document}
"""
_SMALL = rf"\small\setlength{{\tabcolsep}}{{{PADDING}pt}}"


def escape(text: str) -> str:
    """Text as LaTeX. A character that pdflatex has no glyph for is shown as its code point."""
    parts = re.split("([⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)", one_line(text))
    escaped = "".join(
        f"$^{{{part.translate(_SUPERSCRIPTS)}}}$" if raised else "".join(map(_character, part))
        for part, raised in zip(parts, cycle([False, True]))
    )
    return re.sub(r"([-,'])(?=\1)", r"\1{}", escaped)  # doubled, these would join into one glyph


def fragment(table: Table) -> str:
    r"""A file to `\input`, with a caption to copy. Its parts stand one above the other, in one box."""
    body, *rest = parts = _tabulars(table)
    if rest:
        body = "\\begin{tabular}{@{}l@{}}\n" + " \\\\\n\\addlinespace\n".join(parts) + "\n\\end{tabular}"
    return f"% {escape(table.title)}. {escape(table.caption)}\n{{{_SMALL}%\n{body}}}\n"


def document(report: Report) -> str:
    """Every table, with its caption."""
    blocks = [
        f"\\subsection*{{{escape(section.title)}: {escape(table.title)}}}\n{_loose(table)}"
        for section in report.sections
        for table in section.tables
    ]
    return _PREAMBLE + "".join(blocks) + "\\end{document}\n"


def one_page(report: Report) -> str:
    """The main table, and the critical-difference diagram and the plot against time of its datasets."""
    blocks = [block for section in report.sections for block in section.blocks]
    table = next(block for block in blocks if isinstance(block, Table) and block.name == report.lead)
    stem = table.name.removesuffix("leaderboard") if table.name.endswith("leaderboard") else ""
    shown = [
        f"\\includegraphics{{{block.path.removesuffix('.png')}.pdf}}\n\n{_caption(block)}"
        for block in blocks
        if isinstance(block, Picture)
        and block.path in (f"figures/{stem}ranks.png", f"figures/{stem}time.png")
    ]
    return f"{_PREAMBLE}\\pagestyle{{empty}}\n{_loose(table)}{''.join(shown)}\\end{{document}}\n"


def _caption(block: Table | Picture) -> str:
    return (
        f"{{\\small\\sloppy\\textbf{{{escape(block.title)}.}} {escape(block.caption)}\\par}}\n\\bigskip\n\n"
    )


def _loose(table: Table) -> str:
    """A page may end between its parts."""
    return "".join(f"{{{_SMALL}\n{part}}}\n\n\\medskip\n" for part in _tabulars(table)) + _caption(table)


def _tabulars(table: Table) -> list[str]:
    def tabular(part: Part) -> str:
        sides = "".join("l" if column < table.text_columns else "r" for column in part.columns)
        header, *rows = (" & ".join(map(_cell, row, sides)) + r" \\" for row in part.rows)
        lines = [rf"\begin{{tabular}}{{@{{}}{sides}@{{}}}}", r"\toprule", header, r"\midrule", *rows]
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])

    return [tabular(part) for part in fitted(table)]


def _character(char: str) -> str:
    if char in _COMMANDS:
        return _COMMANDS[char]
    return char if char.isascii() or char in _LETTERS else f"(U+{ord(char):04X})"


def _cell(lines: Lines, side: str) -> str:
    texts = [escape(text) for text in lines.texts]
    if lines.bold:
        texts = [rf"\textbf{{\boldmath {text}}}" if "$" in text else rf"\textbf{{{text}}}" for text in texts]
    if len(texts) < 2:
        return "".join(texts)
    return rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}" + r"\\".join(texts) + r"\end{tabular}"
