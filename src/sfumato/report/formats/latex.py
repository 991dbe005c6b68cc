"""LaTeX that pdflatex compiles. A table needs no package but booktabs."""

import re

from sfumato.report.document import Report, Table, TableCell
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
}
# The letters of Latin-1 that the default font encoding has.
_LETTERS = set(map(chr, range(0xC0, 0x100))) - set("ÐÞðþ")

_PREAMBLE = r"""\documentclass{article}
\usepackage[a4paper, landscape, margin=18mm]{geometry}
\usepackage[T1]{fontenc}
\usepackage{lmodern, booktabs, graphicx}
\setlength{\parindent}{0pt}
\newsavebox{\tablebox}
% Shrinks a table, if need be, to the width and then to the height of the page.
\newcommand{\fit}[1]{\sbox{\tablebox}{#1}%
  \ifdim\wd\tablebox>\linewidth\sbox{\tablebox}{\resizebox{\linewidth}{!}{\usebox{\tablebox}}}\fi
  \ifdim\dimexpr\ht\tablebox+\dp\tablebox>0.8\textheight
    \resizebox*{!}{0.8\textheight}{\usebox{\tablebox}}\else\usebox{\tablebox}\fi}
\begin{document}
"""


def escape(text: str) -> str:
    """Text as LaTeX. A character that pdflatex has no glyph for is shown as its code point."""
    escaped = "".join(map(_character, one_line(text)))
    return re.sub(r"([-,'])(?=\1)", r"\1{}", escaped)  # doubled, these would join into one glyph


def tabular(table: Table) -> str:
    columns = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    return "\n".join(
        [
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            " & ".join(map(escape, table.header)) + r" \\",
            r"\midrule",
            *(" & ".join(map(_cell, row)) + r" \\" for row in table.rows),
            r"\bottomrule",
            r"\end{tabular}",
        ]
    )


def fragment(table: Table) -> str:
    r"""A file to `\input`, with a caption to copy."""
    return f"% {escape(table.title)}. {escape(table.caption)}\n{tabular(table)}\n"


def document(report: Report) -> str:
    """Every table, with its caption."""
    blocks = [
        f"\\begin{{minipage}}{{\\linewidth}}\n"
        f"\\subsection*{{{escape(section.title)}: {escape(table.title)}}}\n"
        f"\\fit{{{tabular(table)}}}\n\n"
        f"\\medskip{{\\small {escape(table.caption)}\\par}}\n"
        f"\\end{{minipage}}\n\n\\bigskip\\bigskip\n"
        for section in report.sections
        for table in section.tables
    ]
    return _PREAMBLE + "".join(blocks) + "\\end{document}\n"


def _character(char: str) -> str:
    if char in _COMMANDS:
        return _COMMANDS[char]
    return char if char.isascii() or char in _LETTERS else f"(U+{ord(char):04X})"


def _cell(cell: TableCell) -> str:
    text = escape(cell.text)
    if cell.bold:
        text = rf"\textbf{{\boldmath {text}}}" if "$" in text else rf"\textbf{{{text}}}"
    small = escape(" ".join(cell.small_print))
    return rf"{text} {{\scriptsize {small}}}" if small else text
