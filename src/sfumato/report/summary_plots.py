"""The two figures that sum up a comparison: average ranks, and score against time."""

from collections import defaultdict
from collections.abc import Collection

from sfumato.report.catalogue import metric_info
from sfumato.report.comparisons import SIGNIFICANCE, critical_difference, geometric_mean
from sfumato.report.digits import count
from sfumato.report.document import Picture
from sfumato.report.formats.text import clipped
from sfumato.report.plots import critical, frontier
from sfumato.report.scoreboard import Scoreboard
from sfumato.report.standings import Standings, mean_seconds, standings, time_ratio

Plots = tuple[list[Picture], dict[str, bytes]]  # with their files


def summary_plots(board: Scoreboard, metric: str, prefix: str, baseline: str | None = None) -> Plots:
    """A leaderboard gives its suite's `baseline`."""
    if not (found := standings(board, metric, baseline)):
        return [], {}
    ranks, time = (
        _rank_plot(board, found, metric, prefix),
        _time_plot(board, found, metric, prefix, bool(baseline)),
    )
    return ranks[0] + time[0], ranks[1] | time[1]


def _rank_plot(board: Scoreboard, found: Standings, metric: str, prefix: str) -> Plots:
    ranks = [(board.title(method), found.mean_rank(method)) for method in found.methods]
    gap = critical_difference(len(ranks), len(found.ranks))
    caption = (
        f"Average rank in {metric_info(metric).title} over {_where(board, found.ranks)}; 1 is best."
        f" A bar joins methods whose ranks differ by less than the critical difference, {gap:.2f} (Nemenyi's"
        f" test at {SIGNIFICANCE:.0%}).{_lacking_note(board, found.methods, found.ranks)}"
    )
    picture = Picture(f"{prefix}ranks.png", "Critical difference", caption)
    return [picture], critical.draw(ranks, gap, f"{prefix}ranks")


def _time_plot(board: Scoreboard, found: Standings, metric: str, prefix: str, leaderboard: bool) -> Plots:
    """On a leaderboard, time is relative to the baseline's, and every table counts, as its protocol says.

    Elsewhere the ratios leave out targets on a grid: snapping to it can make one decide the mean.
    """
    info, datasets = metric_info(metric), list(found.ranks)
    block = board.on(datasets)
    ratios = {method: block.ratios(method, found.baseline, metric) for method in found.compared}
    relative = info.unit == "target" and all(own.get(name) for own in ratios.values() for name in datasets)
    off_grid = [name for name in datasets if not board.datasets[name].on_grid]
    if thinned := relative and not leaderboard and 0 < len(off_grid) < len(datasets):
        datasets = off_grid
    if relative:
        scores = {method: geometric_mean([own[name] for name in datasets]) for method, own in ratios.items()}
        label = f"{info.title} relative to {clipped(board.title(found.baseline), 20)}"
    else:
        scores = {method: found.mean_rank(method) for method in found.methods}
        label = f"average rank in {info.title}"
    panels: dict[str, list[frontier.Point]] = defaultdict(list)
    partial = _lacking(board, scores, datasets) if leaderboard else []
    for method, score in scores.items():
        title = board.title(method) + " (partial)" * (method in partial)
        for axis, time in _times(board, method, found.baseline if leaderboard else None, datasets).items():
            panels[axis].append(frontier.Point(time, score, title))
    if not (panels := {axis: points for axis, points in sorted(panels.items()) if len(points) > 1}):
        return [], {}
    caption = (
        f"Score against the time to fit and predict one split, over {_where(board, datasets)}; ratios and"
        " times are geometric means. The line joins the methods that no faster one beats. Times are compared"
        " only within one kind of hardware, so a method that shares none with another is left out."
        + " Targets on a grid are left out, as snapping to it can make a score tiny." * thinned
        + _lacking_note(board, scores, datasets)
    )
    picture = Picture(f"{prefix}time.png", "Score against time", caption)
    return [picture], frontier.draw(panels, label, f"{prefix}time")


def _times(board: Scoreboard, method: str, unit: str | None, datasets: Collection[str]) -> dict[str, float]:
    """By the title of the axis that they belong on."""
    if unit and (ratio := time_ratio(board, method, unit, datasets)):
        return {f"time relative to {clipped(board.title(unit), 20)}": ratio}
    seconds = mean_seconds(board, method, datasets)
    return {f"seconds for a split, on {clipped(hardware, 50)}": own for hardware, own in seconds.items()}


def _where(board: Scoreboard, datasets: Collection[str]) -> str:
    names = f" ({', '.join(map(board.title, datasets))})"
    return count(len(datasets), "dataset") + names * (len(datasets) < 10)


def _lacking(board: Scoreboard, methods: Collection[str], datasets: Collection[str]) -> list[str]:
    return [name for name in methods if any(runs.partial for runs in board.runs_of([name], datasets))]


def _lacking_note(board: Scoreboard, methods: Collection[str], datasets: Collection[str]) -> str:
    titles = ", ".join(map(board.title, _lacking(board, methods, datasets)))
    return titles and f" Some splits are lacking for {titles}."
