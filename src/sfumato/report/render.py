"""From stored scores to the files of report/."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from sfumato.datasets.suite import REPORTED_SUITES, Suite, shipped_suite, shipped_tables
from sfumato.errors import InputError
from sfumato.report.citations import bibliography
from sfumato.report.document import Report, Section
from sfumato.report.formats import html, latex, markdown
from sfumato.report.publish import publish
from sfumato.report.scoreboard import Scoreboard, scoreboard
from sfumato.report.sections import (
    beyond,
    gallery,
    leaderboard,
    like_for_like,
    paper,
    ranking,
    reproduction,
    settings,
    sources,
)
from sfumato.results import figures
from sfumato.results.scores import load_scores
from sfumato.results.store import Store

TITLE = "sfumato: distribution-free regression, measured"


def write_report(workdir: Path, suite: Suite | None = None, **choice: Any) -> Report:
    """Write workdir/report/. `choice` is as for `scoreboard`; by default, everything."""
    # Two runs may share a workdir. Under the lock, the last report written holds the newest scores.
    with FileLock(Store(workdir).root / ".report.lock"):
        board = chosen_board(workdir, suite, **choice)
        experiments = [] if suite else [gallery.section(figures.current(workdir))]
        report = compose(board, experiments, suite, bool(choice.get("datasets")))
        publish(workdir / "report", report_files(report))
    return report


def chosen_board(workdir: Path, suite: Suite | None, **choice: Any) -> Scoreboard:
    board = scoreboard(load_scores(workdir), **choice)
    if suite is None:
        return board
    # A file's row is named for the file and its target.
    files = {Path(name).name for name in suite.datasets}
    return board.on([*suite.datasets, *(name for name in board.datasets if name.partition(":")[0] in files)])


def compose(
    board: Scoreboard, experiments: Sequence[Section] = (), suite: Suite | None = None, whole: bool = False
) -> Report:
    """Unless a suite is chosen or the `whole` board is wanted, the shipped suites get only a leaderboard."""
    details, parts = board, [paper, reproduction, beyond, like_for_like, ranking, settings]
    leaders = []
    if suite and (suite.baseline or suite.tables):
        leaders, parts = [leaderboard.section(board, suite, "suite")], [like_for_like, ranking, settings]
    elif not (suite or whole):
        details = board.on(name for name in board.datasets if name not in shipped_tables())
        leaders = [leaderboard.section(board, shipped_suite(name), name) for name in REPORTED_SUITES]
    scored = [part.section(details) for part in parts]
    scored[3 * (suite is None) : 3 * (suite is None)] = leaders
    tidied = [section.without_empty_tables() for section in (*scored, *experiments, sources.section(board))]
    sections = [section for section in tidied if section.blocks]
    if not sections:
        raise InputError("there are no scores to report; `sfumato run` or `sfumato reproduce` makes some")
    names = [table.name for section in sections for table in section.tables]
    lead = next(
        name
        for name in ("suite-leaderboard", board.metrics[0], f"all-{board.metrics[0]}", *names)
        if name in names
    )
    methods = list(map(board.title, board.methods))
    return Report(TITLE, sources.summary(board), sections, methods, lead, bibliography(board, suite))


def report_files(report: Report) -> dict[str, bytes]:
    """Every file of the report, by its path within the folder."""
    texts = {
        "index.html": html.page(report),
        "README.md": markdown.page(report),
        "tables.tex": latex.document(report),
        "results.tex": latex.one_page(report),
        "references.bib": report.bibliography,
    }
    for section in report.sections:
        for table in section.tables:
            texts[f"tables/{table.name}.md"] = markdown.block(table)
            texts[f"tables/{table.name}.tex"] = latex.fragment(table)
    return report.files | {path: text.encode() for path, text in texts.items()}
