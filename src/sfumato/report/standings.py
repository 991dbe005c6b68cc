"""Methods compared over several datasets at once, and the two figures that show it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean

from sfumato.report import comparisons
from sfumato.report.catalogue import metric_info
from sfumato.report.comparisons import SIGNIFICANCE, critical_difference, geometric_mean
from sfumato.report.digits import count
from sfumato.report.document import Picture
from sfumato.report.formats.text import clipped
from sfumato.report.plots import critical, frontier
from sfumato.report.scoreboard import Scoreboard


@dataclass(frozen=True)
class Standings:
    """Methods that all have one score on the same datasets."""

    ranks: dict[str, dict[str, float]]  # by dataset, then method
    compared: tuple[str, ...]  # also those that lack splits, and so a rank
    baseline: str

    @property
    def methods(self) -> list[str]:
        """Those that have a rank."""
        return list(next(iter(self.ranks.values())))

    def mean_rank(self, method: str) -> float:
        return fmean(ranks[method] for ranks in self.ranks.values())


def standings(board: Scoreboard, metric: str, baseline: str | None = None) -> Standings | None:
    """The largest block of methods by datasets without a gap, among those with most of the user's cells."""
    scores = {
        name: board.scores(board.contenders, name, board.spike_proof(name, metric)) for name in board.datasets
    }
    blocks = {
        methods: [name for name, own in scores.items() if len(_ranks(own, methods)) == len(methods)]
        for methods in dict.fromkeys(tuple(comparisons.ranks(own)) for own in scores.values())
        if methods
    }

    def worth(methods: tuple[str, ...]) -> tuple[int, int]:
        cells = board.runs_of(methods, blocks[methods])
        return sum(runs.own for runs in cells), len(cells)

    if not blocks:
        return None
    methods = max(blocks, key=worth)
    # A part of the reference would shift the ranks of all the others. The user's own part was asked for.
    ranked = [
        method
        for method in methods
        if not any(runs.partial and not runs.own for runs in board.runs_of([method], blocks[methods]))
    ]
    ranks = {name: _ranks(scores[name], ranked) for name in blocks[methods]}
    if not all(own and len(own) == len(ranked) for own in ranks.values()):
        ranked, ranks = list(methods), {name: _ranks(scores[name], methods) for name in ranks}
    if baseline not in methods:
        baseline = min(ranked, key=lambda method: sum(own[method] for own in ranks.values()))
    return Standings(ranks, methods, baseline)


def _ranks(scores: comparisons.Scores, methods: Sequence[str]) -> dict[str, float]:
    return comparisons.ranks({name: scores[name] for name in methods}) if set(methods) <= set(scores) else {}


def mean_seconds(board: Scoreboard, method: str, datasets: Collection[str]) -> dict[str, float]:
    """The geometric mean over the datasets, for each kind of hardware that has timed them all."""
    times = [runs.seconds for runs in board.runs_of([method], datasets)]
    return {
        name: geometric_mean([own[name] for own in times])
        for name in times[0]
        if all(name in own for own in times)
    }


def time_ratio(board: Scoreboard, method: str, baseline: str, datasets: Collection[str]) -> float | None:
    """The geometric mean over the datasets, if each has timed both methods on one kind of hardware."""
    pairs = [(board.runs[method, name].seconds, board.runs[baseline, name].seconds) for name in datasets]
    shared = [[own[kind] / other[kind] for kind in own if kind in other] for own, other in pairs]
    return geometric_mean([geometric_mean(ratios) for ratios in shared]) if all(shared) else None


def _times(
    board: Scoreboard, method: str, baseline: str | None, datasets: Collection[str]
) -> dict[str, float]:
    """By the title of the axis that they belong on."""
    if baseline and (ratio := time_ratio(board, method, baseline, datasets)):
        return {f"time relative to {clipped(board.title(baseline), 20)}": ratio}
    seconds = mean_seconds(board, method, datasets)
    return {f"seconds for a split, on {clipped(hardware, 50)}": own for hardware, own in seconds.items()}


def summary_plots(
    board: Scoreboard, metric: str, prefix: str, baseline: str | None = None
) -> tuple[list[Picture], dict[str, bytes]]:
    """The critical-difference diagram and the plot of score against time, with their files.

    A suite's `baseline` is the unit of time, and brings its protocol, in which every table counts. Without
    one, the ratios leave out targets on a grid: snapping to it can make one small enough to decide the mean.
    """
    if not (found := standings(board, metric, baseline)):
        return [], {}
    name, datasets = metric_info(metric).title, list(found.ranks)

    def where(names: Collection[str]) -> str:
        return count(len(names), "dataset") + f" ({', '.join(map(board.title, names))})" * (len(names) < 10)

    def lacks_splits(method: str) -> bool:
        return any(runs.partial for runs in board.runs_of([method], datasets))

    def note(methods: Collection[str]) -> str:
        partial = list(filter(lacks_splits, methods))
        return f" Some splits are lacking for {', '.join(map(board.title, partial))}." if partial else ""

    ranks = [(board.title(method), found.mean_rank(method)) for method in found.methods]
    gap = critical_difference(len(ranks), len(datasets))
    files = critical.draw(ranks, gap, f"{prefix}ranks")
    caption = (
        f"Average rank in {name} over {where(datasets)}; 1 is best. A bar joins methods whose ranks differ"
        f" by less than the critical difference, {gap:.2f} (Nemenyi's test at {SIGNIFICANCE:.0%})."
        + note(found.methods)
    )
    pictures = [Picture(f"{prefix}ranks.png", "Critical difference", caption)]
    block = board.on(datasets)
    ratios = {method: block.ratios(method, found.baseline, metric) for method in found.compared}
    relative = metric_info(metric).unit == "target" and all(
        own.get(dataset) for own in ratios.values() for dataset in datasets
    )
    off_grid = [dataset for dataset in datasets if not board.datasets[dataset].on_grid]
    if thinned := relative and not baseline and 0 < len(off_grid) < len(datasets):
        datasets = off_grid
    panels: dict[str, list[frontier.Point]] = defaultdict(list)
    shown = list(ratios) if relative else found.methods
    for method in shown:
        score = (
            geometric_mean([ratios[method][own] for own in datasets]) if relative else found.mean_rank(method)
        )
        title = board.title(method) + " (partial)" * bool(baseline and lacks_splits(method))
        for axis, time in _times(board, method, found.baseline if baseline else None, datasets).items():
            panels[axis].append(frontier.Point(time, score, title))
    if panels := {axis: points for axis, points in sorted(panels.items()) if len(points) > 1}:
        label = (
            f"{name} relative to {clipped(board.title(found.baseline), 20)}"
            if relative
            else f"average rank in {name}"
        )
        files |= frontier.draw(panels, label, f"{prefix}time")
        caption = (
            f"Score against the time to fit and predict one split, over {where(datasets)}; ratios and times"
            " are geometric means. The line joins the methods that no faster one beats. Times are compared"
            " only within one kind of hardware, so a method that shares none with another is left out."
            + " Targets on a grid are left out, as snapping to it can make a score tiny." * thinned
            + note(shown)
        )
        pictures.append(Picture(f"{prefix}time.png", "Score against time", caption))
    return pictures, files
