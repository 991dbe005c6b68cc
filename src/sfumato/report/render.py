"""From stored scores to the files of report/."""

from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from sfumato.errors import InputError
from sfumato.report.document import Report, Section
from sfumato.report.formats import html, latex, markdown
from sfumato.report.publish import publish
from sfumato.report.scoreboard import Scoreboard, scoreboard
from sfumato.report.sections import beyond, gallery, like_for_like, paper, ranking, reproduction, sources
from sfumato.results import figures
from sfumato.results.scores import load_scores
from sfumato.results.store import Store

TITLE = "sfumato: distribution-free regression, measured"


def write_report(
    workdir: Path, methods: Sequence[str] = (), datasets: Sequence[str] = (), metrics: Sequence[str] = ()
) -> Report:
    """Write workdir/report/ for the chosen methods, datasets and metrics (default: all)."""
    # Two runs may share a workdir. Under the lock, the last report written holds the newest scores.
    with FileLock(Store(workdir).root / ".report.lock"):
        board = scoreboard(load_scores(workdir), methods, datasets, metrics)
        report = compose(board, [gallery.section(figures.current(workdir))])
        publish(workdir / "report", report_files(report))
    return report


def compose(board: Scoreboard, experiments: Sequence[Section] = ()) -> Report:
    scored = [part.section(board) for part in (paper, reproduction, beyond, like_for_like, ranking)]
    tidied = [section.without_empty_tables() for section in (*scored, *experiments, sources.section(board))]
    sections = [section for section in tidied if section.blocks]
    if not sections:
        raise InputError("there are no scores to report; `sfumato run` or `sfumato reproduce` makes some")
    return Report(TITLE, sources.summary(board), sections)


def report_files(report: Report) -> dict[str, bytes]:
    """Every file of the report, by its path within the folder."""
    texts = {
        "index.html": html.page(report),
        "README.md": markdown.page(report),
        "tables.tex": latex.document(report),
    }
    for section in report.sections:
        for table in section.tables:
            texts[f"tables/{table.name}.md"] = markdown.block(table)
            texts[f"tables/{table.name}.tex"] = latex.fragment(table)
    return report.files | {path: text.encode() for path, text in texts.items()}
