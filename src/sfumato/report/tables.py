"""The table of one metric: a row per dataset, a column per method."""

import math
from collections.abc import Sequence

import pandas as pd

from sfumato.report.catalogue import metric_info
from sfumato.report.comparisons import best_and_tied, estimate
from sfumato.report.digits import number, plus_minus, row_style
from sfumato.report.document import Table, TableCell
from sfumato.report.formats import markdown
from sfumato.report.marks import Marks, gap_cell
from sfumato.report.scoreboard import Scoreboard, scoreboard

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
BOLD_NOTE = (
    "Lower is better. Bold: the best, and those whose paired difference from it, on the splits that both"
    " have, is within one corrected standard error, capped at twice the best's own."
)


def markdown_table(scores: pd.DataFrame, metric: str) -> str:
    """Every method in a frame like that of `load_scores`, as one Markdown table."""
    board = scoreboard(scores, metrics=[metric])
    return markdown.grid(score_table(board, board.methods, metric, metric, sizes=True))


def score_table(
    board: Scoreboard, methods: Sequence[str], metric: str, name: str, sizes: bool = False
) -> Table:
    """With `sizes` it has the paper's column n, the size of each dataset."""
    datasets = [dataset for dataset in board.datasets if _has_row(board, methods, dataset, metric)]
    methods = [method for method in methods if board.runs_of([method], datasets)]
    marks, rows = Marks(board.runs_of(methods, datasets)), []
    for dataset in datasets:
        power = _power(board, methods, dataset, metric)
        label = board.title(dataset) + f" (×10{str(power).translate(SUPERSCRIPTS)})" * bool(power)
        size = [TableCell(f"{board.datasets[dataset].rows:,}", tone="muted")] * sizes
        rows.append([TableCell(label), *size, *score_cells(board, methods, dataset, metric, marks, power)])
    notes = [metric_info(metric).meaning, "Mean ± standard error over test splits."]
    if metric_info(metric).lower_is_better:
        notes.append(BOLD_NOTE)
    if spiky := [dataset for dataset in datasets if board.rewards_spikes(dataset, metric)]:
        notes.append(
            f"Nothing is bold on {', '.join(spiky)}: spikes on a discrete target's values make this score"
            " as low as one likes. Use the binned NLL there."
        )
    caption = " ".join([*notes, *marks.notes])
    return Table(
        name,
        metric_info(metric).title,
        caption,
        ["Dataset", *["n"] * sizes, *map(board.title, methods)],
        rows,
    )


def _power(board: Scoreboard, methods: Sequence[str], dataset: str, metric: str) -> int:
    """The power of ten that a row is counted in. Left to us, it is 0 unless that takes many digits."""
    power = board.powers.get(dataset, 0) if metric_info(metric).unit in ("target", "own") else 0
    if power is not None:
        return power
    means = [abs(estimate(values).mean) for values in board.scores(methods, dataset, metric).values()]
    least = min(filter(None, means), default=1)
    return 0 if 0.1 <= least < 1000 else math.floor(math.log10(least))


def score_cells(
    board: Scoreboard, methods: Sequence[str], dataset: str, metric: str, marks: Marks, power: int = 0
) -> list[TableCell]:
    """Each method's mean ± standard error, with its marks."""
    scores = board.scores(methods, dataset, metric)
    contest = metric_info(metric).lower_is_better and not board.rewards_spikes(dataset, metric)
    bold = best_and_tied(scores, board.datasets[dataset].test_ratio) if contest else set()
    estimates = {method: estimate(values / 10.0**power) for method, values in scores.items()}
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
    applies = {"nll_binned": board.datasets[dataset].on_grid, "energy": False, "energy_scaled": False}.get(
        metric, True
    )
    return any(
        metric in runs.scores or (runs.errors and applies) for runs in board.runs_of(methods, [dataset])
    )
