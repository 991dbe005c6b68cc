"""What each ingredient of wcrps-plus buys: its `--set` variants beside it, on shared splits."""

from sfumato.report.catalogue import PLUS, is_ablation, metric_info
from sfumato.report.comparisons import SIGNIFICANCE, geometric_mean, paired_tests, ratio
from sfumato.report.digits import count, number
from sfumato.report.document import MISSING, Table, TableCell
from sfumato.report.marks import Marks, split_count
from sfumato.report.scoreboard import Scoreboard
from sfumato.report.tables import score_cells


def ablation_table(board: Scoreboard) -> Table:
    """A row per variant and a column per dataset. It has no rows if there is nothing to show."""
    variants = [method for method in board.methods if is_ablation(method) and "crps" in board.metrics]
    datasets = [name for name in board.datasets if board.runs_of(variants, [name])]
    marks = Marks(board.runs_of([PLUS, *variants], datasets))
    columns = [_column(board, variants, dataset, marks) for dataset in datasets]
    overall = [MISSING, *(_overall(board, variant) for variant in variants)]
    rows = zip(map(TableCell, [PLUS, *variants]), *columns, overall, strict=True) if variants else []
    caption = (
        f"The first row is the CRPS of {PLUS}. The others give the change in CRPS on the splits that both"
        " have, so a positive change counts against the variant. A star means significant at"
        f" {SIGNIFICANCE:.0%} (corrected resampled t-test, Holm's adjustment over a dataset's variants)."
    )
    return Table(
        "ablation",
        f"Ablation ({metric_info('crps').title})",
        " ".join([caption, *marks.notes]),
        ["Variant", *datasets, "Geometric mean"],
        list(map(list, rows)),
    )


def _column(board: Scoreboard, variants: list[str], dataset: str, marks: Marks) -> list[TableCell]:
    scores = board.scores([PLUS, *variants], dataset, "crps")
    tests = paired_tests(
        scores,
        [(name, PLUS) for name in variants if name in scores and PLUS in scores],
        board.datasets[dataset].test_ratio,
    )
    cells = []
    for method in (PLUS, *variants):
        if test := tests.get((method, PLUS)):
            change = number(ratio(scores[method], scores[PLUS]) - 1, "+.1%") + "*" * test.significant
            runs = board.runs[method, dataset]
            cells.append(TableCell(change, split_count(test.gap.splits, runs.splits), marks.own(runs)))
        else:  # the first row, or a variant with nothing to compare with: its own CRPS
            cells += score_cells(board, [method], dataset, "crps", marks)
    return cells


def _overall(board: Scoreboard, variant: str) -> TableCell:
    if known := list(board.ratios(variant, PLUS, "crps").values()):
        return TableCell(number(geometric_mean(known) - 1, "+.1%"), f"({count(len(known), 'dataset')})")
    return MISSING
