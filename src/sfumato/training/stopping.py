"""Early stopping, for each split on its own."""

import numpy as np


class Stopping:
    """A split stops after more than `patience` validations in a row that improve none of its criteria.

    Only the first criterion picks the weights. The others are consulted when it has not improved.
    """

    def __init__(self, splits: int, patience: int | None) -> None:
        self._patience = np.inf if patience is None else patience
        self._best = np.full((splits, 1), np.inf)
        self._waited = np.zeros(splits, int)

    def observe(self, splits: np.ndarray, criteria: np.ndarray) -> np.ndarray:
        """Record criteria [len(splits), C]. Returns which of these splits now have their best weights."""
        if self._best.shape[1] != criteria.shape[1]:
            self._best = self._best.repeat(criteria.shape[1], 1)
        better = criteria < self._best[splits]
        better[:, 1:] &= ~better[:, :1]
        self._best[splits] = np.where(better, criteria, self._best[splits])
        self._waited[splits] = np.where(better.any(1), 0, self._waited[splits] + 1)
        return better[:, 0]

    def exhausted(self, splits: np.ndarray) -> np.ndarray:
        return self._waited[splits] > self._patience

    def state_dict(self) -> dict[str, list]:
        return {"best": self._best.tolist(), "waited": self._waited.tolist()}

    def load_state_dict(self, state: dict[str, list]) -> None:
        self._best, self._waited = np.array(state["best"]), np.array(state["waited"])
