"""Methods compared over several datasets at once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean

from sfumato.report import comparisons
from sfumato.report.comparisons import geometric_mean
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
