"""BibTeX for the methods and the data of a report."""

import re
from importlib.resources import files

from sfumato.datasets.suite import Suite, shipped_tables
from sfumato.report.formats.latex import escape
from sfumato.report.scoreboard import Scoreboard

_ENTRY = re.compile(r"^% for (.*)\n(@(?:.+\n)+)", re.MULTILINE)


def bibliography(board: Scoreboard, suite: Suite | None = None) -> str:
    """references.bib says above each entry which names call for it."""
    names = {name.partition("[")[0] for name in (*board.methods, *board.datasets)} | {"all"}
    shipped = shipped_tables()
    names |= {"suites"} if names & shipped.keys() else set()
    text = (files("sfumato.report") / "references.bib").read_text("utf-8")
    entries = [entry for users, entry in _ENTRY.findall(text) if names.intersection(users.split())]
    for name, table in ({table.name: table for table in (suite.tables if suite else ())} | shipped).items():
        if name in names:
            url = re.sub(r"[{}\\\s]", "", table.url)
            fields = f"title = {{The table {escape(name)}}},\n  note = {{{escape(table.credit)}}},\n  url = {{{url}}}"
            entries.append(f"@misc{{data-{name},\n  key = {{{escape(name)}}},\n  {fields}\n}}\n")
    for number in sorted(found[1] for name in names if (found := re.match(r"openml:(\d+)", name))):
        fields = f"title = {{OpenML dataset {number}}},\n  url = {{https://www.openml.org/d/{number}}}"
        entries.append(f"@misc{{openml-{number},\n  key = {{OpenML}},\n  {fields}\n}}\n")
    return "\n".join(entries)
