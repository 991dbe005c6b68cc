"""wcrps-plus beside its peers, the paper's best model and the best figures that we found."""

from sfumato.registry.builtin import PEERS, POOL
from sfumato.report.catalogue import PAPER_BEST, PAPER_METRICS, PLUS, metric_info
from sfumato.report.comparisons import Estimate, difference, estimate, geometric_mean
from sfumato.report.digits import count, number, plus_minus, row_style
from sfumato.report.document import MISSING, Section, Table, TableCell, Tone
from sfumato.report.marks import Marks, split_count
from sfumato.report.scoreboard import Scoreboard
from sfumato.report.sections.ablation import ablation_table
from sfumato.report.tables import BOLD_NOTE, score_cells
from sfumato.results.published import published, records

INTRODUCTION = (
    f"{PLUS} is this project's own method, and no part of the reproduction. The peers and WCRPS_e went"
    " through the same runner. The best figures are those that we found published, or a peer's on the"
    " standard splits where that is better. They were not run here: each is quoted with its"
    " source, and some come from other protocols. A partial cell lacks splits that a quoted mean covers, so"
    " its standing is provisional and is counted apart."
)
CAVEAT = "Its starting recipe was chosen after seeing test scores on these splits, which flatters it."
_TONES: dict[str, Tone] = {"yes": "good", "level": "", "no": "bad"}


def section(board: Scoreboard) -> Section:
    metrics = [metric for metric in board.metrics if metric in PAPER_METRICS]
    methods = [method for method in (PLUS, POOL, PAPER_BEST, *PEERS) if method in board.methods]
    tables = [_table(board, methods, metric) for metric in metrics]
    blocks = [_summary(board, metrics), *tables, ablation_table(board)]
    return Section("beyond", "Beyond the paper", [INTRODUCTION], blocks, _headlines(board, metrics))


def _means(board: Scoreboard, metric: str, partial: bool) -> dict[str, float]:
    """The means of wcrps-plus in its partial, or its complete, cells on the paper's datasets."""
    return {
        dataset: estimate(values).mean
        for dataset in board.datasets
        if (PAPER_BEST, dataset, metric) in published()
        for values in board.scores([PLUS], dataset, metric).values()
        if board.runs[PLUS, dataset].partial == partial
    }


def _crps_ratios(board: Scoreboard, partial: bool, grids: bool) -> list[float]:
    """Snapping to a target's grid can make a ratio tiny, so only `grids` lets such datasets in."""
    means = _means(board, "crps", partial)
    names = [name for name in means if grids or not board.datasets[name].on_grid]
    return [means[name] / published()[PAPER_BEST, name, "crps"].mean for name in names]


def _standing(dataset: str, metric: str, mean: float) -> str:
    """A mean that rounds to the record's quoted digits does not beat it."""
    record = records()[dataset, metric]
    gap = mean - float(record.value)
    return "level" if abs(gap) <= record.rounding else "yes" if gap < 0 else "no"


def _records_beaten(board: Scoreboard, metric: str, partial: bool) -> list[bool]:
    means = _means(board, metric, partial)
    names = [name for name in means if (name, metric) in records() and not board.rewards_spikes(name, metric)]
    return [_standing(name, metric, means[name]) == "yes" for name in names]


def _paper_beaten(board: Scoreboard, metric: str, partial: bool) -> list[bool]:
    """Against the published WCRPS_e; where spikes would win, against our run of it in the binned NLL."""
    wins = []
    for dataset, mean in _means(board, metric, partial).items():
        if not board.rewards_spikes(dataset, metric):
            wins.append(mean < published()[PAPER_BEST, dataset, metric].mean)
        elif len(pair := board.scores([PLUS, PAPER_BEST], dataset, "nll_binned")) == 2:
            gap = difference(pair[PLUS], pair[PAPER_BEST])
            wins += [gap.mean < 0] if gap.splits else []
    return wins


def _tally(wins: list[bool]) -> TableCell:
    return TableCell(f"{sum(wins)} of {len(wins)}") if wins else MISSING


def _mean_ratio(ratios: list[float]) -> TableCell:
    return (
        TableCell(f"{geometric_mean(ratios):.3f}", f"({count(len(ratios), 'dataset')})")
        if ratios
        else MISSING
    )


