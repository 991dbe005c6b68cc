"""What is known of the training rows beside their values: weights, groups and order in time."""

from dataclasses import dataclass

import numpy as np

from sfumato.errors import InputError
from sfumato.training.resampling import resample


@dataclass(frozen=True)
class Structure:
    """Of rows that lie in random order or, if `forward`, in order of time."""

    weights: np.ndarray | None = None  # [N], positive
    blocks: np.ndarray | None = None  # [N], ascending: a group, or a moment. No cut goes through one
    forward: bool = False
    grouped: bool = False  # whether the blocks are groups

    @classmethod
    def of(cls, groups: np.ndarray | None, time: np.ndarray | None) -> "Structure":
        """From the arguments that a plain class's `fit` gets."""
        return cls(None, groups if time is None else time, time is not None, groups is not None)

    @classmethod
    def arrange(
        cls,
        rows: int,
        random: np.random.Generator,
        weights: np.ndarray | None = None,
        groups: np.ndarray | None = None,
        time: np.ndarray | None = None,
    ) -> tuple[np.ndarray, "Structure"]:
        """An order for the rows, and their structure in that order. Groups and times come as ranks.

        Given both, the groups follow each other by their mean time.
        """
        order, keys = random.permutation(rows), time
        if groups is not None:
            sizes = np.bincount(groups).clip(1)
            places = random.permutation(len(sizes)) if time is None else np.bincount(groups, time) / sizes
            keys = places.argsort(stable=True).argsort()[groups]
        if keys is not None:
            order = order[keys[order].argsort(stable=True)]
        return order, cls(weights, keys, time is not None, groups is not None)[order]

    def __getitem__(self, rows: slice | np.ndarray) -> "Structure":
        weights, blocks = (None if part is None else part[rows] for part in (self.weights, self.blocks))
        return Structure(weights, blocks, self.forward, self.grouped)

    def starts(self, rows: int) -> np.ndarray:
        """The first row of each block."""
        return np.arange(rows) if self.blocks is None else np.unique(self.blocks, return_index=True)[1]

    def cut(self, wanted: int, least_before: int = 1) -> int:
        """The row nearest to `wanted` that starts a block, and has at least so many blocks before it."""
        if self.blocks is None:
            return wanted
        starts = self.starts(len(self.blocks))[least_before:]
        if not len(starts):
            raise InputError(
                f"there are too few {'groups' if self.grouped else 'distinct times'} to hold some out"
            )
        return int(starts[np.abs(starts - wanted).argmin()])

    def evenly(self, rows: np.ndarray, count: int) -> np.ndarray:
        """`count` of these rows, each in proportion to its weight."""
        return rows[resample(np.ones(len(rows)) if self.weights is None else self.weights[rows], count)]
