"""The table of one metric: a row per dataset, a column per method."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from sfumato.report.catalogue import METRICS, title
from sfumato.report.comparisons import best_and_tied, estimate
from sfumato.report.digits import number, plus_minus, row_style
from sfumato.report.document import Table, TableCell
from sfumato.report.formats import markdown
from sfumato.report.marks import Marks, gap_cell
from sfumato.report.scoreboard import Scoreboard, scoreboard

BOLD_NOTE = (
    "Lower is better. Bold: the best, and those whose paired difference from it, on the splits that both"
    " have, is within one corrected standard error."
)


def markdown_table(scores: pd.DataFrame, metric: str) -> str:
    """Every method in a frame like that of `load_scores`, as one Markdown table."""
    board = scoreboard(scores, metrics=[metric])
    return markdown.grid(with_sizes(board, score_table(board, board.methods, metric, name=metric)))


def score_table(board: Scoreboard, methods: Sequence[str], metric: str, name: str) -> Table:
    datasets = [dataset for dataset in board.datasets if _has_row(board, methods, dataset, metric)]
    methods = [method for method in methods if board.runs_of([method], datasets)]
    marks = Marks(board.runs_of(methods, datasets))
    rows = [
        [TableCell(dataset), *score_cells(board, methods, dataset, metric, marks)] for dataset in datasets
    ]
    notes = [METRICS[metric].meaning, "Mean ± standard error over test splits."]
    if METRICS[metric].lower_is_better:
        notes.append(BOLD_NOTE)
    if spiky := [dataset for dataset in datasets if board.rewards_spikes(dataset, metric)]:
        notes.append(
            f"Nothing is bold on {', '.join(spiky)}: spikes on a discrete target's values make this score"
            " as low as one likes. Use the binned NLL there."
        )
    caption = " ".join([*notes, *marks.notes])
    return Table(name, METRICS[metric].title, caption, ["Dataset", *map(title, methods)], rows)


def with_sizes(board: Scoreboard, table: Table) -> Table:
    """A score table with the paper's column n, the size of each dataset."""
    rows = [
        [name, TableCell(f"{board.datasets[name.text].rows:,}", tone="muted"), *rest]
        for name, *rest in table.rows
    ]
    return replace(table, header=[table.header[0], "n", *table.header[1:]], rows=rows)


def score_cells(
    board: Scoreboard, methods: Sequence[str], dataset: str, metric: str, marks: Marks
) -> list[TableCell]:
    """Each method's mean ± standard error, with its marks."""
    scores = board.scores(methods, dataset, metric)
    contest = METRICS[metric].lower_is_better and not board.rewards_spikes(dataset, metric)
    bold = best_and_tied(scores) if contest else set()
    estimates = {method: estimate(values) for method, values in scores.items()}
    style = row_style(metric, estimates.values())
    cells = {
        method: TableCell(
            number(score.mean, style),
            plus_minus(score.se, style),
            marks.of(board.runs[method, dataset]),
            method in bold,
        )
        for method, score in estimates.items()
    }
    return [cells.get(method) or gap_cell(board.runs.get((method, dataset))) for method in methods]


def _has_row(board: Scoreboard, methods: Sequence[str], dataset: str, metric: str) -> bool:
    """Whether there is a score to show, or a gap where one should be."""
    applies = {"nll_binned": board.datasets[dataset].on_grid, "energy": False}.get(metric, True)
    return any(
        metric in runs.scores or (runs.errors and applies) for runs in board.runs_of(methods, [dataset])
    )
