"""A suite's methods, each summarised over its tables beside the suite's baseline."""

import json
import re
from collections.abc import Collection
from dataclasses import replace
from statistics import fmean, median

import numpy as np

from sfumato.datasets.suite import Suite
from sfumato.registry.builtin import POOL
from sfumato.report.catalogue import metric_info
from sfumato.report.comparisons import bootstrap_interval, geometric_mean
from sfumato.report.digits import count
from sfumato.report.document import MISSING, Picture, Section, Table, TableCell
from sfumato.report.marks import PARTIAL_NOTE, Marks, split_count
from sfumato.report.scoreboard import Scoreboard
from sfumato.report.standings import Standings, mean_seconds, standings, time_ratio
from sfumato.report.summary_plots import summary_plots
from sfumato.report.tables import score_table

KINDS = ("continuous", "long-tailed", "discrete")
_KINDS = (
    "A target is discrete if it has at most 30 values or one value in a tenth of its rows. Otherwise it is"
    " long-tailed if its skewness is beyond 1.5. With several targets, the first decides."
)
Ratios = dict[str, dict[str, float]]  # by method, then table


def section(whole: Scoreboard, suite: Suite, stem: str) -> Section:
    """`stem` names its files."""
    everything = whole.on(suite.datasets)
    variants = _member_variants(everything)
    board = replace(everything, methods=[method for method in everything.methods if method not in variants])
    joint = any("energy_scaled" in runs.scores for runs in board.runs.values())
    metric = "energy_scaled" if joint else "crps"
    if board.metrics_chosen and metric_info(board.metrics[0]).unit == "target":
        metric = board.metrics[0]
    heading = f"Leaderboard: {suite.name}"
    if not (found := standings(board, metric, suite.baseline)):
        return Section(stem, heading, [], [])
    baseline = suite.baseline if suite.baseline in board.methods else found.baseline
    ratios = _ratios(board, baseline, metric)
    what = f"{metric_info(metric).title} over {board.title(baseline)}'s"
    pictures, files = summary_plots(board, metric, f"figures/{stem}-", baseline)
    blocks: list[Table | Picture] = [
        _summary(board, suite, ratios, found, baseline, what, stem),
        *pictures,
        _by_kind(board, ratios, what, stem),
        score_table(board, list(ratios), metric, f"{stem}-{metric}"),
        _members(everything, suite, variants, metric, stem),
    ]
    complete = [method for method in ratios if not _lacking(board, suite, method)]
    headlines = [
        f"On the {len(suite.datasets)} tables of {suite.name}, {board.title(best)} leads among"
        f" {len(complete)} methods. {what}: {geometric_mean(list(ratios[best].values())):.3f} in the"
        " geometric mean."
        for best in complete[: baseline in complete and len(complete) > 1]
    ]
    return Section(stem, heading, [], blocks, headlines, files)


def _ratios(board: Scoreboard, baseline: str, metric: str) -> Ratios:
    """Each method's mean over the baseline's on each table, the best method first."""
    ratios = {method: own for method in board.contenders if (own := board.ratios(method, baseline, metric))}
    return dict(sorted(ratios.items(), key=lambda pair: geometric_mean(list(pair[1].values()))))


def _interval(ratios: list[float]) -> str:
    return "({:.3f}–{:.3f})".format(*bootstrap_interval(ratios))


def _lacking(board: Scoreboard, suite: Suite, method: str) -> str:
    cells = board.runs_of([method], suite.datasets)
    if failed := sum(bool(runs.errors) for runs in cells):
        return f"(failed on {count(failed, 'table')})"
    if len(cells) < len(suite.datasets):
        return f"({len(cells)}/{len(suite.datasets)} tables)"
    return "(partial)" * any(runs.partial for runs in cells)


