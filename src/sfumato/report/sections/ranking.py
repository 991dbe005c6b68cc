"""Ranks and paired tests, on shared splits."""

from dataclasses import dataclass
from itertools import combinations, islice
from statistics import fmean

from sfumato.report import comparisons
from sfumato.report.catalogue import METRICS, SHIPPED, metric_info
from sfumato.report.comparisons import SIGNIFICANCE, PairedTest, Scores
from sfumato.report.digits import number, p_text, row_style
from sfumato.report.document import MISSING, Picture, Section, Table, TableCell, Tone
from sfumato.report.formats.spreadsheet import csv_file
from sfumato.report.marks import split_count
from sfumato.report.scoreboard import Scoreboard
from sfumato.report.summary_plots import summary_plots

LIKE_FOR_LIKE = ("crps", "nll_kde", "rmse", "energy")
MAX_NEWCOMERS = 5  # with more, every pair is too much for a page, and paired-tests.csv serves
INTRODUCTION = [
    "Two methods are compared only on the splits that both have. A method's rank on a dataset is one plus"
    " the number of methods that beat it in this way. On a target that lies on a grid, the binned NLL takes"
    " the place of any other NLL, so that spikes win nothing.",
    "The splits share most of their training rows, so the tests are corrected resampled t-tests (Nadeau and"
    " Bengio). p is two-sided, with Holm's adjustment over all pairs of methods for one dataset and metric."
    " paired-tests.csv has every pair.",
]
TEST_NOTE = (
    f"A star means significant at {SIGNIFICANCE:.0%}. A count such as (2/20) gives the splits that the two"
    " share; a test needs two, and has little power with few."
)


@dataclass(frozen=True)
class Contest:
    """The methods that have one score on one dataset."""

    dataset: str
    label: str
    metric: str
    scores: Scores
    tests: dict[tuple[str, str], PairedTest]  # each pair once

    def cell(self, method: str, against: str) -> TableCell:
        """`method` minus `against`, with its test."""
        sign, test = 1, self.tests.get((method, against))
        if test is None:
            sign, test = -1, self.tests.get((against, method))
        if test is None:
            return MISSING
        gap, splits = sign * test.gap.mean, len(self.scores[method])
        style = row_style(self.metric, [comparisons.estimate(self.scores[against])])
        tone: Tone = "" if not test.significant else "good" if gap < 0 else "bad"
        text = number(gap, f"+{style}") + "*" * test.significant
        return TableCell(text, p_text(test.p_holm), split_count(test.gap.splits, splits), tone=tone)


def section(board: Scoreboard) -> Section:
    contests = {metric: found for metric in _ranked_metrics(board) if (found := _contests(board, metric))}
    pictures, files = summary_plots(board, next(iter(contests)), "figures/") if contests else ([], {})
    tables: list[Table | Picture] = [*pictures, _average_ranks(board, contests)]
    newcomers = [method for method in board.contenders if method not in SHIPPED]
    for metric, found in contests.items():
        tables.append(_against_best(board, metric, found))
        if len(newcomers) <= MAX_NEWCOMERS:
            tables.append(_newcomers(board, metric, found, newcomers))
    tests = [row for found in contests.values() for contest in found for row in _csv_rows(contest)]
    files["paired-tests.csv"] = csv_file(tests)
    return Section("ranks", "Ranks and tests", INTRODUCTION, tables, _standings(contests, newcomers), files)


def _standings(contests: dict[str, list[Contest]], newcomers: list[str]) -> list[str]:
    """Where each of the user's methods ranks in the first metric."""
    lines = []
    for metric, found in islice(contests.items(), 1):
        ranks = {contest.label: comparisons.ranks(contest.scores) for contest in found}
        for method in newcomers:
            places = [
                f"{rank[method]:g} of {len(rank)} on {name}" for name, rank in ranks.items() if method in rank
            ]
            if places:
                lines.append(f"{metric_info(metric).title} rank of {method}: {', '.join(places)}.")
    return lines


def _ranked_metrics(board: Scoreboard) -> list[str]:
    """Those chosen that have an order; by default the like-for-like ones and the user's own."""
    ordered = [metric for metric in board.metrics if metric_info(metric).lower_is_better]
    return (
        ordered
        if board.metrics_chosen
        else [name for name in ordered if name in LIKE_FOR_LIKE or name not in METRICS]
    )


