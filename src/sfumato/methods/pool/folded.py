"""Gives any method the out-of-fold predictions that a member needs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from sfumato.errors import InputError
from sfumato.joint import samples_forecast
from sfumato.methods.base import Method, Progress, part_of, prefixed, unprefixed
from sfumato.methods.cross_validated import Arrays, CrossValidated, Forecast, by_label
from sfumato.methods.plus.network import normal_grid
from sfumato.methods.pool.points import JOINT_POINTS, SHARES, as_points


class Folded(CrossValidated):
    """Fits a method on each fold, then on all rows. Targets that it cannot take together are fitted apart."""

    def __init__(self, settings: Any, create: Callable[[], Method], joint: bool) -> None:
        super().__init__(settings)
        self.create, self.joint = create, joint

    def learn(self, X: np.ndarray, y: np.ndarray, progress: Progress) -> None:
        subsets = [np.unique(self.folds.fitted(fold)) for fold in range(self.folds.needed)] + [
            np.arange(len(X))
        ]
        self.fits = []
        for place, rows in enumerate(subsets):
            method, targets = self.create(), y[None, rows] if self._together else y[rows].T
            if self.structure.weights is not None and not method.weighs_rows:
                raise InputError("it cannot weigh rows")
            method.structure, stage = (
                self.structure[rows],
                part_of(progress, place / len(subsets), (place + 1) / len(subsets)),
            )
            method.fit(np.stack([X[rows]] * len(targets)), targets.copy(), [self.seed] * len(targets), stage)
            self.fits.append(method)

    def forecast(self, X: np.ndarray, rows: np.ndarray | None = None) -> Forecast:
        values = (
            self._points(self.fits[-1], X)
            if rows is None
            else by_label(self.folds.of_row[rows], lambda fold, own: self._points(self.fits[fold], X[own]))
        )
        return samples_forecast(
            torch.from_numpy(values), torch.from_numpy(SHARES) if values.shape[-1] == 1 else None
        ).rescaled(0, 1)

    def arrays(self) -> Arrays:
        return prefixed("whole.", self.fits[-1].state())

    def load(self, arrays: Arrays) -> None:
        self.fits = [self.create()]
        self.fits[0].restore(unprefixed("whole.", arrays))

    @property
    def _together(self) -> bool:
        return self.joint and self.units.y_mean.shape[-1] > 1

    def _points(self, method: Method, X: np.ndarray) -> np.ndarray:
        targets = self.units.y_mean.shape[-1]
        if targets == 1 or self._together:
            return as_points(method.predict(0, X))[0]
        levels = torch.special.ndtr(
            normal_grid(JOINT_POINTS, targets)
        ).numpy()  # which makes them independent
        return np.stack(
            [method.predict(d, X).rescaled(0, 1).quantile(levels[:, d]) for d in range(targets)], -1
        )