def _summary(
    board: Scoreboard, suite: Suite, ratios: Ratios, found: Standings, baseline: str, what: str, stem: str
) -> Table:
    rows, marks = [], Marks(board.runs.values())
    for method, own in ratios.items():
        values, lacking, ranked = list(own.values()), _lacking(board, suite, method), method in found.methods
        interval = _interval(values) * (method != baseline)
        cells = board.runs_of([method], own)
        coverage = fmean(np.nanmean(runs.scores.get("coverage90", np.nan)) for runs in cells)
        row = [
            TableCell(board.title(method), lacking, marks.own(cells[0])),
            TableCell(f"{geometric_mean(values):.3f}", interval, tone="muted" if lacking else ""),
            TableCell(f"{median(values):.3f}"),
            TableCell(f"{found.mean_rank(method):.2f}") if ranked else MISSING,
            TableCell(str(sum(ranks[method] == 1 for ranks in found.ranks.values()))) if ranked else MISSING,
            TableCell(f"{coverage:.1%}"),
        ]
        rows.append([*row, _time(board, method, baseline, own)])
    caption = (
        f"{what}: a table's ratio is that of the two means, on the folds that both have. Geometric mean over"
        " tables, with a 95% bootstrap interval, and median. Ranks and wins are over the"
        f" {count(len(found.ranks), 'table')} that all ranked methods have. Coverage is that of the raw 90%"
        " intervals. Time is the geometric mean of the CPU time to fit and predict, over the baseline's on"
        " the same kind of hardware."
    )
    header = ["Method", "Geometric mean", "Median", "Rank", "Wins", "Coverage", "Time"]
    notes = [note for note in marks.notes if note != PARTIAL_NOTE]
    return Table(f"{stem}-leaderboard", what, " ".join([caption, *notes]), header, rows)


def _time(board: Scoreboard, method: str, baseline: str, datasets: Collection[str]) -> TableCell:
    if ratio := time_ratio(board, method, baseline, datasets):
        return TableCell(f"{ratio:.3g}")
    alone = list(mean_seconds(board, method, datasets).values())
    return TableCell(f"{alone[0]:.3g} s", "(other hardware)", tone="muted") if alone else MISSING


def _by_kind(board: Scoreboard, ratios: Ratios, what: str, stem: str) -> Table:
    tables = {kind: [name for name, facts in board.datasets.items() if facts.kind == kind] for kind in KINDS}
    tables = {kind: names for kind, names in tables.items() if names}

    def cell(own: dict[str, float], names: list[str]) -> TableCell:
        values = [own[name] for name in names if name in own]
        return (
            TableCell(f"{geometric_mean(values):.3f}", marks=split_count(len(values), len(names)))
            if values
            else MISSING
        )

    rows = [
        [TableCell(board.title(m)), *(cell(own, names) for names in tables.values())]
        for m, own in ratios.items()
    ]
    lists = (f"{kind.capitalize()}: {', '.join(map(board.title, names))}." for kind, names in tables.items())
    caption = " ".join([f"{what}: the geometric mean over the tables of each kind.", _KINDS, *lists])
    header = ["Method", *(f"{kind} ({len(names)})" for kind, names in tables.items())]
    return Table(f"{stem}-kinds", "By kind of target", caption, header, rows if tables else [])


def _member_variants(board: Scoreboard) -> dict[str, list[str]]:
    """The members of each variant of pool that differs in them alone, if pool is there to compare with."""
    labels = (re.fullmatch(rf"{POOL}\[members=(\[[^][]*\])\]", method) for method in board.methods)
    return {label[0]: json.loads(label[1]) for label in labels if label and POOL in board.methods}


def _members(
    board: Scoreboard, suite: Suite, variants: dict[str, list[str]], metric: str, stem: str
) -> Table:
    rows = []
    for method, members in variants.items():
        own = board.ratios(method, POOL, metric)
        if values := list(own.values()):
            worst = max(own, key=own.__getitem__)
            rows.append(
                [
                    TableCell(" + ".join(members), _lacking(board, suite, method)),
                    TableCell(f"{geometric_mean(values):.3f}", _interval(values)),
                    TableCell(f"{own[worst]:.3f}", f"({board.title(worst)})"),
                    _time(board, method, POOL, own),
                ]
            )
    caption = (
        f"{metric_info(metric).title} and CPU time with these members, over those with {POOL}'s own."
        " Geometric means over tables, with a 95% bootstrap interval."
    )
    header = ["Members", "Geometric mean", "Worst table", "Time"]
    return Table(f"{stem}-members", f"Other members of {POOL}", caption, header, rows)
