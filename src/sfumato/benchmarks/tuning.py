"""Chooses a method's settings for each split, on its training rows alone."""

import math
import time
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from sfumato.benchmarks.metrics import energy, row_chunks, target_sds
from sfumato.errors import InputError
from sfumato.forecasts.distributions import Distribution
from sfumato.joint import JointDistribution
from sfumato.methods.base import Method, Progress, no_progress
from sfumato.registry.entry import Entry

HELD_OUT_SHARE = 0.2
MAX_CANDIDATES = 1000


def candidates(settings: dict[str, Any]) -> list[dict[str, Any]]:
    """Every combination of the settings whose value is {"tune": choices}."""
    grid = {name: value["tune"] for name, value in settings.items() if isinstance(value, dict)}
    if not 0 < math.prod(map(len, grid.values())) <= MAX_CANDIDATES:
        raise InputError(f"tuning takes from 1 to {MAX_CANDIDATES:,} combinations of settings")
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


class Tuned(Method):
    """Each candidate fits the first 80% of the rows. The one that scores best on the rest then fits them all.

    The score is the CRPS, or with several targets the energy score of standardised ones.
    """

    def __init__(self, entry: Entry, settings: dict[str, Any], device: str) -> None:
        super().__init__(settings, device)
        self.entry = entry

    def fit(
        self, X: np.ndarray, y: np.ndarray, seeds: Sequence[int], progress: Progress = no_progress
    ) -> None:
        choices, start = candidates(self.settings), time.process_time()
        cut = self.structure.cut(round((1 - HELD_OUT_SHARE) * X.shape[1]), least_before=2)
        scores = np.empty((len(X), len(choices)))
        for place, choice in enumerate(choices):
            method = self._fitted(choice, X[:, :cut], y[:, :cut], seeds)
            for split in range(len(X)):
                scores[split, place] = _score(method, split, X[split, cut:], y[split], cut)
            progress((place + 1) / (len(choices) + 1))
        best, seconds = scores.argmin(1), (time.process_time() - start) / len(X)
        self.tuning = [
            {
                "chosen": choices[place],
                "scores": [s if s < np.inf else None for s in own.tolist()],
                "seconds": seconds,
            }
            for place, own in zip(best, scores, strict=True)
        ]
        self.fits: dict[int, tuple[Method, int]] = {}
        for place in np.unique(best):
            splits = np.flatnonzero(best == place).tolist()
            method = self._fitted(choices[place], X[splits], y[splits], [seeds[split] for split in splits])
            self.fits |= {split: (method, position) for position, split in enumerate(splits)}
        self.epochs = [
            method.epochs[at] for method, at in map(self.fits.__getitem__, range(len(X))) if method.epochs
        ]

    def predict(self, split: int, X: np.ndarray) -> Distribution | JointDistribution:
        method, position = self.fits[split]
        return method.predict(position, X)

    def _fitted(self, choice: dict[str, Any], X: np.ndarray, y: np.ndarray, seeds: Sequence[int]) -> Method:
        method = self.entry.create(self.settings | choice, self.device)
        method.structure, method.columns = self.structure[: X.shape[1]], self.columns
        method.fit(X, y, seeds)
        return method


def _score(method: Method, split: int, X: np.ndarray, y: np.ndarray, cut: int) -> float:
    total = 0.0
    for rows in row_chunks(len(X)):
        try:
            law = method.predict(split, X[rows]).rescaled(0, 1)
        except InputError:  # it diverged, which loses to any other candidate
            return np.inf
        held = y[cut:][rows]
        total += (
            law.crps(held) if isinstance(law, Distribution) else energy(law, held, target_sds(y[:cut]))
        ).sum()
    return total / len(X)
