"""The paper's tables, from our runs, with the user's methods as extra columns."""

from sfumato.registry.builtin import PEERS, POOL
from sfumato.report.catalogue import PAPER_METHODS, PAPER_METRICS, PLUS
from sfumato.report.document import Section
from sfumato.report.scoreboard import Scoreboard
from sfumato.report.tables import score_table

INTRODUCTION = (
    "The tables of Kelen et al. (ICLR 2025), in their order, with every column trained by sfumato."
    " No figure in this section is quoted from the paper. n is the size of the dataset. Dropout's RMSE is"
    " that of the Monte Carlo mean, where the paper prints that of one stochastic pass."
)


def section(board: Scoreboard) -> Section:
    methods = [method for method in board.contenders if _belongs(board, method)]
    tables = [
        score_table(board, methods, name, name, board.sizes)
        for name in PAPER_METRICS
        if name in board.metrics
    ]
    return Section("paper", "The paper's tables", [INTRODUCTION], tables)


def _belongs(board: Scoreboard, method: str) -> bool:
    """The paper's seven, and what the user ran or asked for. Newer methods have a section of their own."""
    if board.methods_chosen or method in PAPER_METHODS:
        return True
    own = any(runs.own for runs in board.runs_of([method], board.datasets))
    return own and method not in (PLUS, POOL, *PEERS)
