"""Inner folds of one split's training rows."""

import numpy as np

from sfumato.training.noise import generator

SCORED_ROWS = 2000  # enough for any choice: no more folds are trained than hold out this many


class Folds:
    """A seeded partition in which every fold's network fits the same number of rows, as a stack needs."""

    def __init__(self, rows: int, count: int, seed: int) -> None:
        self.count = min(count, rows)
        self._order = generator(seed, "folds").permutation(rows)
        self._starts = np.arange(self.count) * rows // self.count
        self._held = -(-rows // self.count)  # a short fold also holds out its successor's first row
        self.needed = min(self.count, -(-SCORED_ROWS // self._held))
        self.of_row = np.searchsorted(self._starts, self._order.argsort(), side="right") - 1

    def fitted(self, fold: int) -> np.ndarray:
        return np.roll(self._order, -self._starts[fold])[self._held :]

    def scored(self, fold: int) -> np.ndarray:
        """Rows that the fold's networks never fit."""
        return np.roll(self._order, -self._starts[fold])[: min(self._held, SCORED_ROWS)]
