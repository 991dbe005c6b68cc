"""Whose runs each cell holds, and which runs failed."""

from collections import defaultdict
from collections.abc import Collection

from sfumato.datasets.uci import UCI
from sfumato.registry.builtin import POOL
from sfumato.report.catalogue import PAPER_METHODS, PLUS
from sfumato.report.digits import count
from sfumato.report.document import MISSING, Section, Table, TableCell
from sfumato.report.formats.text import clipped
from sfumato.report.scoreboard import Runs, Scoreboard

INTRODUCTION = (
    "The reference is the set of runs that ships with sfumato. Your own runs take its place, split by split."
    " Runs of other settings, data or code replace its whole cell."
)
CAUSE_WIDTH = 160


def summary(board: Scoreboard) -> str:
    own = sum(runs.own for runs in board.runs.values())
    partial = sum(runs.partial and not runs.errors for runs in board.runs.values())
    failed = sum(bool(runs.errors) for runs in board.runs.values())
    return (
        f"{count(sum(len(runs.rows) for runs in board.runs.values()), 'run')} of"
        f" {count(len(board.methods), 'method')} on {count(len(board.datasets), 'dataset')}."
        f" Cells from the reference: {len(board.runs) - own}; from your own runs: {own};"
        f" partial: {partial}; with a failed split: {failed}."
    )


def section(board: Scoreboard) -> Section:
    rows = [
        [
            TableCell(board.title(method)),
            *(_cell(board.runs.get((method, dataset))) for dataset in board.datasets),
        ]
        for method in board.methods
    ]
    caption = "Finished splits, of those that the dataset has, and whose runs they are."
    tables = [
        Table("sources", "Splits by cell", caption, ["Method", *map(board.title, board.datasets)], rows),
        _failures(board),
    ]
    return Section("sources", "Sources", [INTRODUCTION], tables, _cost(board))


def _cost(board: Scoreboard) -> list[str]:
    """One line for all that `reproduce` trains."""
    parts = {"the paper's table": PAPER_METHODS, f"{PLUS} and {POOL} on its datasets": (PLUS, POOL)}
    sentences = [spent for what, methods in parts.items() if (spent := _spent(board, what, methods))]
    return [" ".join(sentences)] if sentences else []


def _spent(board: Scoreboard, what: str, methods: Collection[str]) -> str:
    rows = [row for runs in board.runs_of(methods, UCI) for row in runs.rows]
    timed = [row for row in rows if row["device"] == "cpu" and row["cpu_seconds"] > 0 and not row["seed"]]
    hours: dict[str, float] = defaultdict(float)
    for row in timed:
        hours[row["hardware"]] += row["cpu_seconds"] / 3600
    spent = " and ".join(
        f"{total:.1f} core-hours on {processor}" for processor, total in sorted(hours.items())
    )
    whole = len(methods) * sum(spec.splits for spec in UCI.values())
    part = f"All {whole:,}" if len(timed) == whole else f"{len(timed):,} of the {whole:,}"
    return f"{part} runs of {what} took {spent}." if timed else ""


def _cell(runs: Runs | None) -> TableCell:
    if runs is None:
        return MISSING
    failed = f", {len(runs.errors)} failed" if runs.errors else ""
    return TableCell(
        f"{runs.finished}/{runs.splits}",
        runs.source + failed,
        tone="bad" if runs.errors else "muted" if runs.partial else "",
    )


def _failures(board: Scoreboard) -> Table:
    splits: dict[tuple[str, str, str], list[str]] = {}
    for (method, dataset), runs in sorted(board.runs.items()):
        for split, cause in runs.errors.items():
            splits.setdefault((board.title(method), dataset, clipped(cause, CAUSE_WIDTH)), []).append(
                str(split)
            )
    rows = [[*map(TableCell, key), TableCell(", ".join(numbers))] for key, numbers in splits.items()]
    caption = "The same command retries these runs; sfumato status gives each cause in full."
    return Table(
        "failures", "Failed runs", caption, ["Method", "Dataset", "Cause", "Splits"], rows, text_columns=4
    )