def _contests(board: Scoreboard, metric: str) -> list[Contest]:
    found = []
    for dataset in board.datasets:
        used = board.spike_proof(dataset, metric)
        scores = board.scores(board.contenders, dataset, used)
        if tests := comparisons.paired_tests(
            scores, list(combinations(scores, 2)), board.datasets[dataset].test_ratio
        ):
            found.append(
                Contest(dataset, board.title(dataset) + " (binned)" * (used != metric), used, scores, tests)
            )
    return found


def _average_ranks(board: Scoreboard, contests: dict[str, list[Contest]]) -> Table:
    """Methods have run on different datasets, so each set of them that meets on one is ranked apart."""
    columns = []
    groups: dict[tuple[str, ...], str] = {}
    for metric, found in contests.items():
        fields = dict.fromkeys(tuple(comparisons.ranks(contest.scores)) for contest in found)
        for ranks in sorted((_ranks_among(field, found) for field in fields), key=len, reverse=True):
            group = groups.setdefault(tuple(ranks), f"set {len(groups) + 1}")
            columns.append([TableCell(f"{metric_info(metric).title}, {group}"), *_rank_cells(board, ranks)])
    caption = [
        "1 is best. Each column ranks some methods among themselves, on the set of datasets that all of them"
        " have, so ranks compare within a column only. A failed cell counts as missing.",
        *(f"{group.capitalize()}: {', '.join(datasets)}." for datasets, group in groups.items()),
    ]
    return _by_method(board, "ranks", "Average ranks", " ".join(caption), columns)


def _by_method(
    board: Scoreboard, name: str, heading: str, caption: str, columns: list[list[TableCell]]
) -> Table:
    """A table with a row per contender. Each column is its label, then a cell for each of them."""
    return Table(name, heading, caption, ["", *map(board.title, board.contenders)], columns).transposed(
        "Method"
    )


def _ranks_among(field: tuple[str, ...], contests: list[Contest]) -> dict[str, dict[str, float]]:
    """The ranks of these methods among themselves, for each dataset where all of them have one."""
    ranks = {
        contest.dataset: comparisons.ranks({name: contest.scores[name] for name in field})
        for contest in contests
        if set(field) <= set(contest.scores)
    }
    return {dataset: rank for dataset, rank in ranks.items() if len(rank) == len(field)}


def _rank_cells(board: Scoreboard, ranks: dict[str, dict[str, float]]) -> list[TableCell]:
    field = next(iter(ranks.values()))
    means = {method: fmean(rank[method] for rank in ranks.values()) for method in field}
    cells = {}
    for method, mean in means.items():
        partial = sum(runs.partial for runs in board.runs_of([method], ranks))
        marks = f"({partial} partial)" if partial else ""
        cells[method] = TableCell(f"{mean:.2f}", marks=marks, bold=mean == min(means.values()))
    return [cells.get(method, MISSING) for method in board.contenders]


def _against_best(board: Scoreboard, metric: str, contests: list[Contest]) -> Table:
    columns = []
    for contest in contests:
        best = comparisons.leader(contest.scores)
        assert best is not None  # a contest has at least one pair
        cells = [
            TableCell("best", bold=True) if m == best else contest.cell(m, best) for m in board.contenders
        ]
        columns.append([TableCell(contest.label), *cells])
    heading = f"{metric_info(metric).title}: each method against the best"
    caption = f"The mean difference from the best-ranked method on the dataset. {TEST_NOTE}"
    return _by_method(board, f"tests-{metric}", heading, caption, columns)


def _newcomers(board: Scoreboard, metric: str, contests: list[Contest], newcomers: list[str]) -> Table:
    columns = [
        [
            TableCell(f"{board.title(method)} on {contest.label}"),
            *(contest.cell(method, other) for other in board.contenders),
        ]
        for method in newcomers
        for contest in contests
        if method in contest.scores
    ]
    heading = f"{metric_info(metric).title}: your methods against each other method"
    caption = f"Your method minus the row's: negative favours yours. {TEST_NOTE}"
    return _by_method(board, f"tests-own-{metric}", heading, caption, columns)


def _csv_rows(contest: Contest) -> list[dict[str, object]]:
    return [
        {
            "dataset": contest.dataset,
            "metric": contest.metric,
            "method": method,
            "against": against,
            "splits": test.gap.splits,
            "difference": test.gap.mean,
            "corrected_se": test.gap.se,
            "p": test.p,
            "p_holm": test.p_holm,
        }
        for (method, against), test in contest.tests.items()
    ]