def _summary(board: Scoreboard, metrics: list[str]) -> Table:
    rows = []
    labels = {
        False: "CRPS over the published WCRPS_e's, geometric mean",
        True: "The same, with targets on a grid",
    }
    for grids in labels if "crps" in metrics else ():
        complete, partial = _crps_ratios(board, False, grids), _crps_ratios(board, True, grids)
        label = TableCell(labels[grids])
        rows.append([label, *map(_mean_ratio, (complete, partial, complete + partial))])
    for what, beaten in (
        ("the published WCRPS_e", _paper_beaten),
        ("the best figure found", _records_beaten),
    ):
        for metric in metrics:
            won, provisional = beaten(board, metric, False), beaten(board, metric, True)
            label = TableCell(f"Beats {what} in {metric_info(metric).title}")
            rows.append([label, *map(_tally, (won, provisional, won + provisional))])
    return Table(
        "beyond-summary",
        f"{PLUS} in summary",
        "Counts are of datasets. Partial cells are provisional: they lack splits that the quoted means cover."
        " Where the target lies on a grid (naval and wine), snapping to it can make the CRPS tiny, and the"
        " NLL has no floor. There it meets no quoted figure, and its binned form meets our WCRPS_e's.",
        ["", "Complete cells", "Partial cells", "Together"],
        [row for row in rows if row[-1] != MISSING],
    )


def _headlines(board: Scoreboard, metrics: list[str]) -> list[str]:
    """One, so that no claim is quoted without its caveat."""
    claims = []
    if "crps" in metrics and (ratios := _crps_ratios(board, partial=False, grids=False)):
        claims.append(
            f"The CRPS of {PLUS} is {geometric_mean(ratios):.2f} times that of the published WCRPS_e"
            f" (geometric mean over {count(len(ratios), 'dataset')} with every split, and a target that is"
            " not on a grid)."
        )
    tallies = [
        f"{_tally(wins).text} datasets in {metric_info(metric).title}"
        for metric in metrics
        if (wins := _records_beaten(board, metric, partial=False))
    ]
    if tallies:
        claims.append(f"{PLUS} beats the best that we found published on {', '.join(tallies)}.")
    return [" ".join([*claims, CAVEAT])] if claims else []


def _table(board: Scoreboard, methods: list[str], metric: str) -> Table:
    datasets = [name for name in board.datasets if board.runs_of([PLUS, *PEERS], [name])]
    marks = Marks(board.runs_of(methods, datasets))
    rows = []
    for dataset in datasets:
        if board.rewards_spikes(dataset, metric):
            ours = score_cells(board, methods, dataset, "nll_binned", marks)
            rows.append([TableCell(f"{dataset} (binned)"), *ours, MISSING, MISSING, MISSING])
        else:
            ours = score_cells(board, methods, dataset, metric, marks)
            rows.append([TableCell(board.title(dataset)), *ours, *_quoted_cells(board, dataset, metric)])
    notes = [
        "Mean ± standard error.",
        BOLD_NOTE,
        *marks.notes,
        *_sources(datasets, metric),
    ]
    header = [
        "Dataset",
        *map(board.title, methods),
        "WCRPS_e (published)",
        "Best found (quoted)",
        f"Beaten by {PLUS}",
    ]
    return Table(f"beyond-{metric}", metric_info(metric).title, " ".join(notes), header, rows)


def _quoted_cells(board: Scoreboard, dataset: str, metric: str) -> list[TableCell]:
    paper, record = published().get((PAPER_BEST, dataset, metric)), records().get((dataset, metric))
    if paper is None or record is None:
        return [MISSING] * 3
    ours = board.scores([PLUS], dataset, metric)
    standing = MISSING
    if ours:
        runs, word = board.runs[PLUS, dataset], _standing(dataset, metric, estimate(ours[PLUS]).mean)
        standing = TableCell(
            word,
            marks=split_count(runs.finished, runs.splits),
            tone="muted" if runs.partial else _TONES[word],
        )
    style = row_style(metric, [Estimate(paper.mean, paper.se, paper.splits)])
    return [
        TableCell(number(paper.mean, style), plus_minus(paper.se, style)),
        TableCell(str(record.value).replace("-", "−"), record.holder),
        standing,
    ]


def _sources(datasets: list[str], metric: str) -> list[str]:
    by_source: dict[str, list[str]] = {}
    for dataset in datasets:
        if record := records().get((dataset, metric)):
            by_source.setdefault(record.source, []).append(dataset)
    return [f"Best figure quoted for {', '.join(names)}: {source}." for source, names in by_source.items()]
