"""BibTeX for the methods and the data of a report."""

import re
from importlib.resources import files
from urllib.parse import quote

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
            entries.append(_misc(name, f"The table {name}", table.credit, table.url))
    for number in sorted(found[1] for name in names if (found := re.match(r"openml:(\d+)", name))):
        entries.append(
            _misc(f"openml-{number}", f"Dataset {number}", "OpenML", f"https://www.openml.org/d/{number}")
        )
    return "\n".join(entries)


def _misc(name: str, title: str, note: str, url: str) -> str:
    fields = {"key": escape(name), "title": escape(title), "note": escape(note), "url": quote(url, ":/?=&%")}
    return (
        f"@misc{{data-{name}" + "".join(f",\n  {key} = {{{text}}}" for key, text in fields.items()) + "\n}\n"
    )
