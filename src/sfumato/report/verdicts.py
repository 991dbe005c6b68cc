"""Whether each of our cells agrees with the published one."""

import math
from dataclasses import dataclass
from typing import Literal

from sfumato.report.catalogue import PAPER_METRICS, metric_info
from sfumato.report.comparisons import Estimate, estimate
from sfumato.report.scoreboard import Runs, Scoreboard
from sfumato.results.published import Published, published

NATS_TOLERANCE = 0.03
RELATIVE_TOLERANCE = 0.02

Outcome = Literal["reproduced", "better", "worse", "failed"]


@dataclass(frozen=True)
class Verdict:
    method: str
    dataset: str
    metric: str
    runs: Runs
    ours: Estimate
    theirs: Published
    rewards_spikes: bool

    @property
    def gap(self) -> float:
        return self.ours.mean - self.theirs.mean

    @property
    def tolerance(self) -> float:
        """The larger of twice the combined standard error and 0.03 nats (else 2%, or the rounding)."""
        se = self.ours.se
        if self.runs.partial:
            # A few splits say little about their own spread; the published spread bounds it from below.
            expected = self.theirs.se * math.sqrt(self.theirs.splits / self.ours.splits)
            se = se if se > expected else expected
        in_nats = metric_info(self.metric).unit == "nats"
        floor = NATS_TOLERANCE if in_nats else RELATIVE_TOLERANCE * self.theirs.mean
        return max(2 * math.hypot(se, self.theirs.se), floor, self.theirs.rounding)

    @property
    def outcome(self) -> Outcome:
        if self.runs.errors:
            return "failed"
        if abs(self.gap) <= self.tolerance:
            return "reproduced"
        return "better" if self.gap < 0 else "worse"

    @property
    def counted(self) -> bool:
        """Whether the cell enters the headline share."""
        return self.metric in ("nll", "rmse") and not (self.runs.partial or self.rewards_spikes)


def verdicts(board: Scoreboard) -> list[Verdict]:
    """One for every cell that has both runs and a published figure."""
    found = []
    for metric in (metric for metric in PAPER_METRICS if metric in board.metrics):
        for dataset in board.datasets:
            scores = board.scores(board.methods, dataset, metric)
            for method in board.methods:
                runs, theirs = board.runs.get((method, dataset)), published().get((method, dataset, metric))
                if runs and theirs:
                    ours = estimate(scores[method]) if method in scores else Estimate(math.nan, math.nan, 0)
                    spiky = board.rewards_spikes(dataset, metric)
                    found.append(Verdict(method, dataset, metric, runs, ours, theirs, spiky))
    return found
