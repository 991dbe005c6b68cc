"""How a table says that a cell is partial, failed or the user's own."""

from collections.abc import Iterable

from sfumato.report.document import MISSING, TableCell
from sfumato.report.scoreboard import Runs

OWN, IMPORTED = "†", "‡"
PARTIAL_NOTE = (
    "A count such as (2/20) marks a partial cell, with 2 of 20 splits; its mean is not comparable with"
    " one over other splits, and it is not bold beside two complete cells."
)


class Marks:
    """The marks of one table, given all the runs that it shows."""

    def __init__(self, shown: Iterable[Runs]) -> None:
        self.shown = list(shown)
        self.mixed = len({runs.own for runs in self.shown}) > 1

    def own(self, runs: Runs) -> str:
        return IMPORTED if runs.source == "imported" else OWN if self.mixed and runs.own else ""

    def of(self, runs: Runs) -> str:
        return f"{split_count(runs.finished, runs.splits)} {self.own(runs)}".strip()

    @property
    def notes(self) -> list[str]:
        """Sentences for the caption."""
        notes = []
        if any(runs.partial and not runs.errors for runs in self.shown):
            notes.append(PARTIAL_NOTE)
        if any(runs.errors for runs in self.shown):
            notes.append("A cell with a failed split shows no mean.")
        if any(runs.source == "imported" for runs in self.shown):
            notes.append(f"{IMPORTED} marks imported forecasts, whose training sfumato did not see.")
        if any(runs.seed_sds for runs in self.shown):
            notes.append("A split that has several seeds gets their mean.")
        if self.mixed:
            return [*notes, f"{OWN} marks your own runs; the others come from the reference."]
        own = any(runs.own for runs in self.shown)
        return [*notes, "All runs are your own." if own else "All runs come from the reference."]


def split_count(used: int, splits: int) -> str:
    """Nothing if every split is used."""
    return f"({used}/{splits})" if used < splits else ""


def gap_cell(runs: Runs | None) -> TableCell:
    """What stands where there is no score."""
    if runs is None or not runs.errors:
        return MISSING
    return TableCell(
        "failed", f"on {len(runs.errors)} of {len(runs.errors) + runs.finished} splits", tone="bad"
    )
