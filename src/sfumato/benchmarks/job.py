"""The unit of work, and what a worker says about it."""

from dataclasses import dataclass, field, replace

import numpy as np

from sfumato.datasets.dataset import Dataset
from sfumato.registry.entry import Entry
from sfumato.results.checkpoint import Checkpoint
from sfumato.results.record import Cell, Record, digest


@dataclass(frozen=True, eq=False)
class Job:
    """Some splits of one cell, to train together: all that a worker needs, data and code included."""

    entry: Entry
    dataset: Dataset
    cell: Cell
    splits: tuple[int, ...]
    checkpoint: Checkpoint | None = None
    recorded: frozenset[int] = frozenset()  # splits of the checkpoint that need no second scoring

    @property
    def pending(self) -> tuple[int, ...]:
        return tuple(split for split in self.splits if split not in self.recorded)

    def seed(self, split: int) -> int:
        """Unaffected by whatever else runs, and by a file's name. A method's variants share it."""
        return int(digest([self.entry.name, split, self.cell.seed])[:8], 16)

    def divide(self, pieces: int) -> list["Job"]:
        """Its pending splits, to be trained from their start."""
        blocks = np.array_split(self.pending, min(pieces, len(self.pending)))
        return [
            replace(self, splits=tuple(b.tolist()), checkpoint=None, recorded=frozenset()) for b in blocks
        ]


@dataclass(frozen=True)
class Result:
    """Of one split."""

    record: Record
    forecasts: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Ended:
    """A job's last message."""

    error: str | None = None
    fatal: bool = False  # it ran out of memory or lost its process, so another try may go better


Message = float | Result | Checkpoint | Ended  # a number is the fraction done
