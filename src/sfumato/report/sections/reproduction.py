"""Ours beside published, with a verdict for each cell."""

from collections import Counter

from sfumato.report.catalogue import PAPER_METHODS, metric_info
from sfumato.report.digits import count, number, row_style
from sfumato.report.document import MISSING, Picture, Section, Table, TableCell, Tone
from sfumato.report.formats.spreadsheet import csv_file
from sfumato.report.marks import Marks, gap_cell
from sfumato.report.plots import differences
from sfumato.report.scoreboard import Scoreboard
from sfumato.report.verdicts import NATS_TOLERANCE, RELATIVE_TOLERANCE, Verdict, verdicts
from sfumato.results.published import published

RULE = (
    "A cell is reproduced if our mean is within a tolerance of the published one: the larger of twice the"
    f" combined standard error and {NATS_TOLERANCE} nats (RMSE and CRPS: {RELATIVE_TOLERANCE:.0%}, or the"
    " published rounding). Otherwise it is better or worse. The verdict of a partial cell is provisional,"
    " since the published mean covers splits that it lacks. reproduction.csv has every figure."
)
GLANCE = (
    "Ours minus published, in nats for NLL and in per cent for RMSE (in the target's units where the"
    " published RMSE is rounded to zero). Negative is better."
)
ENSEMBLES_CAVEAT = (
    "The published Ensembles scores follow ours on the validation rows, split by split, although the authors'"
    " script scores test rows. Ours here are test scores."
)
_TONES: dict[str, Tone] = {"reproduced": "", "better": "good", "worse": "bad"}


def section(board: Scoreboard) -> Section:
    cells = verdicts(board)
    blocks: list[Table | Picture] = []
    files = {"reproduction.csv": csv_file([_csv_row(cell) for cell in cells])}
    if drawn := [cell for cell in cells if cell.metric != "crps"]:
        blocks.append(Picture("figures/reproduction.png", "Every difference at a glance", GLANCE))
        files |= differences.draw(board, drawn, "figures/reproduction")
    for metric in dict.fromkeys(cell.metric for cell in cells):
        blocks.append(_table(board, metric, [cell for cell in cells if cell.metric == metric]))
    main = [cell for cell in cells if cell.method in PAPER_METHODS]
    others = [cell for cell in cells if cell.method not in PAPER_METHODS]
    headline = _share(main, "the paper's main tables")
    paragraphs = [*headline, *_share(others, "its other variants"), *_left_out(cells), RULE]
    return Section("reproduction", "Reproduction", paragraphs, blocks, headline, files)


def _share(cells: list[Verdict], where: str) -> list[str]:
    tally = Counter(cell.outcome for cell in cells if cell.counted)
    if not tally:
        return []
    good, total = tally["reproduced"] + tally["better"], tally.total()
    spiky = " and ".join(dict.fromkeys(cell.dataset for cell in cells if cell.rewards_spikes))
    return [
        f"{good} of {total} complete NLL and RMSE cells of {where} ({good / total:.1%}) are reproduced or"
        f" better: {tally['reproduced']} reproduced, {tally['better']} better, {tally['worse']} worse."
        + (f" NLL is not counted on {spiky}, where it has no floor." if spiky else "")
    ]


def _left_out(cells: list[Verdict]) -> list[str]:
    """Account for every NLL and RMSE cell that the shares leave out."""
    reasons: dict[str, Counter[str]] = {}
    for cell in cells:
        if cell.metric != "crps" and not cell.counted:
            spiky = f"NLL on {cell.dataset}, where spikes on the labels win"
            reason = spiky if cell.rewards_spikes else "partial or failed"
            reasons.setdefault(reason, Counter())[cell.outcome] += 1
    return [
        f"Not counted ({reason}): {count(tally.total(), 'cell')}, of which "
        + ", ".join(f"{n} {outcome}" for outcome, n in tally.most_common())
        + "."
        for reason, tally in reasons.items()
    ]


def _table(board: Scoreboard, metric: str, cells: list[Verdict]) -> Table:
    methods = [method for method in board.methods if any(cell.method == method for cell in cells)]
    marks = Marks(cell.runs for cell in cells)
    rows = []
    for dataset in dict.fromkeys(cell.dataset for cell in cells):
        row = {cell.method: cell for cell in cells if cell.dataset == dataset}
        style = row_style(metric, [cell.ours for cell in row.values() if cell.ours.splits])
        rows.append(
            [
                TableCell(board.title(dataset)),
                *(_cell(row[m], style, marks) if m in row else MISSING for m in methods),
            ]
        )
    notes = ["Each cell gives the verdict, then our mean vs the published mean."]
    notes += marks.notes
    if spiky := dict.fromkeys(cell.dataset for cell in cells if cell.rewards_spikes):
        notes.append(f"On {', '.join(spiky)} a lower NLL may only mean sharper spikes on the labels.")
    if metric == "rmse" and "dropout" in methods:
        notes.append(_dropout_caveat())
    if "ensembles" in methods:
        notes.append(ENSEMBLES_CAVEAT)
    return Table(
        f"reproduction-{metric}",
        f"{metric_info(metric).title}, ours and published",
        " ".join(notes),
        ["Dataset", *map(board.title, methods)],
        rows,
    ).transposed("Method")


def _cell(cell: Verdict, style: str, marks: Marks) -> TableCell:
    if cell.outcome == "failed":
        return gap_cell(cell.runs)
    theirs = number(cell.theirs.mean, ".2f" if cell.theirs.rounding else style)
    tone = "muted" if cell.runs.partial or cell.rewards_spikes else _TONES[cell.outcome]
    return TableCell(
        cell.outcome, f"{number(cell.ours.mean, style)} vs {theirs}", marks.of(cell.runs), tone=tone
    )


def _dropout_caveat() -> str:
    examples = "; ".join(
        f"{dataset}: {published()['dropout', dataset, 'rmse_one_pass'].mean:.2f}"
        f" against {published()['dropout', dataset, 'rmse'].mean:.2f}"
        for dataset in ("boston", "yacht")
    )
    return (
        "The paper's Dropout column is the RMSE of one stochastic pass, which overstates the error of the"
        f" Monte Carlo mean ({examples}). We compare with the Monte Carlo mean that Gal published."
    )


def _csv_row(cell: Verdict) -> dict[str, object]:
    failed = cell.outcome == "failed"
    return {
        "method": cell.method,
        "dataset": cell.dataset,
        "metric": cell.metric,
        "verdict": cell.outcome,
        "partial": cell.runs.partial,
        "counted": cell.counted,
        "mean": cell.ours.mean,
        "se": cell.ours.se,
        "splits": cell.runs.finished,
        "source": "own" if cell.runs.own else "reference",
        "published_mean": cell.theirs.mean,
        "published_se": cell.theirs.se,
        "published_splits": cell.theirs.splits,
        "published_source": cell.theirs.source,
        "difference": cell.gap,
        "tolerance": None if failed else cell.tolerance,
    }
