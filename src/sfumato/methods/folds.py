"""Inner folds of one split's training rows."""

import numpy as np

from sfumato.methods.structure import Structure
from sfumato.training.noise import generator

# Enough for any choice: no more folds are trained than hold out this many.
SCORED_ROWS, SCORED_GROUPS = 1200, 300


class Folds:
    """Every fold has as many rows to fit, and to score, as the others: a stack needs that.

    Groups stay whole. In time, the folds share the later half of the rows, and each fits what came before it.
    """

    def __init__(self, rows: int, count: int, seed: int, structure: Structure) -> None:
        count, self._structure = min(count, rows), structure
        if structure.blocks is None:
            order, starts = generator(seed, "folds").permutation(rows), np.arange(count) * rows // count
            ends = starts - (-rows // count)  # a short fold also holds out its successor's first row
        else:
            first = rows // 2 if structure.forward else 0
            cuts = [
                structure.cut(int(at)) if at else 0
                for at in first + np.arange(count) * (rows - first) // count
            ]
            order, starts = np.arange(rows), np.unique(cuts)
            ends = np.append(starts[1:], rows)
        parts = [
            np.split(np.roll(order, -start), [end - start]) for start, end in zip(starts, ends, strict=True)
        ]
        if structure.forward:
            parts = [[held, rest[rest < held[0]]] for held, rest in reversed(parts)]
        self._held, self._fitted = zip(*parts, strict=True)
        share = max(SCORED_ROWS, structure.grouped * SCORED_GROUPS * rows / len(structure.starts(rows)))
        self.needed = min(len(parts), int(np.ceil(share / len(self._held[0]))))
        self.of_row = np.full(rows, len(parts))
        for fold, held in reversed(list(enumerate(self._held))):  # a shared row goes to the earlier fold
            self.of_row[held] = fold

    def all_scored(self, count: int | None = None) -> np.ndarray:
        """The scored rows of the first folds; by default, of all that are needed."""
        return np.concatenate([self.scored(fold) for fold in range(count or self.needed)])

    def fitted(self, fold: int) -> np.ndarray:
        own, count = self._fitted[fold], max(map(len, self._fitted))
        return Structure().evenly(own, count)

    def scored(self, fold: int) -> np.ndarray:
        """Rows that the fold's networks never fit, in proportion to their weights."""
        held, count = self._held[fold], min(max(map(len, self._held)), SCORED_ROWS)
        return self._structure.evenly(held[:count] if self._structure.blocks is None else held, count)
