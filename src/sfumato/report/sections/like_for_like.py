"""Every method under the same yardsticks."""

from sfumato.report.document import Picture, Section, Table
from sfumato.report.plots import calibration
from sfumato.report.scoreboard import Scoreboard
from sfumato.report.tables import score_table

INTRODUCTION = (
    "A method's own NLL depends on how it makes a density, and for a sampler on the number of samples."
    " The scores here treat every method alike."
)
CURVES = (
    "For each nominal level, the share of test targets below the predicted quantile (ties broken at random)"
    " minus that level, averaged over the splits that each method has. A calibrated method stays on zero."
    " A curve that starts above zero and ends below it means that the intervals are too narrow."
)


def section(board: Scoreboard) -> Section:
    tables = [
        score_table(board, board.contenders, metric, f"all-{metric}")
        for metric in board.metrics
        if metric != "nll"
    ]
    blocks: list[Table | Picture] = [table.transposed("Method") for table in tables]
    files = calibration.draw(board, "figures/calibration")
    if files:
        blocks.append(Picture("figures/calibration.png", "Calibration curves", CURVES))
    return Section("like-for-like", "Like for like", [INTRODUCTION], blocks, files=files)
